"""The hot loop: draws, runs and judges cases, and sends back only counts and a few failures."""

import resource
from collections import Counter, defaultdict
from time import monotonic

from stridefuzz.backends import watchdog
from stridefuzz.backends.watchdog import INDEX, STOP
from stridefuzz.draw.sequence import Sequence, Shape
from stridefuzz.generators.base import Traits
from stridefuzz.oracles.case.data import mix
from stridefuzz.oracles.case.exchange import Expectation, Kind, Outcome, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.judge import judge
from stridefuzz.oracles.judge.verdict import Verdict, without_numbers
from stridefuzz.worker.checker import Checker
from stridefuzz.worker.coverage import Cell, least_alignments, trip_class
from stridefuzz.worker.familiar import Familiar, Look
from stridefuzz.worker.messages import Drawn, Failure, Fuzz, Progress, Redraw, Stall, StallClass, Thinning

# Bounds the memory of a campaign whose failures have ever new signatures.
_MOST_REMEMBERED = 4096
# Of a class that is thinned, one case in this many runs.
_THINNING = 32
# A backend's short cut may take this many seconds.
_LONGEST_REPEAT = 0.1


class _Recognised(BaseException):
    """Ends a judgement whose result is known. An oracle must not take it for an error."""


class Fuzzer:
    def __init__(self, checker: Checker) -> None:
        self._checker, self._generator = checker, checker.target.generator
        self._shapes: list[Shape] = []
        #: The seed and the cases that `_shapes` were drawn for, and what the checker was given of them.
        self._drawn = (0, range(0))
        #: The starts of those among `_shapes` that were thinned out.
        self._unbuilt: set[int] = set()
        #: What their batch took to build, until a hang is charged with it: that may have been the compiler's.
        self._build_seconds = 0.0
        self._smallest: dict[tuple[str, frozenset[str]], int] = {}
        self._keys: set[str] = set()
        self._familiar = Familiar()
        self._notices_sent = 0
        #: The first run of the case that is being judged, until the judge asks for a second; then its look.
        self._first: tuple[Case, Expectation, Outcome] | None = None
        self._look: Look | None = None

    def fuzz(self, request: Fuzz) -> Progress:
        sequence = Sequence(self._generator, request.seed)
        progress, deadline = Progress(request.start), request.deadline
        self._has_news = False
        self._cells: defaultdict[Traits, Counter[int]] = defaultdict(Counter)
        self._failures: Counter[tuple[str, frozenset[str]]] = Counter()
        while progress.stop < request.stop:
            batch_stop = min(sequence.batch(progress.stop).stop, request.stop)
            self._prepare(sequence, request.seed, range(progress.stop, batch_stop), request.thinning)
            deadline = min(deadline, monotonic() + request.seconds)
            if not self._run(progress, batch_stop, deadline, request.thinning.classes):
                break
        cells: Counter[Cell] = Counter()
        for traits, alignments in self._cells.items():
            for align, cases in alignments.items():
                cells[_cell(traits, align)] += cases
        progress.cells = list(cells.items())
        progress.failures = [(*bug, cases) for bug, cases in self._failures.items()]
        progress.notices = self._checker.backend.notices[self._notices_sent :]
        self._notices_sent += len(progress.notices)
        progress.resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        return progress

    def redraw(self, request: Redraw) -> Progress:
        index, key = request.index, request.verdict.key
        (shape,) = Sequence(self._generator, request.seed).shapes(index, index + 1)
        drawn = self._describe(shape, index)
        traits = self._generator.traits(drawn.case)
        return Progress(
            index + 1,
            cells=[(_cell(traits, *least_alignments([drawn.case])), 1)],
            failures=[(key, drawn.signature, 1)],
            samples=[Failure(index, drawn, request.verdict)],
            stalls=[Stall(key, drawn.signature, _stall_class(traits), request.seconds)],
        )

    def _describe(self, shape: Shape, index: int) -> Drawn:
        case = shape.cases[index - shape.start]
        return Drawn(case, [chosen for chosen, _ in shape.choices(index)], self._generator.signature(case))

    def _prepare(self, sequence: Sequence, seed: int, wanted: range, thinning: Thinning) -> None:
        checker = self._checker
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
        checker.prepare([shape.cases[0] for shape in self._shapes if shape.start not in self._unbuilt])
        self._build_seconds = monotonic() - started
        self._drawn = (seed, wanted)

    def _run(self, progress: Progress, stop: int, deadline: float, thinned: frozenset[StallClass]) -> bool:
        """Runs the prepared cases from `progress.stop` on. False if it is time to answer."""
        first = self._shapes[0]
        for shape in self._shapes[(progress.stop - first.start) // len(first.cases) :]:
            traits, start = self._generator.traits(shape.cases[0]), progress.stop
            end = min(shape.start + len(shape.cases), stop)
            wanted = list(range(start, end))
            if shape.start in self._unbuilt:
                wanted = []
            elif thinned and _stall_class(traits) in thinned:
                wanted = [index for index in wanted if not mix(index) % _THINNING]
            ran = self._run_shape(shape, wanted, deadline, progress)
            self._cells[traits].update(least_alignments([shape.cases[index - shape.start] for index in wanted[:ran]]))
            progress.stop = end if ran == len(wanted) else wanted[ran]
            progress.skipped += progress.stop - start - ran
            if self._has_news or monotonic() > deadline:
                return False
            if progress.stop == stop:
                break
        return True

    def _run_shape(self, shape: Shape, indices: list[int], deadline: float, progress: Progress) -> int:
        """Runs the cases with these numbers, until there is news or time is up. Returns how many ran."""
        checker, ran, seed = self._checker, 0, None
        cases = [shape.cases[index - shape.start] for index in indices]
        are_neighbours = bool(cases) and indices[-1] - indices[0] < len(indices)
        differing = None
        while ran < len(cases):
            case, index, started = cases[ran], indices[ran], monotonic()
            watchdog.status[INDEX] = index
            if case.seed != seed:
                seed, expectation = case.seed, checker.expect(case)
                setup = Setup(expectation.initial)
            outcome = checker.run(case, setup)
            if differing and not judge(case, expectation, outcome, checker.target.oracle, checker.run):
                outcome = differing
            differing = None
            ran += 1
            self._first = case, expectation, outcome
            try:
                verdict = judge(case, expectation, outcome, checker.target.oracle, self._rerun)
            except _Recognised:
                pass
            else:
                if verdict:
                    self._has_news |= self._failed(shape, index, verdict, monotonic() - started, progress)
                elif outcome.refusal:
                    reason = without_numbers(outcome.refusal.message)
                    progress.refusals[reason] = progress.refusals.get(reason, 0) + 1
                # A backend repeats its latest run, which is another one if the judge had to look twice.
                elif are_neighbours and self._first and outcome.repeat:
                    affordable = int(_LONGEST_REPEAT / (monotonic() - started))
                    if siblings := [each for each in cases[ran : ran + affordable] if each.seed == seed]:
                        same, differing = checker.repeat(outcome.repeat, siblings)
                        ran += same
            if self._has_news or monotonic() > deadline:
                break
        return ran

    def _rerun(self, case: Case, setup: Setup) -> Outcome:
        """The judge runs only failed cases again, so this is the place to see whether a failure is an old one."""
        if self._first:
            (failed, expectation, outcome), self._first = self._first, None
            self._look = Look(expectation, outcome)
            if key := self._familiar.recognise(self._look):
                bug = key, self._generator.signature(failed)
                if not self._is_worth_keeping(bug, failed):
                    self._failures[bug] += 1
                    raise _Recognised
        return self._checker.run(case, setup)

    def _is_worth_keeping(self, bug: tuple[str, frozenset[str]], case: Case) -> bool:
        """Whether a failure is the first or by far the smallest of its sort."""
        return bug not in self._smallest or 2 * case.nbytes < self._smallest[bug]

    def _failed(self, shape: Shape, index: int, verdict: Verdict, seconds: float, progress: Progress) -> bool:
        """Counts a failure, and perhaps keeps it. True if its key is new."""
        case, key = shape.cases[index - shape.start], verdict.key
        bug = key, self._generator.signature(case)
        self._failures[bug] += 1
        if self._first is None and self._look:
            self._familiar.learn(self._look, verdict)
        if len(self._smallest) > _MOST_REMEMBERED:
            self._smallest.clear()
            self._keys.clear()
        if verdict.kind == Kind.HANG:
            seconds, self._build_seconds = seconds + self._build_seconds, 0.0
            progress.stalls.append(Stall(*bug, _stall_class(self._generator.traits(case)), seconds))
        # An earlier timeout may have been the machine's doing, and must not stand for this one.
        if verdict.kind == Kind.HANG or self._is_worth_keeping(bug, case):
            self._smallest[bug] = case.nbytes
            progress.samples.append(Failure(index, self._describe(shape, index), verdict))
        is_new = key not in self._keys
        self._keys.add(key)
        return is_new


def _cell(traits: Traits, align: int) -> Cell:
    return Cell(traits.dtype, traits.rank, traits.layout, trip_class(traits.trips), align)


def _stall_class(traits: Traits) -> StallClass:
    return traits.layout, trip_class(traits.trips)
