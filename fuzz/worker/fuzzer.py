"""The hot loop: draws, runs and judges cases, and sends back only counts and a few failures."""

import resource
from collections import Counter, defaultdict
from collections.abc import Hashable
from time import monotonic

import numpy as np

from stridefuzz.backends import watchdog
from stridefuzz.backends.watchdog import INDEX, STOP
from stridefuzz.draw.generator import Traits
from stridefuzz.draw.sequence import Sequence, Shape
from stridefuzz.oracles.blame.extent import Extent, Features, are_met, features_of
from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case.data import mix
from stridefuzz.oracles.case.exchange import Expectation, Kind, Outcome, Region
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.judge import is_plainly_right
from stridefuzz.oracles.judge.substance import why_nothing_is_compared
from stridefuzz.oracles.judge.symptom import without_numbers
from stridefuzz.worker import heap
from stridefuzz.worker.checker import Checker
from stridefuzz.worker.coverage import Cell, least_alignments, trip_class
from stridefuzz.worker.messages import Drawn, Failure, Fuzz, Progress, Redraw, Stall, StallClass, Thinning
from stridefuzz.worker.sources import ReadFiles

# Bounds the memory of a campaign whose failures have ever new features.
_MOST_REMEMBERED = 4096
# Of the cases that are thinned, one in this many runs.
_THINNING = 32
# Placements that run in one native call may take this many seconds.
_LONGEST_REPEAT = 0.1
_MOST_REMEMBERED_BYTES = 1 << 20
_REFUSED, _CUT_SHORT = "the case is refused", "a bug ends the case early"


