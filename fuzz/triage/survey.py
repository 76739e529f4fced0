"""Runs the cases near a failure, to learn under which conditions its bug shows."""

import contextlib
from collections.abc import Sequence
from time import monotonic
from typing import NamedTuple

from stridefuzz.oracles.blame.extent import Extent, kinds_of, measures_of
from stridefuzz.oracles.blame.verdict import Bug
from stridefuzz.oracles.case.errors import StridefuzzError
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.model import Case
from stridefuzz.triage.conditions import Sample
from stridefuzz.worker import messages
from stridefuzz.worker.client import IMPATIENCE, Worker
from stridefuzz.worker.messages import Drawn
from stridefuzz.worker.process import Death, Stopped

#: The most that one survey takes.
SECONDS = 10.0
_CASES, _BATCH, _MOST_PARENTS = 2000, 50, 200
_LARGEST_WITNESS = 64 << 10
# After these, a case says nothing of any other bug.
_CUT_SHORT = (Kind.CRASH, Kind.HANG, Kind.REFUSED)


class Survey(NamedTuple):
    samples: list[Sample]
    #: Cases that passed, and cases that showed the bug and no other.
    passing: list[Case]
    failing: list[Case]


def witnesses(cases: Sequence[Case]) -> list[Case]:
    """A middling case and a large one. The smallest failure may have no output to be wrong."""
    small = sorted((case for case in cases if case.nbytes <= _LARGEST_WITNESS), key=lambda case: case.nbytes)
    return small[len(small) // 2 :][:1] + small[-1:]


def survey(worker: Worker, start: Drawn, bug: Bug, others: Sequence[Extent], deadline: float) -> Survey:
    """`start` comes first. Failures within the `others` are those of other bugs, and are left out."""
    others = [extent for extent in others if not extent.holds(start.case, bug)]
    found = Survey([_sample(start.case, start.case, bug)], [], [])
    # Failing cases that differ in more than their addresses.
    parents = {start.case.op: start} if start.choices else {}
    deadline = min(deadline, monotonic() + SECONDS)
    patience = IMPATIENCE if bug.kind == Kind.HANG else 1
    with contextlib.suppress(Stopped):
        for batch in range(0 if start.case.earlier else _CASES // _BATCH):
            known = list(parents.values())
            drawn = worker.ask(messages.Vary(batch, [each.choices for each in known], _BATCH), deadline=deadline).cases
            with contextlib.suppress(Death, StridefuzzError):
                worker.ask(messages.Prepare([each.case for each, _ in drawn]), deadline=deadline)
            for each, parent in drawn:
                if monotonic() > deadline:
                    raise Stopped
                request = messages.Check(each.case, wants_diff=False)
                checked = worker.check(request, patience=patience, deadline=deadline)
                bugs = checked.verdict.bugs if checked.verdict else ()
                same = next((other for other in bugs if other.key == bug.key), None)
                if same and any(extent.holds(each.case, same) for extent in others):
                    continue
                if same and len(parents) < _MOST_PARENTS:
                    parents.setdefault(each.case.op, each)
                is_cut_short = checked.refusal or any(other.kind in _CUT_SHORT for other in bugs)
                if same or not (parent < 0 or is_cut_short):
                    found.samples.append(_sample(each.case, known[parent].case if parent >= 0 else None, same))
                if len(bugs) == bool(same) and not checked.refusal:
                    (found.failing if same else found.passing).append(each.case)
    return found


def _sample(case: Case, parent: Case | None, bug: Bug | None) -> Sample:
    measures, before = case.measures(), parent.measures() if parent else {}
    changed = frozenset(name for name, value in measures.items() if before.get(name) != value)
    return Sample(
        measures, changed, case.nbytes, measures_of(bug) if bug else None, kinds_of(bug) if bug else frozenset()
    )
