"""Confirms and shrinks one finding. Past its deadline, each raises `Stopped`."""

import contextlib
from math import inf
from time import monotonic

from msgspec.structs import replace

from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.model import Case, Earlier
from stridefuzz.store.finding import TIME_RAN_OUT, Finding
from stridefuzz.triage.documents import document
from stridefuzz.worker import messages
from stridefuzz.worker.client import IMPATIENCE, PATIENCE, OwnFault, Worker
from stridefuzz.worker.messages import Check, Checked, Drawn
from stridefuzz.worker.process import Death, Stopped

# A failure is run again this often, but after the least only for as long as it is cheap.
_LEAST_RUNS, _MOST_RUNS, _CHEAP_SECONDS = 2, 10, 0.3
# One that has once not recurred gets more, to measure its rate.
_FLAKY_RUNS, _FLAKY_SECONDS = 30, 3.0
# Where each candidate needs a process of its own.
_LONGEST_SHRINK_WITH_STATE = 10.0


def confirm(finding: Finding, worker: Worker, deadline: float = inf) -> list[Checked]:
    """Runs the case in a fresh process, since a wild write may have damaged the one that saw it fail.

    Returns the runs that failed without showing its bug.
    """
    worker.close()
    case, others, recurrences, runs, started = finding.drawn.case, [], 0, 0, inf
    while True:
        begun = monotonic()
        try:
            checked = worker.check(Check(case), deadline=deadline)
        except Stopped:
            if not runs:
                raise
            break
        # The first run has paid for the worker and the build.
        runs, started = runs + 1, min(started, monotonic())
        if verdict := finding.shown_in(case, checked.verdict):
            if not recurrences:
                finding.verdict, finding.diff, finding.device = verdict, checked.diff, checked.device
                finding.drawn = _with_calls(finding.drawn, checked.calls)
            recurrences += 1
        elif checked.verdict:
            others.append(checked)
        most, seconds = (_MOST_RUNS, _CHEAP_SECONDS) if recurrences == runs else (_FLAKY_RUNS, _FLAKY_SECONDS)
        is_hang = bool(checked.verdict and checked.verdict.kind == Kind.HANG)
        has_waited_out = is_hang and monotonic() - begun > PATIENCE * (worker.launch.timeout or worker.opened.timeout)
        if has_waited_out or runs >= most or (runs >= _LEAST_RUNS and monotonic() - started > seconds):
            break
    finding.runs, finding.recurrences = runs, recurrences
    return others


def shrink(finding: Finding, driver: Worker, runner: Worker, until: float, deadline: float = inf) -> None:
    """Replaces the finding's case by a smaller one that shows its bug. `runner` takes the crashes.

    The search ends at `until`, and its result must be confirmed by `deadline`.
    """
    patience = IMPATIENCE if any(symptom.kind == Kind.HANG for symptom in finding.verdict.symptoms) else 1
    # Enough that a candidate which fails as often as the finding is seldom taken for a pass.
    tries = min(3 * finding.runs // max(finding.recurrences, 1), _FLAKY_RUNS) if finding.is_flaky else 1
    start, earlier = finding.smallest or finding.drawn, finding.drawn.case.earlier
    if earlier:
        until, tries = min(until, monotonic() + _LONGEST_SHRINK_WITH_STATE), 1
    start = _with_earlier(start, ())

    def same_bug(candidate: Case) -> Checked:
        if candidate == start.case:
            return Checked(finding.verdict)
        case = replace(candidate, earlier=earlier)
        for _ in range(tries):
            with contextlib.suppress(BadInput, OwnFault):
                checked = runner.check(Check(case, wants_diff=False), patience=patience, deadline=until)
                if verdict := finding.shown_in(case, checked.verdict):
                    return Checked(verdict)
        return Checked(None)

    unshrunk = ""
    try:
        reply = driver.ask(messages.Shrink(start.case, start.choices), deadline=deadline)
        while isinstance(reply, messages.Candidate):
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
    if (smallest := _with_earlier(reply, earlier)).case != finding.drawn.case:
        smaller = Finding(finding.spec, finding.original, smallest, finding.verdict, outside=finding.outside)
        confirm(smaller, runner, deadline)
        if smaller.recurrences:
            document(smaller, runner, deadline)
            for part in ("drawn", "verdict", "diff", "documents", "memory", "runs", "recurrences"):
                setattr(finding, part, getattr(smaller, part))
        else:
            unshrunk = "the smaller case did not fail in the same way in a fresh worker"
    finding.unshrunk, finding.smallest = unshrunk, None


def allow_for_chance(finding: Finding) -> None:
    """Has a flaky case run often enough that a replay of it does not pass by luck."""
    if 0 < finding.recurrences < finding.runs and not finding.drawn.case.earlier:
        finding.drawn = _with_earlier(finding.drawn, (Earlier(20 * finding.runs // finding.recurrences),))


def _with_earlier(drawn: Drawn, earlier: tuple[Earlier, ...]) -> Drawn:
    return replace(drawn, case=replace(drawn.case, earlier=earlier))


def _with_calls(drawn: Drawn, calls: int) -> Drawn:
    """A case that is only repeated needs no more calls than it took."""
    if calls and [each.case for each in drawn.case.earlier] == [None]:
        return _with_earlier(drawn, (Earlier(calls),))
    return drawn
