"""Confirms, shrinks and documents one finding. Past its deadline, each raises `Stopped`."""

import contextlib
from math import inf
from time import monotonic

from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.model import Case
from stridefuzz.store.finding import TIME_RAN_OUT, Finding
from stridefuzz.worker import messages
from stridefuzz.worker.client import PATIENCE, OwnFault, Worker
from stridefuzz.worker.process import Death, Stopped

#: The share of the time limit that a case gets once hangs are expected.
IMPATIENCE = 0.1
# A failure is run again this often, but after the least only for as long as it is cheap.
_LEAST_RUNS, _MOST_RUNS, _CHEAP_SECONDS = 2, 10, 0.3
# One that has once not recurred gets more, to measure its rate.
_FLAKY_RUNS, _FLAKY_SECONDS = 30, 3.0
_LEAVE_NO_MEMORY = (Kind.CRASH, Kind.HANG, Kind.REFUSED, Kind.ACCEPTED)


def confirm(finding: Finding, worker: Worker, deadline: float = inf) -> set[str]:
    """Runs the case in a fresh process, since a wild write may have damaged the one that saw it fail.

    Returns the keys with which it failed there.
    """
    worker.close()
    failures, runs, started = [], 0, inf
    while True:
        begun = monotonic()
        try:
            checked = worker.check(finding.drawn.case, deadline=deadline)
        except Stopped:
            if not runs:
                raise
            break
        # The first run has paid for the worker and the build.
        runs, started = runs + 1, min(started, monotonic())
        failures += [(checked.verdict, checked.diff)] if checked.verdict else []
        most, seconds = (_MOST_RUNS, _CHEAP_SECONDS) if len(failures) == runs else (_FLAKY_RUNS, _FLAKY_SECONDS)
        is_hang = bool(checked.verdict and checked.verdict.kind == Kind.HANG)
        has_waited_out = is_hang and monotonic() - begun > PATIENCE * (worker.launch.timeout or worker.opened.timeout)
        if has_waited_out or runs >= most or (runs >= _LEAST_RUNS and monotonic() - started > seconds):
            break
    finding.runs, finding.recurrences = runs, len(failures)
    if failures:
        same = (failure for failure in failures if failure[0].key == finding.verdict.key)
        finding.verdict, finding.diff = next(same, failures[0])
    return {verdict.key for verdict, _ in failures}


def document(finding: Finding, worker: Worker, deadline: float = inf) -> None:
    """Adds the standalone reproducer and the map of memory."""
    case = finding.drawn.case
    try:
        finding.documents = worker.ask(messages.Document(case), deadline=deadline)
    except Death as death:
        remark = f"there is no standalone reproducer, since writing it ended the worker:\n{death.output}"
        finding.documents = messages.Documented(remarks=[remark])
    if finding.verdict.kind not in _LEAVE_NO_MEMORY:
        with contextlib.suppress(Death, Stopped):
            finding.memory = worker.ask(messages.Map(case), deadline=deadline).regions


def shrink(finding: Finding, driver: Worker, runner: Worker, until: float, deadline: float = inf) -> None:
    """Replaces the finding's case by a smaller one with the same key. `runner` takes the crashes.

    The search ends at `until`, and its result must be confirmed by `deadline`.
    """
    key = finding.verdict.key
    patience = IMPATIENCE if any(symptom.kind == Kind.HANG for symptom in finding.verdict.symptoms) else 1
    # Enough that a candidate which fails as often as the finding is seldom taken for a pass.
    tries = min(3 * finding.runs // max(finding.recurrences, 1), _FLAKY_RUNS) if finding.is_flaky else 1
    start = finding.smallest or finding.drawn

    def same_bug(case: Case) -> messages.Checked:
        if case == start.case:
            return messages.Checked(finding.verdict)
        for _ in range(tries):
            with contextlib.suppress(BadInput, OwnFault):
                verdict = runner.check(case, patience=patience, deadline=until).verdict
                if verdict and verdict.key == key:
                    return messages.Checked(verdict)
        return messages.Checked(None)

    unshrunk = ""
    try:
        reply = driver.ask(messages.Shrink(start.case, start.choices), deadline=deadline)
        while isinstance(reply, messages.Check):
            finding.smallest = reply.smallest or finding.smallest
            answer: messages.Message = messages.Done()
            with contextlib.suppress(Stopped):
                answer = same_bug(reply.case) if monotonic() < until else answer
            unshrunk = TIME_RAN_OUT if isinstance(answer, messages.Done) else ""
            reply = driver.ask(answer, deadline=deadline)
    except (Untested, Death) as error:
        driver.close()
        finding.unshrunk = str(error) if isinstance(error, Untested) else "the shrinking worker died"
        return
    if reply.case != finding.drawn.case:
        smaller = Finding(finding.spec, finding.original, reply, finding.verdict)
        confirm(smaller, runner, deadline)
        if smaller.recurrences and smaller.verdict.key == key:
            document(smaller, runner, deadline)
            for part in ("drawn", "verdict", "diff", "documents", "memory", "runs", "recurrences"):
                setattr(finding, part, getattr(smaller, part))
        else:
            unshrunk = "the smaller case did not fail in the same way in a fresh worker"
    finding.unshrunk, finding.smallest = unshrunk, None
