"""Files that show a case with stock torch and Triton."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from stridefuzz.backends.base import Files
from stridefuzz.backends.call.python.reproducer import refusable
from stridefuzz.backends.memory.device import device_blocks
from stridefuzz.backends.reproducer.loading import Loading
from stridefuzz.backends.reproducer.python import (
    copy_of,
    indent,
    literal,
    numpy_argument,
    python_script,
    without_red_zones,
)
from stridefuzz.backends.triton import stock_checks
from stridefuzz.oracles.case import tensors
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.results import CONFIGURATION, FIRST_CALL, Results

_HEADING = """\
Calls a function of torch tensors once, and exits with status 1 on the bug.
With --gpu it runs on one. Without, it mocks one, and kernels run on Triton's interpreter,
which gets bf16 and 8-bit floats wrong by itself, lacks libdevice and shows no race."""
_BODY = """\
os.environ.pop("TRITON_INTERPRET", None)
import launcher

machine = launcher.Machine(buffers, configuration={configuration}, is_first_call={is_first_call})
arguments = [
{arguments}]
keywords = {{
{keywords}}}
arguments, keywords = launcher.for_torch((arguments, keywords), machine.tensor)
with machine.scope:
    try:
{load}
    except Exception as error:
        raise CannotRun(repr(error)) from error
    launcher.seed_torch()
{call}
machine.finish(returned, {forms})
"""
_PARTS = (
    Path(tensors.__file__),
    Path(stock_checks.__file__),
    *map(Path(__file__).with_name, ("queries.py", "placing.py", "tuning.py", "launcher.py")),
)


def reproducer(load: Loading, keywords: Sequence[str], case: Case[Call], expectation: Expectation) -> Files:
    """`keywords` are the defines that the function takes."""
    arguments, named = case.op.split([numpy_argument(case, argument) for argument in case.op.arguments])
    forms = {name: form for name, form in Results.among(expectation.initial).forms.items() if form}
    defines = case.op.defines
    call, definitions = refusable(case, "returned = kernel(*arguments, **keywords)")
    body = _BODY.format(
        configuration=defines.get(CONFIGURATION, 0),
        is_first_call=FIRST_CALL in defines,
        arguments="".join(f"    {each},\n" for each in arguments),
        keywords="".join(
            f"    {name!r}: {named[name] if name in case.op.keywords else literal(named[name])},\n" for name in keywords
        ),
        load=indent(indent(load.statements.rstrip())),
        call=indent(call),
        forms={name: (form.dtype, form.shape) for name, form in forms.items()},
    )
    blank = {name: bytes(len(expectation.images[name].expected)) for name in forms}
    expectation = replace(expectation, initial=expectation.initial | blank)
    blocks = device_blocks(case) | without_red_zones(expectation, forms)
    return {
        **python_script(case, expectation, _HEADING, body, blocks=blocks, definitions=definitions, seconds=300),
        "launcher.py": "\n\n".join(map(copy_of, _PARTS)),
        **load.files,
    }
