"""Names a line of a user's source in a report."""

import ast
import linecache
import re
import sysconfig
import traceback
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from types import FrameType

_LONGEST = 100
_LIBRARIES = ("<", *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))
_LIBRARY_CODE = re.compile(
    rf"/usr/(include|lib|bin)/|{re.escape(str(Path(__file__).parent))}/(?!triton/)|\?\?|.*/(include/c\+\+|lib/(gcc|clang))/"
    r"|.*/(cuda[-\d.]*|nvidia/cu\d+)/(bin/\.\./)?(targets/[^/]+/)?/?include/|.*/triton/(language|tools)/"
)


def is_users(file: str) -> bool:
    """Whether a source file that a compiler names is neither ours nor a toolchain's."""
    return not _LIBRARY_CODE.match(file)


def file_of(frame: FrameType) -> str:
    """Code that cloudpickle has sent to a worker has lost its file's name, but its module has not."""
    file = frame.f_code.co_filename
    return frame.f_globals.get("__file__", file) if file == "<dynamic-code>" else file


def is_users_frame(frame: FrameType) -> bool:
    """Whether its code is neither ours nor a library's."""
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package not in ("stridefuzz", "numpy") and not file_of(frame).startswith(_LIBRARIES)


def users_frame(error: BaseException) -> tuple[str, int] | None:
    """The innermost file and line that `error` came through which is neither ours nor a library's."""
    frames = [(file_of(frame), line) for frame, line in traceback.walk_tb(error.__traceback__) if is_users_frame(frame)]
    return frames[-1] if frames else None


@lru_cache(maxsize=64)
def _texts(file: str, version: int) -> list[str]:
    return [" ".join(line.split()) for line in Path(file).read_text("utf-8-sig", "replace").split("\n")]


def line_texts(file: str) -> list[str]:
    """Each line of a file, with single spaces. Empty if it cannot be read."""
    try:
        return _texts(file, Path(file).stat().st_ctime_ns)
    except (OSError, ValueError):
        # Generated Python has no file.
        return [" ".join(line.split()) for line in linecache.getlines(file)]


def source_line(file: str, line: int) -> str:
    """As "name:line: text". The folder is left out, since a bug must have the same name in every checkout."""
    text = "".join(line_texts(file)[line - 1 : line])
    return f"{Path(file).name}:{line}" + (f": {text[:_LONGEST]}" if text else "")


@lru_cache(maxsize=64)
def python_loops(file: str) -> dict[int, int]:
    """For each line in a loop, the first line of the innermost one. `ast.walk` reaches that last."""
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    except SyntaxError:
        # PTX may name a file that has changed since.
        return {}
    loops = (node for node in nodes if isinstance(node, ast.For | ast.While))
    return {line: loop.lineno for loop in loops for line in range(loop.lineno, (loop.end_lineno or 0) + 1)}


def parameter_names(files: Sequence[Path], symbol: str) -> list[str]:
    """Of a function in C or C++, as far as a look at the text of its definition or prototype tells."""
    name = re.escape(symbol.partition("<")[0].rpartition(":")[2])
    declaration = re.compile(rf"(?<!return)(?<!else)(?:\w\s+|[*&>]\s*){name}\s*\(([^;{{}}]*)\)\s*([{{;])")
    texts = (re.sub(r"//.*|/\*(?s:.*?)\*/", "", file.read_text(errors="replace")) for file in files if file.is_file())
    for found in sorted(
        (each for text in texts for each in declaration.finditer(text)), key=lambda each: each[2] == ";"
    ):
        names = re.findall(r"[\s*&](\w+)\s*(?:\[[^]]*\]\s*)*(?:=[^,]*)?(?:,|$)", found[1])
        if names and all(map(str.isidentifier, names)) and len(set(names)) == len(names):
            return names
    return []