class Fuzzer:
    def __init__(self, checker: Checker) -> None:
        self._checker, self._generator = checker, checker.target.generator
        self._shapes: list[Shape] = []
        #: The seed and the cases that `_shapes` were drawn for.
        self._drawn = (0, range(0))
        #: The starts of those among `_shapes` that were thinned out.
        self._unbuilt: set[int] = set()
        #: What their batch took to build, until a hang is charged with it: that may have been the compiler's.
        self._build_seconds = 0.0
        #: The size of the smallest sample that was sent, of each key and features.
        self._smallest: dict[tuple[str, Features], int] = {}
        self._notices_sent: set[str] = set()
        self._files = ReadFiles()

    def fuzz(self, request: Fuzz) -> Progress:
        sequence, deadline = Sequence(self._generator, request.seed), request.deadline
        progress = self._begin(request.start, request.extents)
        heap.keep_all_blocks()
        while progress.stop < request.stop:
            batch_stop = min(sequence.batch(progress.stop).stop, request.stop)
            self._prepare(sequence, request.seed, range(progress.stop, batch_stop), request.thinning)
            deadline = min(deadline, monotonic() + request.seconds)
            if not self._run(batch_stop, deadline, request.thinning):
                break
        backends = self._checker.backends
        progress.notices = [text for backend in backends for text in backend.notices if text not in self._notices_sent]
        self._notices_sent.update(progress.notices)
        progress.sources = self._files.new(set().union(*(backend.files for backend in backends)))
        progress.resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        return self._end()

    def redraw(self, request: Redraw) -> Progress:
        index, progress = request.index, self._begin(request.index + 1, request.extents)
        (shape,) = Sequence(self._generator, request.seed).shapes(index, index + 1)
        case = shape.cases[index - shape.start]
        self._cells[self._generator.traits(case)].update(least_alignments([case]))
        self._failed(shape, index, request.verdict, request.seconds)
        progress.uncompared = {_CUT_SHORT: 1}
        return self._end()

    def _begin(self, start: int, extents: list[Extent]) -> Progress:
        self._progress, self._extents, self._has_new_key = Progress(start), extents, False
        self._cells: defaultdict[Traits, Counter[int]] = defaultdict(Counter)
        self._failures: Counter[tuple[str, Features]] = Counter()
        return self._progress

    def _end(self) -> Progress:
        cells: Counter[Cell] = Counter()
        for traits, alignments in self._cells.items():
            for align, cases in alignments.items():
                cells[Cell(traits.dtype, traits.rank, traits.layout, trip_class(traits.trips), align)] += cases
        self._progress.cells = list(cells.items())
        self._progress.failures = [(*bug, cases) for bug, cases in self._failures.items()]
        return self._progress

    def _prepare(self, sequence: Sequence, seed: int, wanted: range, thinning: Thinning) -> None:
        drawn_seed, drawn = self._drawn
        if drawn_seed == seed and wanted.start in drawn and wanted.stop <= drawn.stop:
            return
        watchdog.status[INDEX], watchdog.status[STOP] = wanted.start, wanted.stop
        self._shapes = list(sequence.shapes(wanted.start, wanted.stop))
        self._unbuilt = {
            shape.start
            for shape in (self._shapes if thinning.signatures else ())
            if mix(shape.start // sequence.per_kernel) % _THINNING
            and any(map(self._generator.signature(shape.cases[0]).issuperset, thinning.signatures))
        }
        started = monotonic()
        self._checker.prepare([shape.cases[0] for shape in self._shapes if shape.start not in self._unbuilt])
        self._build_seconds = monotonic() - started
        self._drawn = (seed, wanted)

    def _run(self, stop: int, deadline: float, thinning: Thinning) -> bool:
        """Runs the prepared cases from where the progress stands. False if it is time to answer."""
        first, progress = self._shapes[0], self._progress
        for shape in self._shapes[(progress.stop - first.start) // len(first.cases) :]:
            traits, start = self._generator.traits(shape.cases[0]), progress.stop
            end = min(shape.start + len(shape.cases), stop)
            wanted = [] if shape.start in self._unbuilt else list(range(start, end))
            if thinning.classes or thinning.extents:
                wanted = [
                    index
                    for index in wanted
                    if not (mix(index) % _THINNING and _is_thinned(shape.cases[index - shape.start], traits, thinning))
                ]
            ran = self._run_shape(shape, wanted, deadline)
            self._cells[traits].update(least_alignments([shape.cases[index - shape.start] for index in wanted[:ran]]))
            progress.stop = end if ran == len(wanted) else wanted[ran]
            progress.skipped += progress.stop - start - ran
            if self._has_new_key or monotonic() > deadline:
                return False
            if progress.stop == stop:
                break
        return True

    def _run_shape(self, shape: Shape, indices: list[int], deadline: float) -> int:
        """Runs the cases with these numbers, until one fails with a new key or time is up. Returns how many ran."""
        checker, ran, seed, differing = self._checker, 0, None, None
        cases = [shape.cases[index - shape.start] for index in indices]
        are_neighbours = bool(cases) and indices[-1] - indices[0] < len(indices)
        while ran < len(cases):
            case, index, started = cases[ran], indices[ran], monotonic()
            watchdog.status[INDEX] = index
            if case.seed != seed:
                seed, expectation = case.seed, checker.expect(case)
                setup, lack = expectation.setup(), why_nothing_is_compared(expectation)
                verdicts: dict[Hashable, Verdict | None] = {}
            outcome = checker.run(case, setup)
            is_right = is_plainly_right(expectation, outcome)
            if differing and is_right and not is_plainly_right(expectation, differing):
                # A failure that does not come again counts all the same.
                outcome, is_right = differing, False
            same, differing = 0, None
            if not is_right:
                self._judge(shape, index, expectation, outcome, verdicts, started)
            elif are_neighbours and outcome.repeat:
                affordable = int(_LONGEST_REPEAT / (monotonic() - started))
                if siblings := [each for each in cases[ran + 1 : ran + 1 + affordable] if each.seed == seed]:
                    same, differing = checker.repeat(outcome.repeat, siblings)
            ran += 1 + same
            if why := lack if is_right else _why_uncompared(expectation, outcome) or lack:
                _add(self._progress.uncompared, why, 1 + same)
            if not differing and (self._has_new_key or monotonic() > deadline):
                break
        return ran

    def _judge(
        self,
        shape: Shape,
        index: int,
        expectation: Expectation,
        outcome: Outcome,
        verdicts: dict[Hashable, Verdict | None],
        started: float,
    ) -> None:
        """`verdicts` are those of the same case at other addresses, by the fingerprints of those runs."""
        case = shape.cases[index - shape.start]
        fingerprint = _fingerprint(outcome) if case.nbytes <= _MOST_REMEMBERED_BYTES else index
        if fingerprint not in verdicts:
            verdicts[fingerprint] = self._checker.verdict(case, expectation, outcome)
        if verdict := verdicts[fingerprint]:
            self._failed(shape, index, verdict, monotonic() - started if verdict.kind == Kind.HANG else 0)
        elif outcome.refusal:
            _add(self._progress.refusals, without_numbers(outcome.refusal.message), 1)

    def _failed(self, shape: Shape, index: int, verdict: Verdict, stalled_seconds: float) -> None:
        """Counts each bug of a failure, and keeps it as a sample where it is the first or by far the smallest."""
        case, progress = shape.cases[index - shape.start], self._progress
        signature = self._generator.signature(case)
        progress.failed += 1
        if len(self._smallest) > _MOST_REMEMBERED:
            self._smallest.clear()
        for led in map(verdict.led_by, verdict.keys):
            features = features_of(case, led, signature, self._extents)
            bug = led.key, features
            self._failures[bug] += 1
            if stalled_seconds and led.key == verdict.key:
                seconds, self._build_seconds = stalled_seconds + self._build_seconds, 0.0
                progress.stalls.append(Stall(*bug, _stall_class(self._generator.traits(case)), seconds))
            # An earlier timeout may have been the machine's doing, and must not stand for this one.
            if stalled_seconds or bug not in self._smallest or 2 * case.nbytes < self._smallest[bug]:
                self._has_new_key |= all(key != led.key for key, _ in self._smallest)
                self._smallest[bug] = case.nbytes
                drawn = Drawn(case, [chosen for chosen, _ in shape.choices(index)], signature)
                progress.samples.append(Failure(index, drawn, led, features))


def _why_uncompared(expectation: Expectation, outcome: Outcome) -> str:
    if outcome.refusal:
        return "" if expectation.illegal else _REFUSED
    return _CUT_SHORT if outcome.stopped or not outcome.regions else ""


def _fingerprint(outcome: Outcome) -> Hashable:
    """Equal for two placements of one case only if each byte that changed, and each event, is the same in both."""
    return (*map(_changes, outcome.regions), *outcome.events, outcome.refusal, repr(outcome.returned))


def _changes(region: Region) -> Hashable:
    if region.after == region.before:
        return region.name
    before, after = np.frombuffer(region.before, np.uint8), np.frombuffer(region.after, np.uint8)
    at = np.flatnonzero(before != after)
    return region.name, (at - region.start).tobytes(), after[at].tobytes()


def _is_thinned(case: Case, traits: Traits, thinning: Thinning) -> bool:
    if _stall_class(traits) in thinning.classes:
        return True
    return any(are_met(extent.conditions, case.measures()) for extent in thinning.extents)


def _stall_class(traits: Traits) -> StallClass:
    return traits.layout, trip_class(traits.trips)


def _add(counts: dict[str, int], text: str, cases: int) -> None:
    counts[text] = counts.get(text, 0) + cases
