"""The text that is compiled in place of an AI Engine source: its own code, preprocessed, with loops checked."""

import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from stridefuzz.backends.aie.kernels.loops import with_checked_loops
from stridefuzz.backends.toolchain.compiler import Compiler

INCLUDE = Path(__file__).with_name("include")
_HEADING = "// A copy of the kernel as it was, preprocessed, with checks in place of its trip-count promises.\n"
_MARKER = re.compile(r'# (\d+) "(.*)"([ \d]*)')
_INCLUDE = re.compile(r"#\s*include")
# A macro that mentions itself would be expanded a second time.
_RECURSIVE_MACRO = re.compile(r"#define (\w+)\b.*\b\1\b")
_PROMISE = r"(?:AIE_LOOP_(?:M\w+_ITERATION_COUNT|RANGE)|chess_loop_range)"
_EMPTIED_PROMISE = re.compile(rf"^#define {_PROMISE}\([^)]*\)\s*$", re.M)
_STATED_PROMISE = re.compile(rf"^([ \t]*#.*)|\b({_PROMISE})(?=\s*\()", re.M)
# The vendor's header brings these along. They take most of a build's time, so only a kernel that needs one gets it.
_STANDARD_HEADERS = {
    "cmath": r"\b(?:(?:l?l?round|l?l?rint|floor|ceil|trunc|sqrt|cbrt|pow|exp2?|log(?:2|10|1p)?|erf|a?(?:sin|cos|tan)h?"
    r"|fabs|fm(?:in|ax|a|od)|ldexp|frexp|copysign|isnan|isinf)f?\s*\(|M_[A-Z\d_]+\b|INFINITY\b|NAN\b)",
    "cstdlib": r"\bl?l?abs\s*\(",
    "cstdio": r"\bprintf\s*\(",
    "algorithm": r"\bstd::(?:min|max|clamp|copy|copy_n|fill|fill_n)\b",
    "array": r"\bstd::array\b",
    "tuple": r"\bstd::(?:tie|tuple|make_tuple|ignore)\b",
}


def host_source(file: Path, compiler: Compiler, flags: Sequence[str], home: Path) -> str:
    """To be compiled with the same flags. Raises `BuildError`."""
    code = _own_code(_preprocessed(file, compiler, flags, home), home)
    if _EMPTIED_PROMISE.search(code):
        code = _own_code(_preprocessed_with_promises(file, compiler, flags, home), home)
    needed = [f"#include <{name}>\n" for name, uses in _STANDARD_HEADERS.items() if re.search(uses, code)]
    return "".join((_HEADING, *needed, with_checked_loops(code)))


def _preprocessed(file: Path, compiler: Compiler, flags: Sequence[str], home: Path) -> str:
    with tempfile.NamedTemporaryFile() as output:
        compiler.run([*flags, "-E", "-dD", "-dI", "-w", "-o", output.name, "-x", "c++", file], folder=home)
        return Path(output.name).read_text(errors="surrogateescape")


def _preprocessed_with_promises(file: Path, compiler: Compiler, flags: Sequence[str], home: Path) -> str:
    """Where a stub for the host defines the promises away, a copy of the file uses names that it does not know."""
    text = file.read_text(errors="surrogateescape")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, file.name)
        copy.write_text(_STATED_PROMISE.sub(lambda found: found[1] or f"SF_{found[2]}", text), errors="surrogateescape")
        return _preprocessed(copy, compiler, [f"-iquote{file.parent}", *flags], home).replace(folder, str(file.parent))


def _own_code(preprocessed: str, home: Path) -> str:
    """Puts an #include back in place of each header that is ours, the system's or named in the flags."""
    lines: list[str] = []
    escaped_home = json.dumps(str(home), ensure_ascii=False)[1:-1]
    # How many such headers are open, and the directive that may be about to open one.
    depth, directive, is_in_file = 0, "", False
    for line in preprocessed.split("\n"):
        if marker := _MARKER.fullmatch(line):
            number, path, notes = marker[1], marker[2], marker[3].split()
            if "1" in notes and (depth or not is_in_file or "3" in notes or path.startswith((str(INCLUDE), "<"))):
                lines += [directive] if is_in_file and not depth and not path.startswith("<") else []
                depth += 1
            elif "2" in notes and depth:
                depth -= 1
            if not depth:
                is_in_file = not path.startswith("<")
                # A report reads the line's text from wherever it is run.
                lines += [f'# {number} "{Path(escaped_home, path)}"'] if is_in_file and int(number) else []
        elif is_in_file and not depth:
            if is_include := _INCLUDE.match(line):
                directive = line
            lines.append("" if is_include or _RECURSIVE_MACRO.match(line) else line)
    return "\n".join(lines)
