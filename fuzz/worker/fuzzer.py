"""Draws and builds the cases that a worker is asked for, batch by batch, and has them run."""

import os
from collections import abc
from math import inf
from time import monotonic

from stridefuzz.backends import watchdog
from stridefuzz.backends.watchdog import INDEX, STOP
from stridefuzz.draw.generator import Traits
from stridefuzz.draw.sequence import Sequence, Shape
from stridefuzz.draw.stretches import Stretch, guided
from stridefuzz.oracles.blame.extent import are_met
from stridefuzz.oracles.case.data import mix
from stridefuzz.oracles.case.model import Case
from stridefuzz.worker import heap
from stridefuzz.worker.checker import Checker
from stridefuzz.worker.coverage import least_alignment
from stridefuzz.worker.messages import Fuzz, Progress, Redraw, Thinning
from stridefuzz.worker.reporter import CUT_SHORT, Reporter, stall_class
from stridefuzz.worker.scout import Scout
from stridefuzz.worker.shape_run import ShapeRun

# Of the cases that are thinned, one in this many runs.
_THINNING = 32


class Fuzzer:
    def __init__(self, checker: Checker) -> None:
        self._checker, self._generator = checker, checker.target.generator
        self._reporter, self._shapes = Reporter(self._generator), list[Shape]()
        #: The seed and the cases that `_shapes` were drawn for.
        self._drawn = (0, range(0))
        #: The starts of those among `_shapes` that were thinned out.
        self._unbuilt: set[int] = set()
        self._is_guided = self._generator.has_structure and os.environ.get("STRIDEFUZZ_GUIDANCE") != "off"
        #: The latest search, and the seed and the cases that it is for.
        self._scout: Scout | None = None
        self._scouted = (0, range(0))

    def fuzz(self, request: Fuzz) -> Progress:
        sequence, deadline = Sequence(self._generator, request.seed), request.deadline
        progress = self._reporter.begin(request.start, request.extents)
        heap.keep_all_blocks()
        while progress.stop < request.stop:
            found = self._stretch_in(range(progress.stop, progress.stop + 1), sequence, request)
            if found and found[1].start == progress.stop > request.start and request.deadline < inf:
                # Time may run out while the search is built, and the cases so far must not be lost with it.
                break
            if scout := self._scout_at(progress.stop, sequence, request):
                deadline = min(deadline, monotonic() + request.seconds)
                if not scout.wait_for(progress.stop, deadline):
                    break
                progress.kept += scout.take_kept()
                if shape := scout.shape(progress.stop):
                    if not self._run([shape], progress.stop + 1, deadline, request.thinning):
                        break
                    continue
            batch_stop = min(sequence.drawn_with(progress.stop), request.stop)
            if not found and (ahead := self._stretch_in(range(progress.stop, batch_stop), sequence, request)):
                # Where a batch holds the start of a stretch, its cases must not take the place of the guided ones.
                batch_stop = ahead[1].start
            self._prepare(sequence, request.seed, range(progress.stop, batch_stop), request.thinning)
            deadline = min(deadline, monotonic() + request.seconds)
            if not self._run(self._shapes, batch_stop, deadline, request.thinning):
                break
        self._reporter.add_backends(self._checker.backends)
        return self._reporter.end()

    def redraw(self, request: Redraw) -> Progress:
        index, reporter = request.index, self._reporter
        reporter.begin(index + 1, request.extents)
        sequence = Sequence(self._generator, request.seed)
        scout = self._scout_at(index, sequence, request)
        shape = (scout and scout.wait_for(index, inf) and scout.shape(index)) or next(sequence.shapes(index, index + 1))
        case, choices = shape.cases[index - shape.start], [chosen for chosen, _ in shape.choices(index)]
        reporter.cells[self._generator.traits(case)][least_alignment(case)] += 1
        reporter.failed(index, case, choices, request.verdict, request.seconds)
        reporter.uncompared(CUT_SHORT)
        return reporter.end()

    def _stretch_in(self, cases: range, sequence: Sequence, request: Fuzz | Redraw) -> tuple[Stretch, range] | None:
        is_guided = self._is_guided and request.guidance.is_on
        return guided(cases, sequence.per_batch) if is_guided else None

    def _scout_at(self, index: int, sequence: Sequence, request: Fuzz | Redraw) -> Scout | None:
        """That of the stretch, if this case may be a guided one."""
        if not (found := self._stretch_in(range(index, index + 1), sequence, request)):
            return None
        stretch, room = found
        if self._scouted != (request.seed, room):
            watchdog.status[INDEX], watchdog.status[STOP] = index, index + 1
            first = next(sequence.shapes(room.start, room.start + 1))
            self._scout = None
            if self._checker.can_trace(first.cases[0]):
                self._scout = Scout(self._checker, request.seed, stretch, room, first, request.guidance.kept)
            self._scouted = request.seed, room
        return self._scout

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
        self._reporter.build_seconds = monotonic() - started
        self._drawn = (seed, wanted)

    def _run(self, shapes: list[Shape], stop: int, deadline: float, thinning: Thinning) -> bool:
        """Runs cases of these shapes from where the progress stands. False if it is time to answer."""
        first, reporter, progress = shapes[0], self._reporter, self._reporter.progress
        for shape in shapes[(progress.stop - first.start) // len(first.cases) :]:
            traits, start = self._generator.traits(shape.cases[0]), progress.stop
            end = min(shape.start + len(shape.cases), stop)
            wanted: abc.Sequence[int] = () if shape.start in self._unbuilt else range(start, end)
            if thinning.classes or thinning.extents:
                wanted = [
                    index
                    for index in wanted
                    if not (mix(index) % _THINNING and _is_thinned(shape.cases[index - shape.start], traits, thinning))
                ]
            ran = (
                ShapeRun(self._checker, reporter, shape, reporter.cells[traits]).run(wanted, deadline) if wanted else 0
            )
            progress.stop = end if ran == len(wanted) else wanted[ran]
            progress.skipped += progress.stop - start - ran
            if reporter.has_new_key or monotonic() > deadline:
                return False
            if progress.stop == stop:
                break
        return True


def _is_thinned(case: Case, traits: Traits, thinning: Thinning) -> bool:
    if stall_class(traits) in thinning.classes:
        return True
    return any(are_met(extent.conditions, case.measures()) for extent in thinning.extents)
