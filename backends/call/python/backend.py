"""The backend of `sf.Python`."""

from collections.abc import Callable

import numpy as np

from stridefuzz.backends.base import Direct
from stridefuzz.backends.call.python.exceptions import raised
from stridefuzz.backends.gpu.tensor import PlacedBuffers
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.incidents import as_refusal
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import StridefuzzError, Untested
from stridefuzz.oracles.case.exchange import Expectation, Outcome, Setup
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.model import Case


def numpy_arguments(case: Case[Call], memory: PlacedBuffers) -> list[object]:
    """The call's arguments, with a view of guarded memory for each pointer; packed bytes for 4-bit elements."""
    names = [buffer.name for buffer in case.buffers]

    def elements(view: View) -> np.ndarray:
        slot = names.index(view.buffer)
        dtype, raw = DTYPES[case.buffers[slot].dtype], memory.array(slot)
        start = dtype.nbytes(view.offset)
        if dtype.bits == 4:
            return raw[start : start + dtype.nbytes(view.layout.reach()[1])]
        strides = [dtype.nbytes(stride) for stride in view.layout.strides]
        return np.ndarray(view.layout.sizes, dtype.numpy, raw, start, strides)

    return case.op.as_numpy(elements)


class PythonBackend(Direct[Call]):
    def __init__(
        self,
        function: Callable[[list[object], Knobs], object],
        reproducer: Callable[[Case, Expectation], dict[str, str]],
    ) -> None:
        self._function, self._reproducer = function, reproducer

    def run(self, built: None, case: Case[Call], setup: Setup) -> Outcome:
        call, memory = case.op, GuardedMemory(case, setup)
        arguments, results, errors = numpy_arguments(case, memory), [], []

        def attempt() -> None:
            try:
                results.append(self._function(*call.split(arguments)))
            except StridefuzzError:
                raise
            except ImportError as error:
                raise Untested(f"the kernel cannot run: {error}") from None
            except (Exception, SystemExit) as error:
                errors.append(error)

        outcome = memory.watch(attempt)
        if errors:
            outcome.events.append(raised("the kernel", errors[0]))
            return as_refusal(case, outcome)
        returned = results[0][()] if isinstance(results[0], np.ndarray) else results[0]
        returned = int(returned) if isinstance(returned, np.bool_) else returned
        outcome.returned = (returned if isinstance(returned, int | float | np.generic) else None,)
        return outcome

    def reproducer(self, case: Case[Call], expectation: Expectation) -> dict[str, str]:
        return self._reproducer(case, expectation)

    def versions(self) -> dict[str, str]:
        return {}
