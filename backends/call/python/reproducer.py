"""The standalone reproducer of a call to a Python function."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from stridefuzz.backends.base import Files
from stridefuzz.backends.reproducer.modules import needed_by
from stridefuzz.backends.reproducer.python import copy_of, indent, literal, numpy_argument, python_script
from stridefuzz.backends.reproducer.sources import Carried
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case

_HEADING = "Calls a kernel once on buffers between red zones, and checks every byte. Exits 1 on the bug."
_FROM_FILE = """\
import runpy
from unittest.mock import MagicMock

# The kernel's file imports stridefuzz. With these stand-ins, each kernel there is just the function under test.
try:
    import stridefuzz as stand_in
except ImportError:
    stand_in = sys.modules["stridefuzz"] = MagicMock()
stand_in.Python = stand_in.Torch = lambda function, **options: function
stand_in.kernel = lambda runner, draw, reference=None, **options: runner if reference else lambda reference: runner
kernel = once("file", lambda: runpy.run_path(beside({file!r})))[{name!r}]
"""
_REFUSABLE = """\
try:
{call}
except (Exception, SystemExit) as error:
    if is_refusal(error):
        raise Refused(repr(error))
    raise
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


def refusable(case: Case, call: str) -> tuple[str, str]:
    """A statement that turns a deliberate exception into a refusal where the case allows one, and what that needs."""
    if not case.may_refuse:
        return call, ""
    return _REFUSABLE.format(call=indent(call)), copy_of(Path(__file__).with_name("refusals.py"))


def python_reproducer(load: Loading, keywords: Sequence[str], case: Case[Call], expectation: Expectation) -> Files:
    """`keywords` are the defines, and the arguments by name, that the function takes."""
    arguments, named = case.op.split([numpy_argument(case, argument) for argument in case.op.arguments])
    arguments += [f"{name}={named[name] if name in case.op.keywords else literal(named[name])}" for name in keywords]
    call = "return kernel(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"
    call, definitions = refusable(case, call)
    return (
        python_script(case, expectation, _HEADING, f"{load.statements}\n{call}", definitions=definitions) | load.files
    )
