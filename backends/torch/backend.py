"""The backend of `sf.Torch`."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from math import inf
from typing import Any, cast

import numpy as np
import torch
from msgspec.structs import replace

from stridefuzz.backends.base import Direct, Files
from stridefuzz.backends.call.python.backend import numpy_arguments
from stridefuzz.backends.gpu.tensor import PlacedBuffers
from stridefuzz.backends.memory.incidents import as_refusal
from stridefuzz.backends.memory.permissions import LatestPermissions, Permission, permission
from stridefuzz.backends.ptx.errors import Unsupported
from stridefuzz.backends.ptx.module import caveats, reach
from stridefuzz.backends.torch.choice import torch_device
from stridefuzz.backends.torch.device import ALIGNMENT, BytesAt, Launches
from stridefuzz.backends.torch.errors import (
    CANNOT_COMPILE,
    COMPILER_ERRORS,
    compile_refusal,
    failure_of,
    refusing_extensions,
)
from stridefuzz.backends.torch.placing import poison_byte
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError, Untested
from stridefuzz.oracles.case.exchange import Access, Expectation, Incident, Kind, Outcome, Reason, Region, Setup
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.probe import Point
from stridefuzz.oracles.case.results import CONFIGURATION, FIRST_CALL, Form, Results, form_of
from stridefuzz.oracles.case.tensors import NO_GRADIENT, as_array, for_torch, leaves, seed_torch, torch_type

# How many other cases are tried before the function's kernels are said never to compile.
_OTHER_CASES = 16
_FIRST_RUNS = 32
_NUMERIC = torch.Tensor | int | float | np.number | np.bool_


class TorchBackend(Direct[Call]):
    def __init__(
        self,
        function: Callable[[list[Any], Knobs], object],
        name: str,
        samples: Callable[[], list[Case[Call]]],
        reproducer: Callable[[Case, Expectation], Files],
    ) -> None:
        self._function, self._name, self._samples, self._reproducer = function, name, samples, reproducer
        self._device = torch_device()
        self._permitted = LatestPermissions(self._permissions)
        self._results, self._has_run = Results({}, []), False
        #: The operation of the latest case, and the configurations that it took.
        self._tuned: tuple[object, dict[str, Any]] = None, {}
        self._runs_without_a_launch = 0.0
        self.device = self._device.device
        self.notice(self._device.remark)

    def run(self, built: None, case: Case[Call], setup: Setup) -> Outcome:
        # The judge asks for the other poison only after a failure, and a call that had no effect gives one.
        outcome = self._run(case, setup, watches_calls=bool(setup.poison))
        if outcome.refusal and outcome.refusal.cause.startswith(CANNOT_COMPILE):
            if not (self._has_run or any(map(self._compiles, self._samples()[:_OTHER_CASES]))):
                raise Untested(f"a kernel of {self._name} does not compile: {outcome.refusal.message}")
        elif any(isinstance(event, Incident) and event.kind is Kind.CRASH for event in outcome.events):
            outcome = self._run(case, setup, watches_calls=True)
        self._has_run = True
        return as_refusal(case, outcome)

    def _run(self, case: Case[Call], setup: Setup, *, watches_calls: bool = False) -> Outcome:
        results, tuning, defines = Results.among(setup.initial), self._device.tuning, case.op.defines
        if results.changed != self._results.changed:
            self._permitted = LatestPermissions(self._permissions)
        self._results, poison = results, (case.seed.bit_count() // 2 + setup.poison + results.prefill) % 2
        tuning.number, tuning.is_first_call = cast(int, defines.get(CONFIGURATION, 0)), FIRST_CALL in defines
        tuning.taken = {}
        self._tuned = case.op, tuning.taken

        def work(memory: PlacedBuffers, bytes_at: BytesAt) -> Outcome:
            given = for_torch(case.op.split(numpy_arguments(case, memory)), lambda view: _tensor(view, bytes_at))
            seed_torch()
            try:
                with refusing_extensions(self._name) if watches_calls else nullcontext(), self._device.with_a_gpu():
                    returned = self._function(*given)
            except (StridefuzzError, Unsupported):
                raise
            except COMPILER_ERRORS as error:
                return Outcome.of(compile_refusal(error))
            except (Exception, SystemExit) as error:
                return Outcome([], [failure_of(self._name, error)])
            return self._compared(leaves(returned), results.forms, poison)

        try:
            outcome = self._device.run(case, setup, self._permitted.of(case), poison, work)
        except Unsupported as error:
            raise Untested(f"{self._name} needs a GPU, since the PTX engine lacks {error}") from None
        self._tally(self._device.launches)
        if outcome.events:
            outcome.events = [event for event in outcome.events if not _changes_nothing(event, case, outcome)]
        return outcome

    def _tally(self, launches: Launches) -> None:
        """A function may take a way round its kernels, and would then pass without them."""
        self._runs_without_a_launch += -inf if launches.count else 1
        if self._runs_without_a_launch == _FIRST_RUNS:
            self.notice(f"{self._name} launched no Triton kernel in its first {_FIRST_RUNS} runs.")
        for lack in launches.lacks:
            self.notice(f"A kernel or a configuration was passed over, since the PTX engine lacks {lack}.")

    def _compared(self, returned: dict[str, Any], forms: dict[str, Form | None], poison: int) -> Outcome:
        """The results that have the right form, as regions that started as an empty tensor does."""
        skipped = tuple(name for name, form in forms.items() if form is None)
        skipped += tuple(name for name, leaf in returned.items() if leaf is NO_GRADIENT)
        got = {name: leaf for name, leaf in returned.items() if not name.startswith(skipped)}
        wanted = {name: form for name, form in forms.items() if form and not name.startswith(skipped)}
        if got.keys() != wanted.keys() or not all(isinstance(leaf, _NUMERIC) for leaf in got.values()):
            names = [name if isinstance(leaf, _NUMERIC) else f"{name} = {leaf!r}" for name, leaf in returned.items()]
            raise BadInput(
                f"the reference returns another structure than {self._name}: "
                f"it has {', '.join(forms) or 'nothing'}, and the function {', '.join(names) or 'nothing'}"
            )
        outcome = Outcome([], [])
        for name, want in wanted.items():
            try:
                array = as_array(got[name])
                form = form_of(array)
            except TypeError:
                form = Form(str(got[name].dtype), tuple(got[name].shape))
            if form == want:
                byte = poison_byte(array.dtype.kind not in "biu", poison)
                outcome.regions.append(Region(name, bytes([byte]) * array.nbytes, array.tobytes()))
            else:
                what = "dtype" if form.shape == want.shape else "shape"
                text = f"{name} has the {what} {getattr(form, what)}, expected {getattr(want, what)}"
                outcome.events.append(Incident(Kind.MISMATCH, text, name, site=what, reason=Reason.WRONG_SHAPE))
        return outcome

    def _permissions(self, case: Case[Call]) -> list[Permission]:
        changed = self._results.changed
        buffers = (replace(each, role="inout") if each.name in changed else each for each in case.buffers)
        return list(map(permission, buffers, case.op.contracts))

    def _compiles(self, case: Case[Call]) -> bool:
        with suppress(BadInput):
            refusal = self._run(case, Setup({buffer.name: bytes(buffer.nbytes) for buffer in case.buffers})).refusal
            return not (refusal and refusal.cause.startswith(CANNOT_COMPILE))
        return False

    def reach(self) -> list[tuple[Point, bool]]:
        return reach()

    def reproducer(self, case: Case[Call], expectation: Expectation) -> Files:
        return self._reproducer(case, expectation)

    def versions(self) -> dict[str, str]:
        return self._device.versions()

    def remarks(self, case: Case[Call]) -> list[str]:
        taken = self._tuned[1] if self._tuned[0] == case.op else {}
        tuned = [f"The autotuner of {kernel} took {config}." for kernel, config in taken.items()]
        if taken and FIRST_CALL in case.op.defines:
            tuned.append("It tried that out on the real arguments first, as in the first call with these sizes.")
        return [*self.notices, *tuned, *caveats()]


def _tensor(view: np.ndarray, bytes_at: BytesAt) -> Any:
    """As in a slice of a GPU's tensor, its storage starts at an aligned address."""
    address, width, dtype = view.ctypes.data, view.itemsize, torch_type(view.dtype)
    strides = [stride // width for stride in view.strides]
    span = 1 + sum([(size - 1) * stride for size, stride in zip(view.shape, strides, strict=True)]) if view.size else 0
    lead = address % ALIGNMENT
    raw = bytes_at(address - lead, max(lead + span * width, 1))
    tensor = torch.empty(0, dtype=dtype, device=raw.device)
    return tensor.set_(raw.untyped_storage(), (raw.storage_offset() + lead) // width, view.shape, strides)


def _changes_nothing(event: Access | Incident, case: Case, outcome: Outcome) -> bool:
    """An input may be written, if it ends as it was. An autotuner's trial does that."""
    if not (isinstance(event, Access) and event.is_write and event.buffer):
        return False
    buffer = case.buffer(event.buffer)
    is_inside = buffer.role == "input" and 0 <= event.offset <= DTYPES[buffer.dtype].nbytes(buffer.span) - event.size
    return is_inside and any(each.name == buffer.name and each.after == each.before for each in outcome.regions)
