"""A reference that is a kernel itself, such as the plain C beside a library's tuned code."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from stridefuzz.backends import watchdog
from stridefuzz.backends.base import Backend
from stridefuzz.backends.builds import Builds
from stridefuzz.backends.watchdog import INDEX
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Expectation, Image, Incident, Outcome, Refusal, Repeat, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.rows import END, Rows
from stridefuzz.oracles.judge.elements import held
from stridefuzz.oracles.judge.judge import is_plainly_right
from stridefuzz.oracles.meaning.call import Arrays, CallMeaning, each_row, make_apart
from stridefuzz.oracles.meaning.call_masks import unjudged_mask
from stridefuzz.oracles.meaning.call_rows import as_bytes, as_patterns


class _WentWrong(Exception):
    def __init__(self, expectation: Expectation) -> None:
        self.expectation = expectation


class RunnerMeaning(CallMeaning):
    """A call means whatever the reference leaves in guarded memory, so long as that stays within its bounds."""

    def __init__(self, backend: Callable[[], Backend]) -> None:
        self._make_backend = backend
        self._passed: tuple[Call | None, Repeat | None, Expectation] = None, None, Expectation({}, {})

    @cached_property
    def backend(self) -> Backend:
        return self._make_backend()

    @cached_property
    def _builds(self) -> Builds:
        return Builds(self.backend)

    def expect(self, case: Case[Call], prefill: int = 0) -> Expectation:
        try:
            return super().expect(case, prefill)
        except _WentWrong as fault:
            return replace(fault.expectation, is_of_reference=True)

    def _confirm(self, case: Case[Call], images: dict[int, Image]) -> None:
        with suppress(_WentWrong):
            super()._confirm(case, images)

    def call(self, case: Case[Call], arrays: Arrays) -> object:
        bounds = _bounds(case, arrays)
        outcome = self.run(case, bounds.setup())
        if not is_plainly_right(bounds, outcome):
            raise _WentWrong(bounds)
        self._passed = case.op, outcome.repeat, bounds
        # That of the user's own build comes first.
        for name, region in {region.name: region for region in reversed(outcome.regions)}.items():
            if name in arrays and (patterns := arrays[name][1]).flags.writeable:
                patterns[:] = held(bounds.images[name], region, region.after)
        return next(iter(outcome.returned), None)

    def call_rows(self, case: Case[Call], arrays: Arrays, count: int) -> list[object]:
        """In the runner's own loop, if it has one. That is guarded, but leaves out a build with access checks."""
        op, repeat, bounds = self._passed
        if op is not case.op or not repeat:
            returned: list[object] = []
            make_apart(case, arrays)
            with suppress(_WentWrong):
                returned.extend(self.call(case, row) for row in each_row(arrays, count))
            return returned
        initial = {name: as_bytes(*array) for name, array in arrays.items()}
        rows, index = (
            Rows(np.full((count, len(case.buffers)), END), initial, is_for_reference=True),
            watchdog.status[INDEX],
        )
        with watchdog.during(watchdog.REFERENCE):
            repeated = repeat(rows, watchdog.address_of(INDEX))
        watchdog.status[INDEX] = index
        count = repeated.count
        for name, left in repeated.left[-1].items():
            dtype, before = arrays[name]
            arrays[name] = dtype, (after := as_patterns(dtype, left.rows))
            # The loop watches what lies round a buffer, but not the gaps in it.
            own = bounds.images[name].unjudged
            if own is not None and not own.all():
                strayed = ((after[:count] != before[:count]) & ~own).any(axis=1)
                count = int(strayed.argmax()) if strayed.any() else count
        return list(repeated.returned[-1][:count]) if repeated.returned else [None] * count

    def run(self, case: Case[Call], setup: Setup) -> Outcome:
        """Whatever the kernel's placements are, its buffers end at guard pages, which catch what has no checks."""
        try:
            if (built := self._builds.of(case)) is Builds.MISSING:
                with watchdog.building():
                    self._builds.add([case])
                built = self._builds.of(case)
            if isinstance(built, Refusal | Incident):
                return Outcome.of(built)
            with watchdog.during(watchdog.REFERENCE):
                return self.backend.run(built, replace(case, placements=("end",) * len(case.buffers)), setup)
        except (BadInput, Untested) as error:
            raise type(error)(f"the reference: {error}") from None


def _bounds(case: Case[Call], arrays: Arrays) -> Expectation:
    """Says only which memory must stay as it is."""
    bounds = Expectation({}, {})
    for buffer, contract in zip(case.buffers, case.op.contracts, strict=True):
        dtype, patterns = arrays[buffer.name]
        content = bounds.initial[buffer.name] = dtype.pack(patterns)
        image = Image(dtype, content, is_input=buffer.role in ("input", "inout"), holes=buffer.holes)
        if buffer.role != "input":
            image.unjudged = unjudged_mask(replace(buffer, role="scratch"), contract, patterns.size, None)
        bounds.images[buffer.name] = image
    return bounds
