"""The files of a user's that a Python file needs."""

import re
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from itertools import islice
from pathlib import Path

from stridefuzz.backends.reproducer.sources import is_installed, named_files, quoted_in

_IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from[ \t]+(\w+)[\w.]*[ \t]+import|import[ \t]+([\w., \t]+))", re.M)
# Of a larger package, only the modules that have been loaded.
_MOST_IN_A_PACKAGE = 200


def needed_by(files: Iterable[Path], packages: Iterable[str] = ()) -> tuple[list[Path], list[Path]]:
    """The files, all that they import or name which is not installed, and the folders for `sys.path`."""
    found, seen = dict.fromkeys(files), {"stridefuzz", "__main__", *sys.stdlib_module_names}
    roots = dict.fromkeys(file.parent for file in found if not file.with_name("__init__.py").exists())
    search, waiting, unread = [*map(str, roots), *sys.path], list(packages), list(found)
    while waiting or unread:
        if not waiting:
            if (file := unread.pop()).suffix == ".py":
                text = file.read_text(errors="replace").lstrip("\ufeff")
                waiting += _imported_by(text)
                found |= dict.fromkeys(each for each in named_files(quoted_in(text), file.parent))
        elif (name := waiting.pop()) not in seen:
            seen.add(name)
            for place in _places_of(name, search):
                roots[place.parent] = None
                unread += (new := _files_in(place, name))
                found |= dict.fromkeys(new)
    return list(found), list(roots)


def versions_imported_by(sources: Iterable[str]) -> dict[str, str]:
    """Of the packages that pip has installed and this process has loaded."""
    versions = {}
    for name in sorted({name for text in sources for name in _imported_by(text)}):
        for folder in list(getattr(sys.modules.get(name), "__path__", ()))[:1]:
            for record in _records_of(Path(folder))[:1]:
                package, _, versions[package] = record.stem.partition("-")
    return versions


def _records_of(place: Path) -> list[Path]:
    """What pip wrote for a package. Its name there may go on, as `fla_core` does for `fla`."""
    return sorted(place.parent.glob(f"{place.stem}[-_]*.dist-info"))


def _imported_by(text: str) -> Iterator[str]:
    for package, listed in _IMPORT.findall(text):
        yield from [package] if package else re.findall(r"(?:^|,)\s*(\w+)", listed)


def _places_of(name: str, search: list[str]) -> Iterator[Path]:
    """A top-level module's file, or a package's folders."""
    if spec := getattr(sys.modules.get(name), "__spec__", None) or PathFinder.find_spec(name, search):
        for place in map(Path, spec.submodule_search_locations or filter(None, [spec.origin])):
            if place.exists() and not is_installed(place) and not _records_of(place):
                yield place.absolute()


def _files_in(place: Path, name: str) -> list[Path]:
    if place.is_file():
        return [place]
    code = (file for file in place.rglob("*") if file.suffix in (".py", ".so"))
    if len(whole := list(islice(code, _MOST_IN_A_PACKAGE))) < _MOST_IN_A_PACKAGE:
        return whole
    loaded = (
        vars(module).get("__file__")
        for key, module in list(sys.modules.items())
        if key.split(".")[0] == name and module
    )
    return [Path(file) for file in loaded if file and Path(file).is_relative_to(place)]
