"""The files that a build depends on, beyond its preprocessed text."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_SEARCHED = re.compile(r"(?:^|,)(?:-L|--library-(?:path|directory))[=,]?([^,]+)")
_LIBRARY = re.compile(r"(lib.*)\.(?:a|so)")
_TOOLCHAINS = re.compile(
    r"(?:[SM]?crt\w*\.o|ld-linux.*|lib(?:c|c_nonshared|m|mvec|dl|rt|pthread|gcc\w*|gomp|(?:std)?c\+\+)[-.\d]*\.(?:a|so.*))"
)


def listed_in(rule: Path, home: Path) -> list[Path]:
    """The files in a rule for make, as compilers and linkers write it, with an empty rule for each one."""
    names = re.findall(r"^(.+):$", os.fsdecode(rule.read_bytes()), re.M)
    return [home / re.sub(r"\\([ #])|\$(\$)", r"\1\2", name) for name in names]


def with_responses(flags: Iterable[str], home: Path) -> list[str]:
    """The flags, and those in each response file that they name."""
    words = list(flags)
    for word in words:
        for name in re.findall(r"(?:^|,)@([^,]+)", word):
            with suppress(OSError, ValueError):
                more = shlex.split(os.fsdecode((home / name).read_bytes()))
                words += more if not set(more) <= set(words) else []
    return words


def named_in(flags: Sequence[str], home: Path) -> Iterator[Path]:
    """Such as response files, specs and profiles, which neither the compiler nor the linker lists."""
    for word in with_responses(flags, home):
        for part in {word, *re.split("[,=@]", word)}:
            if os.path.isfile(home / part):  # noqa: PTH113 (a flag may be too long for a path)
                yield home / part


def included_by_assembler(preprocessed: bytes, flags: Sequence[str], home: Path) -> list[Path]:
    """Each in every folder where it is looked for. The text is assembly, or C that has assembly in strings."""
    names = re.findall(rb'\.(?:incbin|include)(?:[\s"]*\\"[\s"]*|[ \t]+")([^"\\\n\0]+)', preprocessed)
    folders = [".", *re.findall(r"^(?:-Wa,)?-I[\n,]?(.+)", "\n".join(flags), re.M)]
    return [home / folder / os.fsdecode(name) for name in names for folder in folders]


def overriding_paths(linked: Sequence[Path], flags: Sequence[str], home: Path) -> Iterator[Path]:
    """Where a new library could be found in place of one that was linked."""
    searched = _SEARCHED.findall(",".join(with_responses(flags, home)))
    searched += filter(None, os.environ.get("LIBRARY_PATH", "").split(os.pathsep))
    for path in linked:
        if library := _LIBRARY.fullmatch(path.name):
            yield path.with_suffix(".so")
            yield from (home / folder / f"{library[1]}.{kind}" for folder in searched for kind in ("so", "a"))


def is_toolchains(path: Path) -> bool:
    """Whether every link reads it."""
    return bool(_TOOLCHAINS.fullmatch(path.name))
