"""The standalone reproducer of a call to a Python function."""

from collections.abc import Sequence
from pathlib import Path

from stridefuzz.backends.base import Files
from stridefuzz.backends.reproducer.loading import Loading
from stridefuzz.backends.reproducer.python import copy_of, indent, literal, numpy_argument, python_script
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case

_HEADING = "Calls a kernel once on buffers between red zones, and checks every byte. Exits 1 on the bug."
_REFUSABLE = """\
try:
{call}
except (Exception, SystemExit) as error:
    if is_refusal(error):
        raise Refused(repr(error))
    raise
"""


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
