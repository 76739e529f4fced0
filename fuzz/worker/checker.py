"""Joins the meaning, the backend, the judge and the blame of one target."""

import fcntl
import os
from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from stridefuzz.backends import watchdog
from stridefuzz.backends.base import Backend
from stridefuzz.backends.builds import Builds
from stridefuzz.backends.memory.arenas import use_fixed_addresses
from stridefuzz.backends.memory.host import forget_arenas
from stridefuzz.backends.watchdog import BUILD, BYTES, FILES_CLOSED, INDEX, OURS, RUN, RUNS
from stridefuzz.draw.neighbours import last_choices
from stridefuzz.oracles.blame.base import verdict_on
from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation, Incident, Outcome, Refusal, Repeat, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.probe import Probe
from stridefuzz.oracles.case.rows import Repeated, Rows
from stridefuzz.oracles.judge.diff import byte_diff
from stridefuzz.oracles.judge.memory_map import RegionMap, map_memory
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.meaning.images import Images
from stridefuzz.targets.reference import RunnerMeaning
from stridefuzz.targets.target import Target
from stridefuzz.worker import heap
from stridefuzz.worker.messages import Checked, Drawn

# A map takes some twenty times the memory of its case.
_MOST_MAPPED = 8 << 20


class Checker:
    def __init__(self, target: Target, fault: str | None, descriptors: Sequence[int] = ()) -> None:
        """`descriptors` are the files that the worker cannot do without."""
        self.target, self._fault, self._descriptors = target, fault, descriptors
        self.reference = target.meaning if isinstance(target.meaning, RunnerMeaning) else None
        self._index_address = watchdog.address_of(INDEX)

    @cached_property
    def backend(self) -> Backend:
        return self.target.backend(self._fault)

    @property
    def backends(self) -> list[Backend]:
        """With that of the reference, if it has one."""
        return [self.backend, self.reference.backend] if self.reference else [self.backend]

    @cached_property
    def _builds(self) -> Builds:
        return Builds(self.backend)

    def admit(self, case: Case) -> Drawn:
        """A stored case as it runs today. It has no choices unless the generator can draw it again."""
        if not isinstance(case.op, self.target.family):
            family, wanted = case.op.__struct_config__.tag, self.target.families
            raise BadInput(f"the case is of the {family} family, but the target runs the {wanted} family")
        generator, choices = self.target.generator, []
        if redrawn := generator.admit(case):
            case, choices = redrawn.case, redrawn.choices + last_choices(redrawn.case)
        earlier = tuple(replace(each, case=each.case and self.admit(each.case).case) for each in case.earlier)
        return Drawn(replace(case, earlier=earlier), choices, generator.signature(case))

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
        return self.target.meaning.expect(case)

    def run(self, case: Case, setup: Setup) -> Outcome:
        if setup.is_for_reference and self.reference:
            return self.reference.run(case, setup)
        if isinstance(built := self._built(case), Refusal | Incident):
            return Outcome.of(built)
        watchdog.status[RUNS] += 1
        watchdog.enter(RUN)
        outcome = self.backend.run(built, case, setup)
        self._leave_kernel()
        return outcome

    def repeat(self, repeat: Repeat, rows: Rows) -> Repeated[Outcome]:
        watchdog.enter(RUN)
        result = repeat(rows, self._index_address)
        self._leave_kernel()
        return result

    def can_trace(self, case: Case) -> bool:
        built = self._built(case)
        with watchdog.building():
            return not isinstance(built, Refusal | Incident) and self.backend.can_trace(built)

    def detach(self) -> None:
        """In a child of the worker: lets go of all through which the worker's parent hears of the worker."""
        watchdog.detach()
        # A kernel may compare the addresses of two buffers, and a search must not depend on the worker's earlier cases.
        use_fixed_addresses()
        forget_arenas()
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (1, 2, *self._descriptors):
            os.dup2(nowhere, descriptor)

    def traced(self, case: Case) -> Probe | None:
        """Only in such a child."""
        if isinstance(built := self._built(case), Refusal | Incident) or not self.backend.can_trace(built):
            return None
        return self.backend.traced(built, case, Images(case, 0).expectation.setup())

    def verdict(self, case: Case, expectation: Expectation, outcome: Outcome) -> Verdict | None:
        return verdict_on(Trial(case, expectation, outcome, self.target.meaning, self._rerun), self.target.blame)

    def judge(self, case: Case, expectation: Expectation) -> tuple[Verdict | None, Outcome]:
        """Runs a case once, less its earlier calls."""
        outcome = self.run(case, expectation.setup())
        return self.verdict(case, expectation, outcome), outcome

    def check(self, case: Case) -> Checked:
        """Runs any case, and gives what a report needs."""
        return self.explain(self.admit(case).case)

    def probe(self, case: Case) -> Checked:
        """Runs a case that is drawn or admitted."""
        return self._with_earlier_calls(case, self.expect(case))[0]

    def explain(self, case: Case) -> Checked:
        """The same, with the bytes that are wrong."""
        expectation = self.expect(case)
        checked, outcome = self._with_earlier_calls(case, expectation)
        if checked.verdict and not (outcome.stopped or outcome.refusal):
            wide = self.run(case, expectation.setup(wide=True)) if outcome.hit_guard else outcome
            checked.diff = byte_diff(expectation, wide)
        return checked

    def map(self, case: Case) -> list[RegionMap]:
        """Runs a case, and says what became of each element."""
        if case.nbytes > _MOST_MAPPED:
            return []
        expectation = self.expect(case)
        outcome = self.run(case, expectation.setup())
        if outcome.refusal or outcome.stopped:
            return []
        trial = Trial(case, expectation, outcome, self.target.meaning, self.run)
        return map_memory(trial.widened() if outcome.hit_guard else trial, outcome.events)

    def _built(self, case: Case) -> object:
        if (built := self._builds.of(case)) is Builds.MISSING:
            self.prepare([case])
            built = self._builds.of(case)
        return built

    def _with_earlier_calls(self, case: Case, expectation: Expectation) -> tuple[Checked, Outcome]:
        """Ends at a call that crashes or hangs, or where the case shows a bug that its first call did not."""
        first, calls = None, 0
        for other, times in (*((each.case, each.times) for each in case.earlier), (None, 1)):
            its_expectation = self.expect(other) if other else expectation
            for _ in range(times):
                watchdog.status[INDEX] = calls
                outcome = self.run(other or case, its_expectation.setup())
                if other is None or outcome.stopped:
                    verdict = self.verdict(other or case, its_expectation, outcome)
                    refusal = outcome.refusal.message if outcome.refusal and not verdict else ""
                    result = Checked(verdict, refusal=refusal, calls=calls, device=self.backend.device), outcome
                    first = first or result
                    if outcome.stopped or not _keys(first[0]).issuperset(_keys(result[0])):
                        return result
                calls += 1
        assert first
        return first

    def _rerun(self, case: Case, setup: Setup) -> Outcome:
        if case.nbytes > heap.HUGE:
            heap.return_huge_blocks()
        return self.run(case, setup)

    def _leave_kernel(self) -> None:
        try:
            for descriptor in self._descriptors:
                fcntl.fcntl(descriptor, fcntl.F_GETFD)
        except OSError:
            # There is no other way left to tell the parent.
            watchdog.status[FILES_CLOSED] = 1
            os._exit(1)
        watchdog.enter(OURS)


def _keys(checked: Checked) -> set[str]:
    return set(checked.verdict.keys if checked.verdict else ())
