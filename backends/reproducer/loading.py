"""The statements and the files by which a script gets hold of a user's Python function."""

from collections.abc import Sequence
from pathlib import Path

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
