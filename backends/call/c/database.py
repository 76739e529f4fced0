"""Takes a file's flags from a `compile_commands.json`, as CMake, Meson and Bear write it."""

import codecs
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from stridefuzz.oracles.case.errors import BadInput

# What names a command's own input and output, with the next word and without.
_DROPPED_PAIRS = ("-o", "-x", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics")
_DROPPED = re.compile(
    r"-(?:[cS-]|M[MDPG]*|M[FTQ].+|o.+|x.+|gsplit-dwarf|save-temps.*|Wp,-M.*|fdeps-.*|fmodule-mapper.*)"
)
_TAKES_PATH = re.compile(
    r"(-I|-isystem|-iquote|-idirafter|-include(?:-pch)?|-imacros|-isysroot|--sysroot=?|-L|-B|@)(.*)"
)


class _Entry(Struct):
    directory: str
    file: str
    arguments: list[str] = []
    command: str = ""


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            entries = msgspec.json.decode(path.read_bytes().removeprefix(codecs.BOM_UTF8), type=list[_Entry])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise BadInput(f"{path} is no compile_commands.json: {error}") from None
        if not entries:
            raise BadInput(f"{path} has no commands")
        # A file that is compiled several times has the flags of the first.
        self._entries = {os.path.normpath(path.parent / each.directory / each.file): each for each in reversed(entries)}

    def flags_of(self, file: Path) -> tuple[str, ...]:
        """Paths in them start anywhere."""
        named_alike = (name for name in self._entries if name.endswith(f"/{file.name}"))
        found = next((name for name in named_alike if os.path.realpath(name) == str(file)), None)
        if found is None:
            raise BadInput(f"{self.path} has no command for {file}")
        return self._flags(found)

    def flags_near(self, header: Path) -> tuple[str, ...]:
        """A header has no command, so it takes that of the source of its own name, or else of the nearest."""

        def nearness(name: str) -> tuple[bool, int]:
            return Path(name).stem == header.stem, len(os.path.commonpath([name, header]))

        return self._flags(max(reversed(self._entries), key=nearness))

    def _flags(self, name: str) -> tuple[str, ...]:
        entry = self._entries[name]
        try:
            words = entry.arguments or shlex.split(entry.command)
        except ValueError as error:
            raise BadInput(f"{self.path} has a command for {entry.file} that a shell cannot read: {error}") from None
        if not words or "\0" in "".join(words):
            raise BadInput(f"{self.path} has no usable command for {entry.file}")
        return tuple(_own_flags(words, self.path.parent / entry.directory, name))


def _own_flags(words: Sequence[str], folder: Path, source: str) -> Iterator[str]:
    # The compiler comes first, perhaps behind a launcher such as ccache.
    first = next((at for at, word in enumerate(words) if word.startswith(("-", "@"))), len(words))
    rest = iter(words[first:])
    for word in rest:
        if word in _DROPPED_PAIRS:
            next(rest, None)
        elif found := _TAKES_PATH.fullmatch(word):
            path = found[2] or next(rest, "")
            # clang's -Xclang comes between a flag and its value too.
            between, path = ([path], next(rest, "")) if path == "-Xclang" else ([], path)
            # A forced include that is not in the folder is looked for along the include path.
            is_searched = found[1] in ("-include", "-imacros") and not os.path.exists(folder / path)  # noqa: PTH110
            path = path if is_searched else str(folder / path)
            yield from [found[1] + path] if found[2] else [found[1], *between, path]
        elif not _DROPPED.fullmatch(word) and os.path.normpath(folder / word) != source:
            yield word
