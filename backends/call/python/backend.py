"""The backend of `sf.Python`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from stridefuzz.backends.base import Direct, Files
from stridefuzz.backends.call.python.exceptions import raise_if_gpu_is_missing, raised
from stridefuzz.backends.gpu.tensor import PlacedBuffers
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.incidents import as_refusal
from stridefuzz.backends.memory.repeat import Loop, PassedCall, load
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import StridefuzzError, Untested
from stridefuzz.oracles.case.exchange import Expectation, Incident, Outcome, Setup
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.rows import Repeated, Rows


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
        reproducer: Callable[[Case, Expectation], Files],
    ) -> None:
        self._function, self._reproducer = function, reproducer
        load()

    def run(self, built: None, case: Case[Call], setup: Setup) -> Outcome:
        memory = GuardedMemory(case, setup)
        outcome = _outcome(case, memory, *self._call(case, memory))
        if not any(room.links for room in memory.rooms):
            passed = PassedCall(0, b"", [], memory.rooms, outcome.regions)
            outcome.repeat = partial(self._repeat, case, setup, passed, outcome.returned)
        return outcome

    def _call(self, case: Case[Call], memory: GuardedMemory) -> tuple[int, Any]:
        """The number of records; and the number that it returned, if any, or what it raised."""
        arguments, results = case.op.split(numpy_arguments(case, memory)), list[Any]()

        def attempt() -> None:
            try:
                result = self._function(*arguments)
            except StridefuzzError:
                raise
            except ImportError as error:
                raise Untested(f"the kernel cannot run: {error}") from None
            except (Exception, SystemExit) as error:
                raise_if_gpu_is_missing(error)
                results.append(raised("the kernel", error))
            else:
                results.append(result if result is None else _number(result))

        return memory.watched(attempt), results[0]

    def _repeat(
        self, case: Case[Call], setup: Setup, passed: PassedCall, first: tuple[Any, ...], rows: Rows, counter: int
    ) -> Repeated[Outcome]:
        memory, results = GuardedMemory.unfilled(case, setup), list[Any]()

        def call(starts: list[int]) -> Outcome | None:
            for room, start in zip(memory.rooms, starts, strict=True):
                room.start = start
            logged, result = self._call(case, memory)
            results.append(None if isinstance(result, Incident) else result)
            is_other = isinstance(result, Incident) or not (rows.initial or (result,) == first)
            return _outcome(case, memory, logged, result) if logged or is_other else None

        repeated = Loop(case, setup, [passed], rows, counter).step_through(call)

        def outcome(row: int) -> Outcome:
            return replace(repeated.outcome(row), returned=tuple(results[row : row + 1]))

        return Repeated(repeated.count, outcome, repeated.left, [results])

    def reproducer(self, case: Case[Call], expectation: Expectation) -> Files:
        return self._reproducer(case, expectation)

    def versions(self) -> dict[str, str]:
        return {}


def _number(result: object) -> int | float | np.generic | None:
    result = result[()] if isinstance(result, np.ndarray) else result
    result = int(result) if isinstance(result, np.bool_) else result
    return result if isinstance(result, int | float | np.generic) else None


def _outcome(case: Case[Call], memory: GuardedMemory, logged: int, result: Any) -> Outcome:
    outcome = memory.outcome(logged)
    if isinstance(result, Incident):
        outcome.events.append(result)
        return as_refusal(case, outcome)
    outcome.returned = (result,)
    return outcome
