"""Confirms, shrinks and documents one finding."""

import contextlib
from time import monotonic

from stridefuzz.finding import Finding
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.model import Case
from stridefuzz.worker import messages
from stridefuzz.worker.client import OwnFault, Worker
from stridefuzz.worker.process import Death, Stopped

#: The share of the time limit that a case gets once hangs are expected.
IMPATIENCE = 0.1
# A failure is run again this often, but after the least only for as long as it is cheap.
_LEAST_RUNS, _MOST_RUNS, _CHEAP_SECONDS = 2, 10, 0.3
# One that has once not recurred gets more, to measure its rate.
_FLAKY_RUNS, _FLAKY_SECONDS = 30, 3.0


def confirm(finding: Finding, worker: Worker) -> None:
    """Runs the case in a fresh process, since a wild write may have damaged the one that saw it fail."""
    worker.close()
    failures, runs, started = [], 0, monotonic()
    while True:
        checked = worker.check(finding.drawn.case)
        runs += 1
        failures += [(checked.verdict, checked.diff)] if checked.verdict else []
        most, seconds = (_MOST_RUNS, _CHEAP_SECONDS) if len(failures) == runs else (_FLAKY_RUNS, _FLAKY_SECONDS)
        # Each run of a hang takes the whole of the long limit.
        least = 1 if checked.verdict and checked.verdict.kind == Kind.HANG else _LEAST_RUNS
        if runs >= most or (runs >= least and monotonic() - started > seconds):
            break
    finding.runs, finding.recurrences = runs, len(failures)
    if failures:
        same = (failure for failure in failures if failure[0].key == finding.verdict.key)
        finding.verdict, finding.diff = next(same, failures[0])


def document(finding: Finding, worker: Worker) -> None:
    try:
        finding.documents = worker.ask(messages.Document(finding.drawn.case))
    except Death as death:
        remark = f"there is no standalone reproducer, since writing it ended the worker:\n{death.output}"
        finding.documents = messages.Documented(remarks=[remark])


def shrink(finding: Finding, driver: Worker, runner: Worker, deadline: float) -> None:
    """Replaces the finding's case by a smaller one with the same key. `runner` takes the crashes."""
    key = finding.verdict.key
    patience = IMPATIENCE if finding.verdict.kind == Kind.HANG else 1
    tries = 3 if finding.is_flaky else 1

    def same_bug(case: Case) -> messages.Checked:
        for _ in range(tries):
            with contextlib.suppress(BadInput, OwnFault):
                verdict = runner.check(case, patience=patience, deadline=deadline).verdict
                if verdict and verdict.key == key:
                    return messages.Checked(verdict)
        return messages.Checked(None)

    unshrunk = ""
    try:
        reply = driver.ask(messages.Shrink(finding.drawn.case, finding.drawn.choices))
        while isinstance(reply, messages.Check):
            answer: messages.Message = messages.Done()
            with contextlib.suppress(Stopped):
                answer = same_bug(reply.case) if monotonic() < deadline else answer
            unshrunk = "time ran out" if isinstance(answer, messages.Done) else ""
            reply = driver.ask(answer)
    except (Untested, Death) as error:
        driver.close()
        finding.unshrunk = str(error) if isinstance(error, Untested) else "the shrinking worker died"
        return
    if reply.case != finding.drawn.case:
        smaller = Finding(finding.spec, finding.original, reply, finding.verdict)
        confirm(smaller, runner)
        if not smaller.recurrences or smaller.verdict.key != key:
            finding.unshrunk = "the smaller case did not fail in the same way in a fresh worker"
            return
        document(smaller, runner)
        finding.drawn, finding.verdict, finding.diff = reply, smaller.verdict, smaller.diff
        finding.documents, finding.runs, finding.recurrences = smaller.documents, smaller.runs, smaller.recurrences
    finding.unshrunk = unshrunk
