"""Runs a campaign on one target: each lane keeps one worker busy with the next cases of the sequence."""

import contextlib
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from time import monotonic

from stridefuzz.backends import watchdog
from stridefuzz.campaign.cases import Cases, shard_of
from stridefuzz.campaign.site import Site
from stridefuzz.campaign.stalls import Stalls
from stridefuzz.campaign.tally import Tally
from stridefuzz.draw.stretches import guided
from stridefuzz.oracles.case.errors import StridefuzzError, Untested
from stridefuzz.oracles.case.model import Case
from stridefuzz.store.finding import Finding, OpenEntry
from stridefuzz.triage.open_entries import load_known_bugs
from stridefuzz.triage.schedule import Schedule
from stridefuzz.triage.triage import Triage
from stridefuzz.worker import messages
from stridefuzz.worker.client import IMPATIENCE, PATIENCE, Launch, OwnFault, Worker, verdict_on
from stridefuzz.worker.process import Death, Stopped
from stridefuzz.worker.slot import Lost, Slot

# How far past the deadline a worker may finish the case that it is on, and its trial draws.
_OVERTIME, _SAMPLING_OVERTIME = 0.25, 1.0
# Beyond this many, faults of our own are the rule and the target is given up.
_MOST_OWN_FAULTS = 20
# Compilers leak memory and files, so a worker is replaced once it has grown by this many bytes, or is this old.
_MOST_GROWTH, _LIFETIME = 256 << 20, 600.0
# A campaign of fewer seconds than this leaves its worker to the next kernel of the file.
_BRIEF = 1.0
# Once it is built, a kernel's cases run for at least this many seconds.
_LEAST_TURN = 0.03
# A worker is replaced after this many hangs in a row.
_STUCK = 3
# How many ranges of the cases that a worker has run are kept, to confirm a failure that depends on earlier calls.
_MOST_RANGES = 256


@dataclass(frozen=True)
class Bounds:
    seed: int
    jobs: int
    #: On the `monotonic` clock.
    deadline: float = inf
    #: With a number here, every one of those cases runs.
    cases: int = sys.maxsize
    shard: tuple[int, int] = (1, 1)
    #: Seconds past the deadline that it may take to get its first cases run.
    warm_up: float = 0.0
    #: Inputs from an earlier run. With None, none are kept from this one either.
    kept: list[Case] | None = None
    #: Seconds for trial draws, by which a report tells what never ran from what cannot be drawn.
    sampling: float = 0.0


