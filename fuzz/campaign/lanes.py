"""Runs a campaign on one target: each lane keeps one worker busy with the next cases of the sequence."""

import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from pathlib import Path
from time import monotonic

from stridefuzz.campaign.examine import IMPATIENCE
from stridefuzz.campaign.tally import Tally
from stridefuzz.campaign.triage import Triage
from stridefuzz.finding import Finding
from stridefuzz.oracles.case.errors import StridefuzzError, Untested
from stridefuzz.oracles.verdict import without_numbers
from stridefuzz.worker import messages, status
from stridefuzz.worker.client import Launch, OwnFault, Worker, verdict_on
from stridefuzz.worker.process import Death, Stopped

# A worker reports this often, which bounds the work that its death wastes.
_SLICE = 0.25
# How far past the deadline a worker may finish the case that it is on.
_OVERTIME = 0.25
# Beyond this many, faults of our own are the rule and the target is given up.
_MOST_OWN_FAULTS = 20


@dataclass(frozen=True)
class Bounds:
    seed: int
    jobs: int
    #: On the `monotonic` clock.
    deadline: float = inf
    cases: int = sys.maxsize


class Campaign:
    def __init__(self, launch: Launch, bounds: Bounds, out: Path, announce: Callable[[Finding], None]) -> None:
        self._launch, self._bounds, self._out, self._announce = launch, bounds, out, announce
        self.tally = Tally(launch.spec)
        self._lock = threading.Lock()
        self._next = 0
        self._own_faults = 0
        self._given_up = False

    def run(self) -> Tally:
        """Ends at the bounds, or once the launch is interrupted. Errors go into the tally."""
        started, tally = monotonic(), self.tally
        try:
            with Worker(self._launch) as first:
                tally.description = first.opened.description
                self._run_lanes(first)
        except StridefuzzError as error:
            tally.errors.append(error)
        except Stopped:
            pass
        if not (tally.cases or tally.errors):
            tally.errors.append(Untested("no case ran in the time given"))
        tally.seconds = monotonic() - started
        return tally

    def _run_lanes(self, first: Worker) -> None:
        opened, bounds = first.opened, self._bounds
        jobs = 1 if opened.exclusive else min(bounds.jobs, -(-bounds.cases // opened.cases_per_batch))
        shrink_seconds = (bounds.deadline - monotonic()) * jobs / 2
        self._triage = Triage(self.tally, self._out, bounds.deadline, shrink_seconds, self._announce)
        others = [threading.Thread(target=self._lane, args=[Worker(self._launch)]) for _ in range(jobs - 1)]
        for lane in others:
            lane.start()
        self._lane(first)
        for lane in others:
            lane.join()
        self._triage.close()

    def _lane(self, worker: Worker) -> None:
        pending: list[range] = []
        batches = 1
        with worker:
            try:
                while not self._given_up:
                    if self._triage.examine_next(worker):
                        continue
                    started = monotonic()
                    if started >= self._bounds.deadline:
                        return
                    cases = pending.pop() if pending else self._claim(batches * worker.opened.cases_per_batch)
                    if not cases:
                        return
                    left = self._fuzz(worker, cases)
                    pending += reversed([part for part in left if part])
                    # Claim as much as keeps the worker busy for a slice, and no more.
                    batches = batches * 2 if monotonic() - started < _SLICE / 2 and not pending else batches
            except Stopped:
                pass
            except Exception as error:
                self._given_up = True
                self._note(error if isinstance(error, StridefuzzError) else OwnFault(traceback.format_exc()))

    def _claim(self, count: int) -> range:
        with self._lock:
            start, self._next = self._next, min(self._next + count, self._bounds.cases)
            return range(start, self._next)

    def _fuzz(self, worker: Worker, cases: range) -> list[range]:
        """Runs some of `cases`, and returns those that are still to run."""
        bounds = self._bounds
        request = messages.Fuzz(bounds.seed, cases.start, cases.stop, _SLICE, bounds.deadline)
        patience = IMPATIENCE if self._triage.expects_hangs else 1
        try:
            try:
                progress = worker.ask(request, patience=patience, deadline=bounds.deadline + _OVERTIME)
            except Death as death:
                return self._after_death(worker, cases, death)
        except Stopped:
            if self._launch.interrupted.is_set():
                raise
            return []
        except OwnFault as fault:
            self._note(fault)
            self._own_faults += 1
            self._given_up |= self._own_faults >= _MOST_OWN_FAULTS
            return _around(cases, fault.index, fault.index + 1)
        self._record(progress, progress.stop - cases.start)
        return [range(progress.stop, cases.stop)]

    def _after_death(self, worker: Worker, cases: range, death: Death) -> list[range]:
        verdict, index, stop = verdict_on(death), death.index, death.index + 1
        if death.phase == status.BUILD:
            per_kernel, stop = worker.opened.cases_per_kernel, death.stop
            first, last = index // per_kernel, (stop - 1) // per_kernel
            if first < last:
                middle = (first + last + 1) // 2 * per_kernel
                before, after = _around(cases, index, stop)
                return [before, range(index, middle), range(middle, stop), after]
        drawn = worker.ask(messages.Redraw(self._bounds.seed, index))
        sample = messages.Failure(index, drawn, verdict)
        self._record(messages.Progress(stop, failures=[(verdict.key, drawn.signature, 1)], samples=[sample]), 1)
        return _around(cases, index, stop)

    def _record(self, progress: messages.Progress, cases: int) -> None:
        with self._lock:
            self.tally.cases += cases
            self.tally.refusals.update(progress.refusals)
            for cell, count in progress.cells:
                self.tally.cells[cell] += count
        self._triage.record(progress)

    def _note(self, error: StridefuzzError) -> None:
        """Each error is told once, however many lanes and cases meet it."""
        with self._lock:
            if all(_gist(error) != _gist(seen) for seen in self.tally.errors):
                self.tally.errors.append(error)


def _gist(error: StridefuzzError) -> object:
    return without_numbers(str(error).rpartition("\n")[2]) if isinstance(error, OwnFault) else type(error)


def _around(cases: range, start: int, stop: int) -> list[range]:
    """`cases` without those from `start` to `stop`, and without at least one."""
    start = min(max(start, cases.start), cases.stop - 1)
    return [range(cases.start, start), range(max(stop, start + 1), cases.stop)]
