"""Gathers what a worker tells its parent of some cases: counts, and a few of the failures."""

import os
import resource
from collections import Counter, defaultdict
from collections.abc import Sequence

from stridefuzz.backends.base import Backend
from stridefuzz.draw.generator import Generator, Traits
from stridefuzz.oracles.blame.extent import Extent, Features, features_of
from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.symptom import without_numbers
from stridefuzz.worker.coverage import Cell, cell_of, trip_class
from stridefuzz.worker.inputs import Inputs
from stridefuzz.worker.messages import Drawn, Failure, Progress, Stall, StallClass
from stridefuzz.worker.sources import ReadFiles

# Bounds the memory of a campaign whose failures have ever new features.
_MOST_REMEMBERED = 4096
_LONGEST_MESSAGE = 500
REFUSED, CUT_SHORT = "the case is refused", "a bug ends the case early"


class Reporter:
    def __init__(self, generator: Generator) -> None:
        self._generator, self._files, self.inputs = generator, ReadFiles(), Inputs()
        #: The size of the smallest sample that was sent, of each key and features.
        self._smallest: dict[tuple[str, Features], int] = {}
        self._notices_sent: set[str] = set()
        #: What the latest batch took to build, until a hang is charged with it: that may have been the compiler's.
        self.build_seconds = 0.0

    def begin(self, start: int, extents: list[Extent]) -> Progress:
        self.progress, self._extents, self.has_new_key = Progress(start), extents, False
        #: Cases by their traits, and then by the alignment of their least aligned buffer.
        self.cells: defaultdict[Traits, Counter[int]] = defaultdict(Counter)
        self._failures: Counter[tuple[str, Features]] = Counter()
        #: The first message of those that differ only in their numbers.
        self._refusals: dict[str, str] = {}
        return self.progress

    def add_backends(self, backends: Sequence[Backend]) -> None:
        """What they have to tell since the last time."""
        progress = self.progress
        progress.notices = [text for backend in backends for text in backend.notices if text not in self._notices_sent]
        self._notices_sent.update(progress.notices)
        progress.sources = self._files.new(set().union(*(backend.files for backend in backends)))
        reach = backends[0].reach()
        names = {file: os.path.relpath(file) for file in {point.file for point, _ in reach}}
        progress.reach = [(point._replace(file=names[point.file]), has_run) for point, has_run in reach]
        progress.resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10

    def end(self) -> Progress:
        cells: Counter[Cell] = Counter()
        for traits, alignments in self.cells.items():
            for align, cases in alignments.items():
                cells[cell_of(traits, align)] += cases
        self.progress.cells, self.progress.inputs = list(cells.items()), self.inputs.take_new()
        self.progress.failures = [(*bug, cases) for bug, cases in self._failures.items()]
        return self.progress

    def uncompared(self, why: str, cases: int = 1) -> None:
        if why and cases:
            self.progress.uncompared[why] = self.progress.uncompared.get(why, 0) + cases

    def refused(self, message: str) -> None:
        line = message.strip().partition("\n")[0][:_LONGEST_MESSAGE]
        example = self._refusals.setdefault(without_numbers(line), line)
        self.progress.refusals[example] = self.progress.refusals.get(example, 0) + 1

    def failed(self, index: int, case: Case, choices: list[int], verdict: Verdict, stalled_seconds: float) -> None:
        """Counts each bug of a failure, and keeps it as a sample where it is the first or by far the smallest."""
        progress, signature = self.progress, self._generator.signature(case)
        progress.failed += 1
        if len(self._smallest) > _MOST_REMEMBERED:
            self._smallest.clear()
        for led in map(verdict.led_by, verdict.keys):
            features = features_of(case, led, signature, self._extents)
            bug = led.key, features
            self._failures[bug] += 1
            if stalled_seconds and led.key == verdict.key:
                seconds, self.build_seconds = stalled_seconds + self.build_seconds, 0.0
                progress.stalls.append(Stall(*bug, stall_class(self._generator.traits(case)), seconds))
            # An earlier timeout may have been the machine's doing, and must not stand for this one.
            if stalled_seconds or bug not in self._smallest or 2 * case.nbytes < self._smallest[bug]:
                self.has_new_key |= all(key != led.key for key, _ in self._smallest)
                self._smallest[bug] = case.nbytes
                progress.samples.append(Failure(index, Drawn(case, choices, signature), led, features))


def stall_class(traits: Traits) -> StallClass:
    return traits.layout, trip_class(traits.trips)
