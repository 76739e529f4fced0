"""Says where in a user's source an instruction comes from."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from stridefuzz.backends.ptx.syntax import Origin, Source
from stridefuzz.backends.source_lines import is_users, line_texts, python_loops, source_line

_NOT_CODE = re.compile(r'//.*|/\*.*?\*/|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'')


class Lines:
    def __init__(self, source: Source, file: Path) -> None:
        self._source, self._file = source, file

    def of(self, position: int, origins: Sequence[Origin | None]) -> list[tuple[str, int]]:
        """Innermost first. Those of libraries count only where there are no others, and the PTX's own last of all."""
        files = self._source.files
        lines = [
            (str(self._file.parent / files[each.file]), each.line)
            for origin in origins
            for each in _with_callers(origin)
            if each.file in files
        ]
        users = [line for line in lines if is_users(line[0])]
        own = [line for line in users if "site-packages" not in line[0]]
        return own or users or lines[-1:] or [(str(self._file), self._source.line_at(position))]

    def in_words(self, position: int, origins: Sequence[Origin | None]) -> str:
        return source_line(*self.of(position, origins)[0])


def _with_callers(origin: Origin | None) -> Iterator[Origin]:
    while origin:
        yield origin
        origin = origin.caller


def site_of_lines(lines: Sequence[tuple[str, int]]) -> str:
    """Names the loop or block round an instruction, by its first line's text. In Python it is a loop, or none."""
    if lines[0][0].endswith(".py"):
        return next((source_line(file, loop) for file, line in lines if (loop := python_loops(file).get(line))), "")
    file, line = lines[0]
    texts = line_texts(file)
    if not (opening := _opening_line(tuple(texts[: line - 1]))):
        return ""
    repeats = texts[: opening - 1].count(texts[opening - 1])
    return f"{Path(file).name}: {texts[opening - 1]}" + (f" (#{repeats + 1})" if repeats else "")


@lru_cache(maxsize=256)
def _opening_line(before: tuple[str, ...]) -> int:
    """Of the innermost braces that are still open after these lines; 0 if there are none."""
    opened: list[int] = []
    for number, text in enumerate(before, 1):
        for brace in re.findall("[{}]", _NOT_CODE.sub("", text)):
            opened = [*opened, max(number - (text == "{"), 1)] if brace == "{" else opened[:-1]
    return opened[-1] if opened else 0


def variable_name(symbol: str, space: str = "") -> str:
    """The last identifier of a C++ name, after the kind of memory if that is given."""
    if symbol.startswith("__local_depot"):
        return "the thread's local arrays"
    if " " in symbol:
        return symbol
    names = (found for found in re.finditer(r"(?=(\d+)(\w+?)(?:E|_\d+|__\d+_)?$)", symbol[-300:], re.ASCII))
    name = (
        next((found[2] for found in names if int(found[1]) == len(found[2])), symbol) if symbol[:2] == "_Z" else symbol
    )
    return f"the {space} variable {name}" if space else name