class Campaign:
    def __init__(
        self,
        launch: Launch,
        bounds: Bounds,
        out: Path,
        announce: Callable[[Finding], None],
        tally: Tally | None = None,
        site: Site | None = None,
        entries: Sequence[OpenEntry] = (),
    ) -> None:
        """`tally` may hold what an earlier run has done. `entries` are the target's open ones."""
        self._launch, self._bounds, self._out, self._announce = launch, bounds, out, announce
        self.tally, self._site, self._entries = tally or Tally(launch.spec), site or Site(), entries
        self._own_faults = 0
        #: By the case after some faults of our own: how many have come in a row.
        self._faults_before: dict[int, int] = {}
        self._given_up = self._has_run = self._has_sampled = False
        self._is_brief = bounds.deadline - monotonic() < _BRIEF

    def run(self) -> Tally:
        """Ends at the bounds, or once the launch is interrupted. Errors go into the tally."""
        tally, first = self.tally, self._site.slot(self._launch)
        tally.start_clock()
        with self._noting_errors():
            if self._open(first):
                self._run_lanes(first)
        tally.stop_clock()
        is_sound = self._has_run and not (tally.failures or tally.errors or self._opened.exclusive)
        if self._is_brief and is_sound:
            self._site.keep(first)
        else:
            first.close()
        if not (tally.cases or tally.errors or (tally.todo and not tally.todo.free)):
            tally.note(Untested("no case ran in the time given; starting and building may need a longer --time"))
        return tally

    @contextlib.contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Stopped:
            pass
        except Exception as error:
            self._given_up = True
            self.tally.note(error if isinstance(error, StridefuzzError) else OwnFault(traceback.format_exc()))

    @property
    def _deadline(self) -> float:
        return self._bounds.deadline + (0 if self._has_run else self._bounds.warm_up)

    def _is_running(self) -> bool:
        return not (self._given_up or self._launch.interrupted.is_set() or monotonic() >= self._deadline)

    def _open(self, first: Slot) -> bool:
        while first.take(self._is_running, exclusive=False):
            with contextlib.suppress(Lost):
                self._opened = first.worker.opened
                if self._entries and first.take(self._is_running, exclusive=self._opened.exclusive):
                    load_known_bugs(self.tally, self._entries, first, self._deadline)
                return True
        return False

    def _run_lanes(self, first: Slot) -> None:
        opened, bounds, tally = self._opened, self._bounds, self.tally
        tally.description = opened.description
        tally.todo = tally.todo or Cases([shard_of(bounds.cases, bounds.shard, opened.cases_per_kernel)])
        self._todo, tally.todo.stop = tally.todo, bounds.cases
        # A second worker would not have started before a brief campaign is over.
        jobs = 1 if self._is_brief else min(bounds.jobs, max(-(-self._todo.free // opened.cases_per_batch), 1))
        jobs = min(jobs, self._site.boards()) if opened.exclusive else jobs
        schedule = Schedule(tally, max(bounds.deadline, monotonic()), jobs)
        if bounds.cases == sys.maxsize:
            schedule.favour_wrong_bytes()
        self._triage = Triage(tally, self._out, bounds.seed, schedule, self._announce)
        self._stalls = Stalls(tally, jobs, schedule)
        others = [threading.Thread(target=self._other_lane) for _ in range(jobs - 1)]
        for lane in others:
            lane.start()
        self._lane(first)
        for lane in others:
            lane.join()
        self._triage.close()

    def _other_lane(self) -> None:
        with contextlib.closing(self._site.slot(self._launch)) as slot:
            self._lane(slot)

    def _lane(self, slot: Slot) -> None:
        def is_wanted() -> bool:
            with self.tally.lock:
                return self._is_running() and (self._todo.free > 0 or self._triage.has_work)

        with self._noting_errors():
            while slot.take(is_wanted, exclusive=self._opened.exclusive):
                pending: list[range] = []
                try:
                    self._work(slot, pending)
                    break
                except Lost:
                    pass
                finally:
                    with self.tally.lock:
                        self._todo.give_back(pending)

    def _work(self, slot: Slot, pending: list[range]) -> None:
        """`pending` has the cases that this lane holds, the next ones last."""
        batches, born, least_resident, history = 1, monotonic(), inf, deque[tuple[int, int]](maxlen=_MOST_RANGES)
        while not self._given_up:
            if self._triage.examine_next(slot):
                continue
            self._sample(slot.worker)
            started = monotonic()
            if not self._is_running():
                return
            with self.tally.lock:
                if not pending:
                    pending += filter(None, [self._todo.claim(batches, self._opened.cases_per_batch)])
            if not pending:
                return
            # After a timeout that did not recur, each new worker might be ended on its slow first call in turn.
            patience = PATIENCE if self.tally.did_not_recur else IMPATIENCE if self._triage.expects_hangs else 1
            progress, left = self._fuzz(slot.worker, pending[-1], patience)
            for failure in progress.samples:
                failure.history, failure.was_patient = [*history, (pending[-1].start, failure.index)], patience > 1
            history.append((pending[-1].start, progress.stop))
            with self.tally.lock:
                self.tally.add(progress)
                self._triage.notice(progress)
                self._todo.finish(pending.pop(), left)
                pending += reversed([part for part in left if part])
            self._has_run |= bool(progress.cells)
            self._stalls.record(progress.stalls)
            # Claim as much as keeps the worker busy for a slice, and no more.
            batches = batches * 2 if monotonic() - started < self._site.slice / 2 and not pending else batches
            least_resident = min(least_resident, progress.resident or inf)
            is_due = not pending and (progress.resident - least_resident > _MOST_GROWTH or started - born > _LIFETIME)
            # A kernel that has deadlocked may stay so for as long as its process lives.
            is_stuck = len(progress.stalls) >= _STUCK and len(progress.stalls) == sum(n for _, n in progress.cells)
            if is_stuck or is_due:
                slot.worker.close()
                born, least_resident = monotonic(), inf
            has_died = progress.stalls and not progress.resident
            if is_stuck or is_due or has_died:
                history.clear()

    def _sample(self, worker: Worker) -> None:
        """Once, and after the first cases, so that no finding waits for it."""
        with self.tally.lock:
            if self._has_sampled or not (self._has_run and self._bounds.sampling > 0):
                return
            self._has_sampled = True
        with contextlib.suppress(Death, Stopped):
            deadline = max(self._deadline, monotonic()) + _SAMPLING_OVERTIME
            self.tally.add_drawable(worker.ask(messages.Sample(self._bounds.sampling), deadline=deadline).drawable)

    def _fuzz(self, worker: Worker, cases: range, patience: float) -> tuple[messages.Progress, list[range]]:
        """Runs some of `cases`, and returns with what came of them those that are still to run."""
        bounds, started, deadline = self._bounds, monotonic(), self._deadline
        thinning = self._stalls.thinning() if bounds.cases == sys.maxsize else messages.Thinning()
        seconds, extents = min(max(bounds.deadline - started, _LEAST_TURN), self._site.slice), self.tally.groups.extents
        request = messages.Fuzz(
            bounds.seed, cases.start, cases.stop, seconds, deadline, thinning, extents, self._guidance(cases)
        )
        try:
            try:
                progress = worker.ask(request, patience=patience, deadline=deadline + _OVERTIME)
            except Death as death:
                return self._after_death(worker, cases, death, monotonic() - started)
        except Stopped:
            return messages.Progress(cases.start), [cases]
        except OwnFault as fault:
            # The worker takes the failures of this request for reported.
            worker.close()
            self.tally.note(fault)
            self._own_faults += 1
            self._given_up |= self._own_faults >= _MOST_OWN_FAULTS
            return messages.Progress(cases.start), _around(cases, fault.index, self._past_fault(fault.index))
        return progress, [range(progress.stop, cases.stop)]

    def _past_fault(self, index: int) -> int:
        """Where to go on. A fault in a build comes again with each case of its kernel, or of its batch."""
        in_a_row = self._faults_before.pop(index, 0)
        step = (1, self._opened.cases_per_kernel, self._opened.cases_per_batch)[min(in_a_row, 2)]
        stop = (index // step + 1) * step
        self._faults_before[stop] = in_a_row + 1
        return stop

    def _guidance(self, cases: range) -> messages.Guidance:
        """A search takes a build of its own, for which a brief campaign has no time."""
        is_on = self._bounds.cases < sys.maxsize or not self._is_brief
        return messages.Guidance(is_on, self._bounds.kept if guided(cases, self._opened.cases_per_batch) else None)

    def _after_death(
        self, worker: Worker, cases: range, death: Death, seconds: float
    ) -> tuple[messages.Progress, list[range]]:
        verdict, index, stop = verdict_on(death), death.index, death.index + 1
        if death.phase == watchdog.BUILD:
            per_kernel, stop = self._opened.cases_per_kernel, death.stop
            first, last = index // per_kernel, (stop - 1) // per_kernel
            if first < last:
                middle = (first + last + 1) // 2 * per_kernel
                before, after = _around(cases, index, stop)
                return messages.Progress(cases.start), [before, range(index, middle), range(middle, stop), after]
        request = messages.Redraw(
            self._bounds.seed, index, verdict, seconds, self.tally.groups.extents, self._guidance(cases)
        )
        return worker.ask(request), _around(cases, index, stop)


def _around(cases: range, start: int, stop: int) -> list[range]:
    """`cases` without those from `start` to `stop`, and without at least one."""
    start = min(max(start, cases.start), cases.stop - 1)
    return [range(cases.start, start), range(max(stop, start + 1), cases.stop)]
