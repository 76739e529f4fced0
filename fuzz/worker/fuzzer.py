"""The hot loop: draws, runs and judges cases, and sends back only counts and a few failures."""

from collections import Counter
from time import monotonic

from stridefuzz.coverage import Cell, least_alignment, trip_class
from stridefuzz.oracles.case.exchange import Refusal
from stridefuzz.oracles.verdict import without_numbers
from stridefuzz.sequence import Sequence, Shape
from stridefuzz.worker.checker import Checker
from stridefuzz.worker.messages import Drawn, Failure, Fuzz, Progress
from stridefuzz.worker.status import INDEX, STOP

# Bounds the memory of a campaign whose failures have ever new signatures.
_MOST_REMEMBERED = 4096


class Fuzzer:
    def __init__(self, checker: Checker) -> None:
        self._checker, self._generator = checker, checker.target.generator
        self._shapes: list[Shape] = []
        #: The seed and the cases that `_shapes` were drawn for, and what the checker was given of them.
        self._drawn: tuple[int, range, object] = (0, range(0), None)
        self._smallest: dict[tuple[str, frozenset[str]], int] = {}
        self._keys: set[str] = set()

    def fuzz(self, request: Fuzz) -> Progress:
        sequence = Sequence(self._generator, request.seed)
        progress, deadline = Progress(request.start), request.deadline
        cells: Counter[tuple] = Counter()
        failures: Counter[tuple[str, frozenset[str]]] = Counter()
        while progress.stop < request.stop:
            batch_stop = min(progress.stop - progress.stop % sequence.per_batch + sequence.per_batch, request.stop)
            self._prepare(sequence, request.seed, range(progress.stop, batch_stop))
            deadline = min(deadline, monotonic() + request.seconds)
            if not self._run(progress, batch_stop, deadline, cells, failures):
                break
        progress.cells = [
            (Cell(traits.dtype, traits.rank, traits.layout, trip_class(traits.trips), align), cases)
            for (traits, align), cases in cells.items()
        ]
        progress.failures = [(*bug, cases) for bug, cases in failures.items()]
        return progress

    def redraw(self, seed: int, index: int) -> Drawn:
        (shape,) = Sequence(self._generator, seed).shapes(index, index + 1)
        return self._describe(shape, index)

    def _describe(self, shape: Shape, index: int) -> Drawn:
        case = shape.cases[index - shape.start]
        return Drawn(case, [chosen for chosen, _ in shape.choices(index)], self._generator.signature(case))

    def _prepare(self, sequence: Sequence, seed: int, wanted: range) -> None:
        checker = self._checker
        drawn_seed, drawn, prepared = self._drawn
        if drawn_seed == seed and wanted.start in drawn and wanted.stop <= drawn.stop and prepared is checker.prepared:
            return
        checker.status[INDEX], checker.status[STOP] = wanted.start, wanted.stop
        self._shapes = list(sequence.shapes(wanted.start, wanted.stop))
        checker.prepare([shape.cases[0] for shape in self._shapes])
        self._drawn = (seed, wanted, checker.prepared)

    def _run(self, progress: Progress, stop: int, deadline: float, cells: Counter, failures: Counter) -> bool:
        """Runs the prepared cases from `progress.stop` on. False if it is time to answer."""
        checker, status, first = self._checker, self._checker.status, self._shapes[0]
        index = progress.stop
        for shape in self._shapes[(index - first.start) // len(first.cases) :]:
            traits, seed = self._generator.traits(shape.cases[0]), None
            for case in shape.cases[index - shape.start : stop - shape.start]:
                status[INDEX] = index
                if case.seed != seed:
                    seed, expectation = case.seed, checker.expect(case)
                verdict, outcome = checker.judge(case, expectation)
                cells[traits, least_alignment(case)] += 1
                is_news = False
                if verdict:
                    failure = Failure(index, self._describe(shape, index), verdict)
                    failures[verdict.key, failure.drawn.signature] += 1
                    is_news = self._sample(failure, progress)
                elif isinstance(outcome, Refusal):
                    reason = without_numbers(outcome.message)
                    progress.refusals[reason] = progress.refusals.get(reason, 0) + 1
                index = progress.stop = index + 1
                if is_news or monotonic() > deadline:
                    return False
                if index == stop:
                    return True
        return True

    def _sample(self, failure: Failure, progress: Progress) -> bool:
        """Keeps a failure that is the first or by far the smallest of its sort. True if its key is new."""
        key, size = failure.verdict.key, failure.drawn.case.nbytes
        if len(self._smallest) > _MOST_REMEMBERED:
            self._smallest.clear()
            self._keys.clear()
        if 2 * size < self._smallest.get((key, failure.drawn.signature), 2 * size + 1):
            self._smallest[key, failure.drawn.signature] = size
            progress.samples.append(failure)
        is_new = key not in self._keys
        self._keys.add(key)
        return is_new
