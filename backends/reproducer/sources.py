"""Copies of a user's files, so that a reproducer runs where the project is not."""

import os
import re
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

_FOLDER = "sources"
_SYSTEM = re.compile(
    r"/(usr/)?(include|lib\w*|s?bin|share|\w+-linux-\w+)(/|$)|/(dev|proc|sys|etc)/"
    r"|.*/(include/c\+\+|lib/(gcc|clang)|cuda[-\d.]*|nvidia/cu\d+)/"
)
_OURS = str(Path(__file__).parents[1]) + "/"
# What may be a path in a flag, as after -I, -Wl,-rpath, or --sysroot=.
_ABSOLUTE = re.compile(r"(?:^|(?<=[,=@:])|^-[A-Za-z]+)(/[^,=:]*)")
# Code and arrays alone, since a file of settings may hold a secret.
_QUOTED = re.compile(
    r"""["']([\w.][\w./+ -]{0,200}\.(?:so[.\d]*|py|c|cc|cpp|h|hpp|cu|cuh|ptx|cubin|mlir|np[yz]|bin))["']"""
)
_MOST_NAMED = 64 << 20


def is_systems(path: Path) -> bool:
    """Whether another machine has it too, given the same packages."""
    return bool(_SYSTEM.match(os.path.normpath(path))) or str(path).startswith(_OURS)


def is_installed(path: Path) -> bool:
    """Whether it belongs to Python or to a package in its environment."""
    libraries = (sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "scripts"))
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or any(map(path.is_relative_to, libraries))


def named_files(words: Iterable[str], folder: Path) -> Iterator[Path]:
    """Those of the words that name a file. A hidden one may hold a secret, and a reproducer is for others to see."""
    for word in words:
        is_hidden = any(part.startswith(".") and part != ".." for part in Path(word).parts)
        if not is_hidden and os.path.isfile(folder / word) and (folder / word).stat().st_size <= _MOST_NAMED:  # noqa: PTH113 (a word may be too long for a path)
            yield folder / word


def quoted_in(text: str) -> list[str]:
    """The strings in a source that could be relative paths."""
    return _QUOTED.findall(text)


class Carried:
    """Files and folders under `sources/`, each where it lay in relation to the others."""

    def __init__(self, files: Iterable[Path], *folders: Path) -> None:
        self._files = [file for file in dict.fromkeys(files) if not is_systems(file) and file.is_file()]
        # A path that goes through `..` needs the folders on both sides of that.
        passed = (
            Path(*file.parts[: at + step])
            for file in self._files
            for at, part in enumerate(file.parts)
            for step in (0, 1)
            if part == ".."
        )
        self._folders = {_normal(each) for each in (*folders, *passed, *(file.parent for file in self._files))}
        #: Stands for each folder that a command names and of which nothing is needed.
        self._unused: list[Path] = []
        # Files that have only `/` in common go apart, or else their whole paths would show.
        trees: dict[tuple[str, ...], list[Path]] = {}
        for folder in sorted(self._folders):
            trees.setdefault(folder.parts[:2], []).append(folder)
        self._roots = {
            Path(os.path.commonpath(tree)): Path(f"{_FOLDER}{number if number > 1 else ''}")
            for number, tree in enumerate(trees.values(), 1)
        }

    def place(self, path: Path) -> Path:
        """From the reproducer's folder. A path that leads to no copy stays as it is."""
        normal = _normal(path)
        places = (name / normal.relative_to(root) for root, name in self._roots.items() if normal.is_relative_to(root))
        return path if is_systems(path) and normal not in self._folders else next(places, path)

    def moved(self, word: str, here: str) -> str:
        """A word of a command, with each absolute path leading to its copy. `here` is the reproducer's folder."""

        def move(found: re.Match[str]) -> str:
            place = self.place(Path(found[1]))
            if place.is_absolute() and not is_systems(place) and os.path.isdir(place) and not word.startswith("-D"):  # noqa: PTH112
                self._unused = [place := Path(_FOLDER, "unused")]
            return found[0].removesuffix(found[1]) + str(here / place)

        if word.startswith("/") and not (place := self.place(Path(word))).is_absolute():
            return str(here / place)
        return _ABSOLUTE.sub(move, word)

    def in_text(self, text: str) -> str:
        """For what a compiler wrote, which names its sources."""
        for root, name in self._roots.items():
            text = text.replace(f'"{root}/', f'"{name}/')
        return text

    def files(self) -> dict[str, bytes]:
        copies = {self.place(file): file.read_bytes() for file in self._files}
        filled = {folder for place in copies for folder in place.parents}
        empty = (place for place in (*map(self.place, sorted(self._folders)), *self._unused) if place not in filled)
        return {str(place): content for place, content in copies.items()} | {f"{each}/.keep": b"" for each in empty}


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
