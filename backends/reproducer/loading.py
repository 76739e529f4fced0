"""The statements and the files by which a script gets hold of a user's Python function."""

import sys
from collections.abc import Sequence
from pathlib import Path
from types import FunctionType, ModuleType

from msgspec import Struct

from stridefuzz.backends.reproducer.modules import needed_by
from stridefuzz.backends.reproducer.sources import Carried

_FROM_FILE = """\
import runpy
from unittest.mock import MagicMock

# The kernel's file imports stridefuzz. With these stand-ins, each kernel there is just the function under test.
try:
    import stridefuzz as stand_in
except ImportError:
    stand_in = sys.modules["stridefuzz"] = MagicMock()
stand_in.Python = stand_in.Torch = stand_in.Tensix = lambda function, **options: function
stand_in.kernel = lambda runner, draw, reference=None, **options: runner if reference else lambda reference: runner
kernel = once("file", lambda: runpy.run_path(beside({file!r})))[{name!r}]
"""


class Loading(Struct):
    #: They bind `kernel`.
    statements: str
    #: Copies of the user's files.
    files: dict[str, bytes]


def loading_of(function: object) -> Loading | None:
    """There is none for a function that is no variable of a file."""
    return by_import(function) or by_definition(function)


def by_import(function: object) -> Loading | None:
    """For a function of a module that has no use for stridefuzz."""
    module, name = sys.modules.get(getattr(function, "__module__", None) or ""), getattr(function, "__name__", "")
    if module is None or vars(module).get(name) is not function or any(map(_is_ours, vars(module).values())):
        return None
    return load_from_module(module.__name__, name)


def by_definition(function: object) -> Loading | None:
    """For a function at the top of a test file, which `sf.check` sends without loading that file."""
    # A function that came by pickle has lost the file name in its code, but not the one in its globals.
    if isinstance(function, FunctionType) and (file := function.__globals__.get("__file__")):
        name = function.__code__.co_qualname
        return load_from_file(Path(file), name) if name.isidentifier() else None
    return None


def _is_ours(value: object) -> bool:
    """Whether it is stridefuzz, or was defined or made by that."""
    owner = value if isinstance(value, type | FunctionType) else type(value)
    home = value.__name__ if isinstance(value, ModuleType) else owner.__module__
    return str(home).partition(".")[0] == "stridefuzz"


def load_from_module(module: str, name: str) -> Loading:
    files, roots = needed_by([], [module.partition(".")[0]])
    carried = Carried(files, *roots)
    return Loading(f"{_search(carried, roots)}from {module} import {name} as kernel\n", carried.files())


def load_from_file(file: Path, name: str) -> Loading:
    """For a variable of a file that imports stridefuzz."""
    files, roots = needed_by([file])
    carried = Carried(files, *(roots := [file.parent, *(root for root in roots if root != file.parent)]))
    statements = _FROM_FILE.format(file=str(carried.place(file)), name=name)
    return Loading(_search(carried, roots) + statements, carried.files())


def _search(carried: Carried, roots: Sequence[Path]) -> str:
    folders = [str(carried.place(root)) for root in roots]
    return f"sys.path[:0] = [each for each in map(beside, {folders}) if each not in sys.path]\n" if roots else ""
