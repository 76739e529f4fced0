"""The standalone reproducer of a call to a Python function."""

from collections.abc import Sequence
from pathlib import Path

from stridefuzz.backends.reproducer.python import copy_of, indent, literal, numpy_argument, python_script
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
sys.path.insert(0, {folder!r})
kernel = runpy.run_path({file!r})[{name!r}]
"""
_REFUSABLE = """\
try:
{call}
except (Exception, SystemExit) as error:
    if is_refusal(error):
        raise Refused(repr(error))
    raise
"""


def load_from_module(module: str, name: str, root: Path | None) -> str:
    """Statements that bind `kernel`. `root` is where the module's package lies, unless it is installed."""
    path = f"sys.path.insert(0, {str(root)!r})\n" if root else ""
    return f"{path}from {module} import {name} as kernel\n"


def load_from_file(file: Path, name: str) -> str:
    """Statements that bind `kernel` to a variable of a file that imports stridefuzz."""
    return _FROM_FILE.format(folder=str(file.parent), file=str(file), name=name)


def refusable(case: Case, call: str) -> tuple[str, str]:
    """A statement that turns a deliberate exception into a refusal where the case allows one, and what that needs."""
    if not case.may_refuse:
        return call, ""
    return _REFUSABLE.format(call=indent(call)), copy_of(Path(__file__).with_name("refusals.py"))


def python_reproducer(load: str, keywords: Sequence[str], case: Case[Call], expectation: Expectation) -> str:
    """`keywords` are the defines, and the arguments by name, that the function takes."""
    arguments, named = case.op.split([numpy_argument(case, argument) for argument in case.op.arguments])
    arguments += [f"{name}={named[name] if name in case.op.keywords else literal(named[name])}" for name in keywords]
    call = "return kernel(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"
    call, definitions = refusable(case, call)
    return python_script(case, expectation, _HEADING, f"{load}\n{call}", definitions=definitions)
