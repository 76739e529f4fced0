"""Joins the oracle, the backend and the judge of one target."""

import ctypes
from collections.abc import Sequence
from functools import cached_property

from stridefuzz.backends import watchdog
from stridefuzz.backends.base import Backend
from stridefuzz.backends.watchdog import BUILD, BYTES, INDEX, OURS, RUN
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation, Incident, Outcome, Refusal, Repeat, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.diff import byte_diff
from stridefuzz.oracles.judge.judge import judge
from stridefuzz.oracles.judge.memory_map import RegionMap, map_memory
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.judge.verdict import Verdict
from stridefuzz.targets.target import Target
from stridefuzz.worker.builds import Builds
from stridefuzz.worker.messages import Checked


class Checker:
    def __init__(self, target: Target, fault: str | None) -> None:
        self.target, self._fault = target, fault
        self._index_address = ctypes.addressof(ctypes.c_char.from_buffer(watchdog.status[INDEX:]))

    @cached_property
    def backend(self) -> Backend:
        return self.target.backend(self._fault)

    @cached_property
    def _builds(self) -> Builds:
        return Builds(self.backend)

    def admit(self, case: Case) -> None:
        if not isinstance(case.op, self.target.family):
            family, wanted = case.op.__struct_config__.tag, self.target.families
            raise BadInput(f"the case is of the {family} family, but the target runs the {wanted} family")
        self.target.generator.admit(case)

    def prepare(self, cases: Sequence[Case]) -> None:
        """Builds at once what these cases need."""
        builds = self._builds
        watchdog.enter(BUILD)
        try:
            builds.add(cases)
        finally:
            watchdog.enter(OURS)

    def expect(self, case: Case) -> Expectation:
        watchdog.status[BYTES] = case.nbytes
        return self.target.oracle.expect(case)

    def run(self, case: Case, setup: Setup) -> Outcome:
        try:
            built = self._builds.of(case)
        except KeyError:
            self.prepare([case])
            built = self._builds.of(case)
        if isinstance(built, Refusal | Incident):
            return Outcome.of(built)
        watchdog.enter(RUN)
        outcome = self.backend.run(built, case, setup)
        watchdog.enter(OURS)
        return outcome

    def repeat(self, repeat: Repeat, cases: Sequence[Case]) -> tuple[int, Outcome | None]:
        watchdog.enter(RUN)
        result = repeat([case.placements for case in cases], self._index_address)
        watchdog.enter(OURS)
        return result

    def judge(self, case: Case, expectation: Expectation) -> tuple[Verdict | None, Outcome]:
        """Runs a case that is admitted."""
        outcome = self.run(case, Setup(expectation.initial))
        return judge(case, expectation, outcome, self.target.oracle, self.run), outcome

    def check(self, case: Case) -> Checked:
        """Runs any case, and gives what a report needs."""
        expectation = self._ready(case)
        verdict, outcome = self.judge(case, expectation)
        checked = Checked(verdict, signature=self.target.generator.signature(case))
        if outcome.refusal:
            checked.refusal = "" if verdict else outcome.refusal.message
        elif verdict and not outcome.stopped:
            if outcome.hit_guard:
                outcome = self.run(case, Setup(expectation.initial, wide=True))
            checked.diff = byte_diff(expectation, outcome)
        return checked

    def map(self, case: Case) -> list[RegionMap]:
        """Runs any case, and says what became of each element."""
        expectation = self._ready(case)
        outcome = self.run(case, Setup(expectation.initial))
        if outcome.refusal or outcome.stopped:
            return []
        trial = Trial(case, expectation, outcome, self.target.oracle, self.run)
        return map_memory(trial.widened() if outcome.hit_guard else trial, outcome.events)

    def _ready(self, case: Case) -> Expectation:
        self.admit(case)
        return self.expect(case)
