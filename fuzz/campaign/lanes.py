"""Runs a campaign on one target: each lane keeps one worker busy with the next cases of the sequence."""

import contextlib
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf
from pathlib import Path
from time import monotonic

from stridefuzz.backends import watchdog
from stridefuzz.campaign.cases import Cases, shard_of
from stridefuzz.campaign.site import Lost, Seat, Site
from stridefuzz.campaign.stalls import Stalls
from stridefuzz.campaign.tally import Tally
from stridefuzz.oracles.case.errors import StridefuzzError, Untested
from stridefuzz.store.finding import Finding
from stridefuzz.triage.examine import IMPATIENCE
from stridefuzz.triage.triage import Triage
from stridefuzz.worker import messages
from stridefuzz.worker.client import PATIENCE, Launch, OwnFault, Worker, verdict_on
from stridefuzz.worker.process import Death, Stopped

# How far past the deadline a worker may finish the case that it is on.
_OVERTIME = 0.25
# Beyond this many, faults of our own are the rule and the target is given up.
_MOST_OWN_FAULTS = 20
# Compilers leak memory and files, so a worker is replaced once it has grown by this many bytes, or is this old.
_MOST_GROWTH, _LIFETIME = 256 << 20, 600.0


@dataclass(frozen=True)
class Bounds:
    seed: int
    jobs: int
    #: On the `monotonic` clock.
    deadline: float = inf
    #: With a number here, every one of those cases runs.
    cases: int = sys.maxsize
    shard: tuple[int, int] = (1, 1)


class Campaign:
    def __init__(
        self,
        launch: Launch,
        bounds: Bounds,
        out: Path,
        announce: Callable[[Finding], None],
        tally: Tally | None = None,
        site: Site | None = None,
    ) -> None:
        """`tally` may hold known bugs, and what an earlier run has done."""
        self._launch, self._bounds, self._out, self._announce = launch, bounds, out, announce
        self.tally, self._site = tally or Tally(launch.spec), site or Site()
        self._own_faults = 0
        self._given_up = False

    def run(self) -> Tally:
        """Ends at the bounds, or once the launch is interrupted. Errors go into the tally."""
        tally, first = self.tally, self._site.seat(self._launch)
        tally.start_clock()
        with self._noting_errors(), contextlib.closing(first):
            if self._open(first):
                self._run_lanes(first)
        tally.stop_clock()
        is_idle_shard = tally.todo is not None and not tally.todo.free and self._bounds.shard != (1, 1)
        if not (tally.cases or tally.errors or is_idle_shard):
            tally.note(Untested("no case ran in the time given; starting and building may need a longer --time"))
        if tally.cases and tally.refusals.total() == tally.cases:
            tally.note(Untested(f"every case was refused, most often with: {tally.refusals.most_common(1)[0][0]}"))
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

    def _is_running(self) -> bool:
        return not (self._given_up or self._launch.interrupted.is_set() or monotonic() >= self._bounds.deadline)

    def _open(self, first: Seat) -> bool:
        while first.take(self._is_running, exclusive=False):
            with contextlib.suppress(Lost):
                self._opened = first.worker.opened
                return True
        return False

    def _run_lanes(self, first: Seat) -> None:
        opened, bounds, tally = self._opened, self._bounds, self.tally
        tally.description = opened.description
        tally.todo = tally.todo or Cases([shard_of(bounds.cases, bounds.shard, opened.cases_per_kernel)])
        self._todo, tally.todo.stop = tally.todo, bounds.cases
        jobs = min(bounds.jobs, max(-(-self._todo.free // opened.cases_per_batch), 1))
        jobs = min(jobs, self._site.boards()) if opened.exclusive else jobs
        self._triage = Triage(tally, self._out, bounds.deadline, jobs, self._announce)
        if bounds.cases == sys.maxsize:
            self._triage.favour_wrong_bytes()
        self._stalls = Stalls(tally, jobs)
        others = [threading.Thread(target=self._lane, args=[self._site.seat(self._launch)]) for _ in range(jobs - 1)]
        for lane in others:
            lane.start()
        self._lane(first)
        for lane in others:
            lane.join()
        self._triage.close(is_interrupted=self._launch.interrupted.is_set())

    def _lane(self, seat: Seat) -> None:
        def is_wanted() -> bool:
            with self.tally.lock:
                return self._is_running() and (self._todo.free > 0 or self._triage.has_work)

        with self._noting_errors(), contextlib.closing(seat):
            while seat.take(is_wanted, exclusive=self._opened.exclusive):
                pending: list[range] = []
                try:
                    self._work(seat, pending)
                    break
                except Lost:
                    pass
                finally:
                    with self.tally.lock:
                        self._todo.give_back(pending)

    def _work(self, seat: Seat, pending: list[range]) -> None:
        """`pending` has the cases that this lane holds, the next ones last."""
        batches, born, least_resident = 1, monotonic(), inf
        while not self._given_up:
            if self._triage.examine_next(seat):
                continue
            started = monotonic()
            if not self._is_running():
                return
            with self.tally.lock:
                if not pending:
                    pending += filter(None, [self._todo.claim(batches, self._opened.cases_per_batch)])
            if not pending:
                return
            progress, left = self._fuzz(seat.worker, pending[-1])
            with self.tally.lock:
                self._triage.record(progress)
                self._todo.finish(pending.pop(), left)
                pending += reversed([part for part in left if part])
            self._stalls.record(progress.stalls)
            # Claim as much as keeps the worker busy for a slice, and no more.
            batches = batches * 2 if monotonic() - started < self._site.slice / 2 and not pending else batches
            least_resident = min(least_resident, progress.resident or inf)
            if not pending and (progress.resident - least_resident > _MOST_GROWTH or started - born > _LIFETIME):
                seat.worker.close()
                born, least_resident = monotonic(), inf

    def _fuzz(self, worker: Worker, cases: range) -> tuple[messages.Progress, list[range]]:
        """Runs some of `cases`, and returns with what came of them those that are still to run."""
        bounds, started = self._bounds, monotonic()
        thinning = self._stalls.thinning() if bounds.cases == sys.maxsize else messages.Thinning()
        request = messages.Fuzz(bounds.seed, cases.start, cases.stop, self._site.slice, bounds.deadline, thinning)
        # After a timeout that did not recur, each new worker might be ended on its slow first call in turn.
        patience = IMPATIENCE if self._triage.expects_hangs else PATIENCE if self.tally.hiccups else 1
        try:
            try:
                progress = worker.ask(request, patience=patience, deadline=bounds.deadline + _OVERTIME)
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
            return messages.Progress(cases.start), _around(cases, fault.index, fault.index + 1)
        return progress, [range(progress.stop, cases.stop)]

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
        return worker.ask(messages.Redraw(self._bounds.seed, index, verdict, seconds)), _around(cases, index, stop)


def _around(cases: range, start: int, stop: int) -> list[range]:
    """`cases` without those from `start` to `stop`, and without at least one."""
    start = min(max(start, cases.start), cases.stop - 1)
    return [range(cases.start, start), range(max(stop, start + 1), cases.stop)]
