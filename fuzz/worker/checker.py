"""Joins the oracle, the backend and the judge of one target."""

import ctypes
from collections.abc import Sequence
from functools import cached_property

from stridefuzz.backends.base import Backend
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.diff import byte_diff
from stridefuzz.oracles.judge.judge import judge
from stridefuzz.oracles.judge.memory_map import RegionMap, map_memory
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.judge.verdict import Verdict
from stridefuzz.targets.target import Target
from stridefuzz.worker.messages import Checked
from stridefuzz.worker.status import BEAT, BUILD, BYTES, INDEX, OURS, PHASE, RUN


class Checker:
    def __init__(self, target: Target, fault: str | None, status: memoryview) -> None:
        self.target, self._fault, self.status = target, fault, status
        #: What the backend is ready to run. Every `prepare` replaces the list.
        self.prepared: Sequence[Case] = []
        self._index_address = ctypes.addressof(ctypes.c_char.from_buffer(status[INDEX:]))

    @cached_property
    def backend(self) -> Backend:
        return self.target.backend(self._fault)

    def admit(self, case: Case) -> None:
        if not isinstance(case.op, self.target.family):
            family, wanted = case.op.__struct_config__.tag, self.target.families
            raise BadInput(f"the case is of the {family} family, but the target runs the {wanted} family")
        self.target.generator.admit(case)

    def prepare(self, cases: Sequence[Case]) -> None:
        backend, status = self.backend, self.status
        self.prepared = []
        status[BEAT] += 1
        status[PHASE] = BUILD
        try:
            if cases:
                backend.prepare(cases)
        finally:
            status[PHASE] = OURS
        self.prepared = cases

    def expect(self, case: Case) -> Expectation:
        self.status[BYTES] = case.nbytes
        return self.target.oracle.expect(case)

    def run(self, case: Case, setup: Setup) -> Outcome | Refusal:
        status = self.status
        status[BEAT] += 1
        status[PHASE] = RUN
        outcome = self.backend.run(case, setup)
        status[PHASE] = OURS
        return outcome

    def repeat(self, cases: Sequence[Case], setup: Setup, passed: Outcome) -> int:
        """How many of the next `cases`, at other placements, leave just what the run that `passed` did."""
        status = self.status
        status[PHASE] = RUN
        same = self.backend.repeat(cases, setup, passed, self._index_address)
        status[PHASE] = OURS
        return same

    def judge(self, case: Case, expectation: Expectation) -> tuple[Verdict | None, Outcome | Refusal]:
        """Runs a prepared case."""
        outcome = self.run(case, Setup(expectation.initial))
        return judge(case, expectation, outcome, self.target.oracle, self.run), outcome

    def check(self, case: Case) -> Checked:
        """Runs any case, and gives what a report needs."""
        expectation = self._ready(case)
        verdict, outcome = self.judge(case, expectation)
        checked = Checked(verdict, signature=self.target.generator.signature(case))
        if isinstance(outcome, Refusal):
            checked.refusal = "" if verdict else outcome.message
        elif verdict and not outcome.stopped:
            if outcome.hit_guard:
                outcome = self.run(case, Setup(expectation.initial, wide=True))
            checked.diff = byte_diff(expectation, outcome) if isinstance(outcome, Outcome) else ""
        return checked

    def map(self, case: Case) -> list[RegionMap]:
        """Runs any case, and says what became of each element."""
        expectation = self._ready(case)
        outcome = self.run(case, Setup(expectation.initial))
        if isinstance(outcome, Refusal) or outcome.stopped:
            return []
        trial = Trial(case, expectation, outcome, self.target.oracle, self.run)
        return map_memory(trial.widened() if outcome.hit_guard else trial, outcome.events)

    def _ready(self, case: Case) -> Expectation:
        self.admit(case)
        expectation = self.expect(case)
        if case not in self.prepared:
            self.prepare([case])
        return expectation
