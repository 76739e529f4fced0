"""What a run stores of itself, for `--resume`, `report` and `merge`. The findings have folders of their own."""

import sys

from msgspec import Struct, field

from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.probe import Point
from stridefuzz.oracles.judge.memory_map import RegionMap
from stridefuzz.store.finding import OpenEntry
from stridefuzz.worker.coverage import TRIP_CLASSES, Cell, Drawable
from stridefuzz.worker.messages import Documented, Drawn, Failure

MOST_SHARDS = 100_000


class GroupRecord(Struct):
    key: str
    #: By features, but for those of known bugs.
    counts: list[tuple[frozenset[str], int]]
    #: Failures that have no folder yet.
    waiting: list[Failure]
    #: (features, key, signature): failures with the first are the finding that the other two name.
    repeats: list[tuple[frozenset[str], str, frozenset[str]]]


class KnownRecord(Struct):
    """A known bug that the run has met."""

    entry: OpenEntry
    found_after: float
    documents: Documented
    memory: list[RegionMap]
    count: int


class ErrorRecord(Struct):
    text: str
    exit_status: int
    #: It cost a case that `--resume` does not run again.
    is_own_fault: bool


class TargetRecord(Struct, kw_only=True):
    #: As in a case file.
    target: str
    description: str
    seconds: float
    #: The cases that have not run, as (start, stop), whatever `--cases` is.
    left: list[tuple[int, int]] | None
    cells: list[tuple[Cell, int]]
    drawable: Drawable = field(default_factory=Drawable)
    #: A sample of the hashes of the inputs, in words of 8 bytes.
    inputs: bytes = b""
    refusals: dict[str, int]
    did_not_recur: dict[str, int]
    uncompared: dict[str, int] = {}
    #: The digests of the user's files that the workers read.
    sources: dict[str, str] = {}
    reach: list[tuple[Point, bool]] = []
    notices: list[str]
    failures: int
    skipped: int
    ungrouped: int
    groups: list[GroupRecord]
    known: list[KnownRecord]
    #: How far unfinished shrinks have come, by the name of the finding's folder.
    shrinking: dict[str, Drawn]
    errors: list[ErrorRecord]

    def validate(self) -> None:
        failures = [failure for group in self.groups for failure in group.waiting]
        entries = [known.entry.file for known in self.known]
        has_counts = all(cell.trips in TRIP_CLASSES and cases > 0 for cell, cases in self.cells)
        has_counts &= all(cell.trips in TRIP_CLASSES for cell in self.drawable.cells)
        has_counts &= len(self.inputs) % 8 == 0
        has_bugs = all(each.verdict.bugs and each.verdict.bug.symptoms for each in failures) and all(
            entry.bug for entry in entries
        )
        if not (has_counts and has_bugs and all(0 <= start < stop <= sys.maxsize for start, stop in self.left or ())):
            raise BadInput(f"the part on {self.target} is damaged")
        for drawn in (*(failure.drawn for failure in failures), *self.shrinking.values()):
            drawn.case.validate()
        for entry in entries:
            entry.case.validate()


class Settings(Struct, kw_only=True):
    """What was asked for."""

    seed: int
    seconds: float | None = None
    cases: int | None = None
    #: (I, N), with I from 1.
    shard: tuple[int, int] = (1, 1)
    fault: str | None = None
    timeout: float | None = None
    corpus: str | None = None
    keep: str | None = None
    #: Only compared with `--python`, and never run.
    python: str | None = None


class Record(Struct, kw_only=True):
    format: int
    id: str
    release: str
    #: In ISO 8601, UTC.
    started: str
    settings: Settings
    #: False while it runs, and after a kill.
    has_ended: bool = False
    #: `merge` has copied it here, without the findings that other runs have too.
    is_merged: bool = False
    targets: list[TargetRecord] = []

    def validate(self) -> None:
        if not 1 <= self.settings.shard[0] <= self.settings.shard[1] <= MOST_SHARDS:
            raise BadInput("there is no such shard")
        for target in self.targets:
            target.validate()
