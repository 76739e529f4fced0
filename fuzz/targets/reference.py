"""A reference that is a kernel itself, such as the plain C beside a library's tuned code."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from stridefuzz.backends import watchdog
from stridefuzz.backends.base import Backend
from stridefuzz.backends.builds import Builds
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Expectation, Incident, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.elements import held
from stridefuzz.oracles.judge.judge import is_plainly_right
from stridefuzz.oracles.meaning.call import CallMeaning


class _WentWrong(Exception):
    def __init__(self, expectation: Expectation) -> None:
        self.expectation = expectation


class RunnerMeaning(CallMeaning):
    """A call means whatever the reference leaves in guarded memory, so long as that stays within its bounds."""

    def __init__(self, backend: Callable[[], Backend]) -> None:
        self._make_backend = backend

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

    def call(self, case: Case[Call], arrays: dict[str, tuple[DType, np.ndarray]]) -> object:
        bounds = self.bounds(case)
        for name, (dtype, patterns) in arrays.items():
            bounds.initial[name] = bounds.images[name].expected = dtype.pack(patterns)
        outcome = self.run(case, bounds.setup())
        if not is_plainly_right(bounds, outcome):
            raise _WentWrong(bounds)
        for region in reversed(outcome.regions):
            if region.name in arrays and (patterns := arrays[region.name][1]).flags.writeable:
                patterns[:] = held(bounds.images[region.name], region, region.after)
        return next(iter(outcome.returned), None)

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
