"""The hot loop: runs and judges the cases of one shape."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from time import monotonic

import numpy as np
from msgspec import Struct

from stridefuzz.backends import watchdog
from stridefuzz.draw.sequence import Shape, draw_case
from stridefuzz.draw.sources import replay
from stridefuzz.oracles.blame.base import WRONG_DATA
from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case.exchange import Expectation, Kind, Outcome, Region, Repeat
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.judge import is_plainly_right
from stridefuzz.oracles.judge.substance import why_nothing_is_compared
from stridefuzz.worker.checker import Checker
from stridefuzz.worker.coverage import least_alignment, least_alignments
from stridefuzz.worker.inputs import hash_of_arguments
from stridefuzz.worker.repeats import input_rows, repeats
from stridefuzz.worker.reporter import CUT_SHORT, REFUSED, Reporter

# The cases that run at once may take this many seconds, if each is as slow as the one that has passed.
_LONGEST_BLOCK = 0.2
_MOST_REMEMBERED_BYTES = 1 << 20


class _Data(Struct):
    """What the cases of a shape that have the same data have in common."""

    seeds: tuple[int, int]
    expectation: Expectation
    #: Why nothing is compared.
    lack: str
    #: By the fingerprints of their runs.
    verdicts: dict[Hashable, Verdict | None]


class _Failure(Struct):
    """It holds none of the memory of its run."""

    verdict: Verdict
    was_stopped: bool


_NO_DATA = _Data((-1, 0), Expectation({}, {}), "", {})


class ShapeRun:
    def __init__(self, checker: Checker, reporter: Reporter, shape: Shape, alignments: Counter[int]) -> None:
        self._checker, self._reporter, self._shape, self._alignments = checker, reporter, shape, alignments
        self._arguments, self._data = hash_of_arguments(shape.cases[0]), _NO_DATA

    def run(self, indices: Sequence[int], deadline: float) -> int:
        """Runs the cases with these numbers, until one fails with a new key or time is up. Returns how many ran."""
        ran, are_neighbours = 0, indices[-1] - indices[0] < len(indices)
        while ran < len(indices):
            index, started = indices[ran], monotonic()
            outcome = self._run_case(index)
            ran += 1
            if outcome and outcome.repeat and are_neighbours and ran < len(indices):
                at_once = int(_LONGEST_BLOCK / (monotonic() - started))
                ran += self._repeat(range(index + 1, indices[-1] + 1), outcome.repeat, at_once, deadline)
            if self._reporter.has_new_key or monotonic() > deadline:
                break
        return ran

    def _run_case(self, index: int, earlier: Callable[[], Outcome] | None = None) -> Outcome | None:
        """Gives its outcome if that is plainly right. `earlier` gives that of a run which may not have been."""
        case, started = self._shape.cases[index - self._shape.start], monotonic()
        if isinstance(result := self._result_of(index, case, earlier), _Failure):
            self._report(index, case, result, started)
            return None
        return result

    def _result_of(self, index: int, case: Case, earlier: Callable[[], Outcome] | None) -> Outcome | _Failure | None:
        checker = self._checker
        watchdog.status[watchdog.INDEX] = index
        if self._data.seeds != (case.seed, case.data_seed):
            expectation = checker.expect(case)
            self._data = _Data((case.seed, case.data_seed), expectation, why_nothing_is_compared(expectation), {})
            self._reporter.inputs.add_rows(self._arguments, input_rows(case, expectation))
        expectation, lack = self._data.expectation, self._data.lack
        outcome = checker.run(case, expectation.setup())
        is_right = is_plainly_right(expectation, outcome)
        if is_right and earlier and _is_wrong(expectation, differing := earlier()):
            # A failure that does not come again counts all the same.
            outcome, is_right = differing, False
        result = outcome if is_right else self._judge(index, case, outcome)
        self._alignments[least_alignment(case)] += 1
        self._reporter.uncompared(lack if is_right else _why_uncompared(expectation, outcome) or lack)
        return result

    def _repeat(self, numbers: range, repeat: Repeat, at_once: int, deadline: float) -> int:
        """Runs cases that follow one that has just passed, up to one that fails. Returns how many ran."""
        shape, passed, done = self._shape, self._data, 0
        case = shape.cases[numbers.start - 1 - shape.start]
        for block in repeats(self._checker, shape, numbers, passed.expectation, repeat, at_once):
            count, run_alone = block.repeated.count, []
            for row in block.suspects:
                run_alone.append(row)
                is_right = self._run_case(block.start + row, partial(block.repeated.outcome, row))
                if not is_right or row == count:
                    count = row + 1
                    break
            others = block.rows.placements[:count]
            others = np.delete(others, run_alone, axis=0) if run_alone else others
            counts = np.bincount(least_alignments(case, others))
            for alignment in counts.nonzero()[0].tolist():
                self._alignments[alignment] += int(counts[alignment])
            self._reporter.uncompared(passed.lack, len(others))
            if block.rows.initial:
                self._reporter.inputs.add_rows(self._arguments, input_rows(case, passed.expectation, block, count))
            done += count
            if block.suspects or monotonic() > deadline:
                break
        return done

    def _judge(self, index: int, case: Case, outcome: Outcome) -> _Failure | None:
        fingerprint, verdicts = (
            _fingerprint(outcome) if case.nbytes <= _MOST_REMEMBERED_BYTES else index,
            self._data.verdicts,
        )
        if fingerprint not in verdicts:
            verdicts[fingerprint] = self._checker.verdict(case, self._data.expectation, outcome)
        if verdict := verdicts[fingerprint]:
            return _Failure(verdict, bool(outcome.stopped))
        if outcome.refusal:
            self._reporter.refused(outcome.refusal.message)
        return None

    def _report(self, index: int, case: Case, failure: _Failure, started: float) -> None:
        verdict, choices = failure.verdict, [chosen for chosen, _ in self._shape.choices(index)]
        if case.data_seed and not failure.was_stopped:
            if case.nbytes > _MOST_REMEMBERED_BYTES:
                self._data = _NO_DATA
            case, verdict = self._with_plain_data(case, choices, verdict)
        seconds = monotonic() - started if verdict.kind == Kind.HANG else 0
        self._reporter.failed(index, case, choices, verdict, seconds)

    def _with_plain_data(self, case: Case, choices: list[int], verdict: Verdict) -> tuple[Case, Verdict]:
        """Among equal values, one bug has many looks. So a case that fails alike on distinct ones stands for it."""
        plain = draw_case(self._checker.target.generator, replay(choices), case.seed, case.data)
        other, _ = self._checker.judge(plain, self._checker.expect(plain))
        return (plain, other) if other and _sorts(verdict) <= _sorts(other) else (case, verdict)


def _sorts(verdict: Verdict) -> set[Hashable]:
    """Of its bugs. One with a site is of its own sort."""
    return {
        bug.key if bug.symptoms[0].site else WRONG_DATA if bug.kind in WRONG_DATA else bug.kind for bug in verdict.bugs
    }


def _is_wrong(expectation: Expectation, outcome: Outcome) -> bool:
    """A run among many may have started from another prefill, and then the expectation says nothing of it."""
    is_alike = all(
        each.before.startswith(expectation.initial.get(each.name, b""), each.start) for each in outcome.regions
    )
    return bool(outcome.events) or (is_alike and not is_plainly_right(expectation, outcome))


def _why_uncompared(expectation: Expectation, outcome: Outcome) -> str:
    if outcome.refusal:
        return "" if expectation.illegal else REFUSED
    return CUT_SHORT if outcome.stopped or not outcome.regions else ""


def _fingerprint(outcome: Outcome) -> Hashable:
    """Equal for two placements of one case only if each byte that changed, and each event, is the same in both."""
    return (*map(_changes, outcome.regions), *outcome.events, outcome.refusal, repr(outcome.returned))


def _changes(region: Region) -> Hashable:
    if region.after == region.before:
        return region.name
    before, after = np.frombuffer(region.before, np.uint8), np.frombuffer(region.after, np.uint8)
    at = np.flatnonzero(before != after)
    return region.name, (at - region.start).tobytes(), after[at].tobytes()
