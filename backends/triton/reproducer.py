"""Files that show a case with stock Triton: the kernel, and a script that launches it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import triton
from triton.tools.tensor_descriptor import TensorDescriptor

from stridefuzz.backends.base import Files
from stridefuzz.backends.memory.device import device_blocks
from stridefuzz.backends.memory.permissions import READ, Permission, permissions_of
from stridefuzz.backends.reproducer.leniency import runs
from stridefuzz.backends.reproducer.loading import Loading, load_from_file, load_from_module
from stridefuzz.backends.reproducer.python import copy_of, numpy_argument, python_script
from stridefuzz.backends.triton.launch import TritonLaunch, TritonTensor
from stridefuzz.backends.triton.quote import Module, Unquotable, expression
from stridefuzz.oracles.case.call import Call, Pointer
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.holes import spread
from stridefuzz.oracles.case.model import Case

_HEADING = """\
Launches {name} with Triton {release}, and exits with status 1 on the bug.
It runs on Triton's interpreter, which gets bf16 and 8-bit floats wrong by itself and lacks libdevice.
With --gpu, which needs torch, it runs compiled. Only that can show a race or a fault of the compiler."""
_BODY = """\
os.environ["TRITON_INTERPRET"] = "0" if "--gpu" in sys.argv else "1"
{load}import launcher
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

def launch():
    kernel.{name}[{grid}](
{arguments}    )

{zeroed}try:
    if "--gpu" in sys.argv:
        launcher.on_gpu(launch, buffers)
    else:
        launcher.on_interpreter(launch, buffers, readable={readable})
except Exception as error:
    if launcher.is_assertion(error):
        raise Refused(error)
    raise
"""
_CHECKED = """\
os.environ["TRITON_INTERPRET"] = "1"
import checks

readable = {readable}
checks.check_accesses(buffers, [np.add(pair, buffers[name].address) for name in buffers for pair in readable[name]])
"""
_UNWRAP = """\
import types

# The launch below has what its autotuner and heuristics chose.
while not isinstance(kernel.fn, types.FunctionType):
    kernel = kernel.fn
kernel = types.SimpleNamespace({name}=kernel)
"""


def reproducer(case: Case, expectation: Expectation, launch: TritonLaunch, permissions: Sequence[Permission]) -> Files:
    module, name = Module(), launch.kernel.__name__

    def argument(value: Any) -> str:
        if isinstance(value, TritonTensor):
            offset = f", offset={value.start}" if value.start else ""
            return f"launcher.TensorStandIn(buffers[{value.view.buffer!r}], {expression(value.dtype)}{offset})"
        if isinstance(value, TensorDescriptor):
            return f"TensorDescriptor({', '.join(map(argument, vars(value).values()))})"
        if isinstance(value, list):
            return f"[{', '.join(map(argument, value))}]"
        if isinstance(value, tuple) and any(isinstance(each, TritonTensor | tuple) for each in value):
            return f"({''.join(f'{argument(each)}, ' for each in value)})"
        if hasattr(value, "fn"):
            module.define(value.__name__, value)
            return f"kernel.{value.__name__}"
        return expression(value)

    try:
        arguments = "".join(f"        {keyword}={argument(value)},\n" for keyword, value in launch.values.items())
    except Unquotable:
        return {}
    try:
        module.define(name, launch.kernel)
        load, files = "import kernel\n", dict[str, str | bytes]({"kernel.py": str(module)})
    except Unquotable:
        if "__file__" not in launch.kernel.fn.__globals__ or launch.kernel.fn.__qualname__ != name:
            return {}
        loading = _loading(launch.kernel.fn)
        load, files = loading.statements + _UNWRAP.format(name=name), dict(loading.files)
    body = _BODY.format(
        load=load,
        name=name,
        grid=launch.grid,
        arguments=arguments,
        zeroed="".join(f"{numpy_argument(case, Pointer(each.view))}[...] = 0\n" for each in launch.zeroed),
        readable={buffer.name: _readable(each) for buffer, each in zip(case.buffers, permissions, strict=True)},
    )
    heading = _HEADING.format(name=name, release=triton.__version__)
    return {
        **python_script(case, expectation, heading, body, blocks=device_blocks(case)),
        **files,
        "launcher.py": copy_of(Path(__file__).with_name("launcher.py")),
    }


def on_checked_interpreter(load: Loading, case: Case[Call]) -> Loading:
    """For a Python function that launches kernels on torch's CPU tensors."""
    from stridefuzz.backends.triton import stock_checks
    from stridefuzz.oracles.case import tensors

    readable = {buffer.name: _readable(each) for buffer, each in zip(case.buffers, permissions_of(case), strict=True)}
    checks = "\n\n".join(copy_of(Path(str(module.__file__))) for module in (tensors, stock_checks))
    return Loading(_CHECKED.format(readable=readable) + load.statements, load.files | {"checks.py": checks.encode()})


def _loading(function: Any) -> Loading:
    """For a kernel that cannot be taken out of its module."""
    if "." in function.__module__ and function.__globals__.get("__package__"):
        return load_from_module(function.__module__, function.__name__)
    return load_from_file(Path(function.__globals__["__file__"]), function.__name__)


def _readable(permission: Permission) -> list[tuple[int, int]]:
    if permission.mask is None:
        return [(0, permission.size)]
    stored = runs(np.flatnonzero(permission.mask & READ))
    return [(spread(permission.holes, start), spread(permission.holes, stop - 1) + 1) for start, stop in stored]
