"""Runs a Python kernel for a core, on numpy views of that tile's memory."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stridefuzz.backends.aie.problems import KernelFailed, Problem
from stridefuzz.backends.aie.simulator.cores import CoreAgent
from stridefuzz.backends.aie.simulator.memory import Accessor
from stridefuzz.backends.aie.simulator.refs import Ref
from stridefuzz.backends.call.python.exceptions import raised
from stridefuzz.backends.user_code import reset_float_mode
from stridefuzz.oracles.case.errors import StridefuzzError
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.knobs import Knobs

PythonKernel = Callable[[list[object], Knobs], object]


def call_python(
    name: str, function: PythonKernel, defines: Knobs, core: CoreAgent, arguments: list[Any], line: int
) -> Sequence[Any]:
    try:
        returned = function(
            [_view(core, each, line) if isinstance(each, Ref) else each.item() for each in arguments], defines
        )
    except (StridefuzzError, KernelFailed):
        raise
    except (Exception, SystemExit) as error:
        crash = raised(f"@{name}", error)
        core.array.report(Problem(crash.kind, crash.text, line, where=crash.where, reason=crash.reason))
        raise KernelFailed from None
    finally:
        reset_float_mode()
    return () if returned is None else returned if isinstance(returned, tuple) else (returned,)


def _view(core: CoreAgent, ref: Ref, line: int) -> np.ndarray:
    width = ref.cells.itemsize
    reaches = [(size - 1) * stride for size, stride in zip(ref.shape, ref.strides, strict=True)]
    first, last = (int(ref.offset) + sum(bound(reach, 0) for reach in reaches) for bound in (min, max))
    if first < 0 or last >= ref.cells.size:
        core.memories.stray(
            ref.place, first * width, (last + 1) * width, Kind.OVERRUN, Accessor("the kernel's view", line)
        )
        raise KernelFailed
    core.memories.take_as_written(ref.place)
    return np.ndarray(
        ref.shape, ref.dtype.numpy, ref.cells, int(ref.offset) * width, [step * width for step in ref.strides]
    )
