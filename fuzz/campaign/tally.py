"""What a campaign on one target has come to. It can be stored, restored, and added to another."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from stridefuzz.campaign.cases import Cases
from stridefuzz.draw.generator import ROW_LENGTH, TRIP_COUNT
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError, Untested
from stridefuzz.oracles.case.probe import Point
from stridefuzz.oracles.judge.elements import count
from stridefuzz.oracles.judge.symptom import without_numbers
from stridefuzz.store.finding import Finding
from stridefuzz.store.record import ErrorRecord, KnownRecord, TargetRecord
from stridefuzz.triage.ledger import Ledger
from stridefuzz.worker.client import OwnFault
from stridefuzz.worker.coverage import Cell, Drawable
from stridefuzz.worker.inputs import Inputs
from stridefuzz.worker.messages import Kept, Progress

# Messages may hold names that never recur, and must not fill the memory.
_MOST_MESSAGES = 200
# A campaign has tested a kernel only if more than this share of its cases compared a result.
_LEAST_COMPARED = 0.01


@dataclass
class Tally(Ledger):
    description: str = ""
    #: Distinct executions that were judged. Confirming and shrinking do not count.
    cases: int = 0
    #: Their distinct sets of arguments and data.
    distinct: Inputs = field(default_factory=Inputs)
    cells: Counter[Cell] = field(default_factory=Counter)
    drawable: Drawable = field(default_factory=Drawable)
    #: By one message of those that differ only in their numbers.
    refusals: Counter[str] = field(default_factory=Counter)
    #: Cases in which no result was compared, by the reason.
    uncompared: Counter[str] = field(default_factory=Counter)
    #: Cases that were not run because they were like many that hung or killed their worker.
    skipped: int = 0
    #: The digests of the user's files, by path.
    sources: dict[str, str] = field(default_factory=dict)
    #: Whether each line and branch of a user's kernel has run.
    reach: dict[Point, bool] = field(default_factory=dict)
    #: Of the search that came furthest, for each variant of the kernel.
    kept: dict[object, Kept] = field(default_factory=dict)
    #: None until the target has been opened.
    todo: Cases | None = None

    @property
    def inputs(self) -> int:
        return min(self.distinct.count, self.cases)

    @property
    def trips_title(self) -> str:
        return self.drawable.trips_title or (ROW_LENGTH if self.spec.file else TRIP_COUNT)

    @property
    def all_errors(self) -> list[StridefuzzError]:
        """With those that follow from the counts, where nothing else says that the kernel is not known to be right."""
        with self.lock:
            return self.errors if self.errors or self.groups.new else [Untested(gap) for gap in self._gaps()]

    def _gaps(self) -> Iterator[str]:
        if self.cases and self.refusals.total() == self.cases:
            yield f"every case was refused, most often with: {self.refusals.most_common(1)[0][0]}"
        elif self.cases and (compared := self.cases - self.uncompared.total()) <= _LEAST_COMPARED * self.cases:
            why = self.uncompared.most_common(1)[0][0]
            yield f"results were compared in only {compared:,} of {count(self.cases, 'case')}; most often, {why}"
        if unexplained := self.unexplained:
            yield (
                f"{count(unexplained, 'failure')} may be new, but there was no time to shrink and tell; "
                "go on with --resume --time 2m"
            )

    def add(self, progress: Progress) -> None:
        with self.lock:
            self._add_counts(progress)
            self.failures += progress.failed
            for kept in (each for each in progress.kept if each.cases):
                variant = kept.cases[0].op.defines
                self.kept[variant] = max(kept, self.kept.get(variant, kept), key=lambda each: each.edges)
            for key, features, failures in progress.failures:
                self.groups.count(key, features, failures)
            for failure in progress.samples:
                self.groups.offer(failure)

    def record(self) -> TargetRecord:
        with self.lock:
            findings = self.findings
            return TargetRecord(
                target=self.spec.stored,
                description=self.description,
                seconds=round(self.seconds, 3),
                left=self.todo.left() if self.todo else None,
                cells=list(self.cells.items()),
                drawable=self.drawable,
                inputs=self.distinct.sample,
                refusals=dict(self.refusals),
                did_not_recur=dict(self.did_not_recur),
                uncompared=dict(self.uncompared),
                sources=dict(self.sources),
                reach=list(self.reach.items()),
                notices=list(self.notices),
                failures=self.failures,
                skipped=self.skipped,
                ungrouped=self.groups.ungrouped,
                groups=self.groups.records(),
                known=[
                    KnownRecord(bug.entry, bug.found_after, bug.documents, bug.memory, bug.count)
                    for bug in self.known
                    if bug.entry
                ],
                shrinking={each.path.name: each.smallest for each in findings if each.path and each.smallest},
                errors=[ErrorRecord(str(each), each.exit_status, isinstance(each, OwnFault)) for each in self.errors],
            )

    def add_record(self, record: TargetRecord) -> None:
        """Adds a run's counts. Its findings come first, through `add_findings`."""
        self.description = record.description or self.description
        self._seconds += record.seconds
        self.add_drawable(record.drawable)
        self._add_counts(record)
        _add_bounded(self.did_not_recur, record.did_not_recur)
        self.failures += record.failures
        self.groups.ungrouped += record.ungrouped
        for known in record.known:
            self._add_known(known)
        for group in record.groups:
            self.groups.restore(group)
        for stored in record.errors:
            kind = OwnFault if stored.is_own_fault else BadInput if stored.exit_status == 2 else Untested
            error = kind(stored.text)
            error.args = (stored.text,)
            self.note(error)

    def add_drawable(self, more: Drawable) -> None:
        with self.lock:
            cells = dict.fromkeys(self.drawable.cells + more.cells)
            self.drawable = Drawable(list(cells), more.trips_title or self.drawable.trips_title)

    def _add_known(self, record: KnownRecord) -> None:
        """It explains nothing until its entry has been replayed."""
        case, groups = record.entry.file.case, self.groups
        if (bug := next((each for each in groups.all if each.entry and each.entry.file.case == case), None)) is None:
            groups.all.append(bug := Finding.known(self.spec, record.entry))
            bug.found_after, bug.documents, bug.memory = record.found_after, record.documents, record.memory
        groups.earlier[bug] += record.count

    def _add_counts(self, counts: Progress | TargetRecord) -> None:
        for cell, cases in counts.cells:
            self.cells[cell] += cases
            self.cases += cases
        for point, has_run in counts.reach:
            self.reach[point] = has_run or self.reach.get(point, False)
        self.distinct.join(counts.inputs)
        examples = {without_numbers(message): message for message in self.refusals} if counts.refusals else {}
        for message, times in counts.refusals.items():
            _add_bounded(self.refusals, {examples.setdefault(without_numbers(message), message): times})
        self.uncompared.update(counts.uncompared)
        self.skipped += counts.skipped
        self.sources |= counts.sources
        self.notices[:] = list(dict.fromkeys(self.notices + counts.notices))[:_MOST_MESSAGES]


def _add_bounded(counts: Counter[str], more: Mapping[str, int]) -> None:
    for message, times in more.items():
        counts[message if message in counts or len(counts) < _MOST_MESSAGES else "for other reasons"] += times
