"""What a campaign on one target has come to. It can be stored, restored, and added to another."""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from time import monotonic

from stridefuzz.campaign.cases import Cases
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError, Untested
from stridefuzz.oracles.judge.verdict import without_numbers
from stridefuzz.store.finding import NO_TIME, TIME_RAN_OUT, Finding
from stridefuzz.store.record import ErrorRecord, KnownRecord, TargetRecord
from stridefuzz.targets.names import TargetSpec
from stridefuzz.triage.groups import Groups
from stridefuzz.worker.client import OwnFault
from stridefuzz.worker.coverage import Cell
from stridefuzz.worker.messages import Progress

# Messages may hold names that never recur, and must not fill the memory.
_MOST_MESSAGES = 200


@dataclass
class Tally:
    spec: TargetSpec
    #: The id of the run.
    run: str = ""
    description: str = ""
    #: Distinct executions that were judged. Confirming and shrinking do not count.
    cases: int = 0
    cells: Counter[Cell] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)
    failures: int = 0
    #: Cases that were not run because they were like many that hung or killed their worker.
    skipped: int = 0
    #: Timeouts, and kills from outside, that did not recur.
    hiccups: Counter[str] = field(default_factory=Counter)
    #: What the backend wants the user to hear.
    notices: list[str] = field(default_factory=list)
    errors: list[StridefuzzError] = field(default_factory=list)
    groups: Groups = field(default_factory=Groups)
    #: None until the target has been opened.
    todo: Cases | None = None
    #: Guards all of the above, so that a record never has cases as done without their failures.
    lock: threading.RLock = field(default_factory=threading.RLock)
    _seconds: float = 0.0
    _running_since: float | None = None

    @property
    def seconds(self) -> float:
        since = self._running_since
        return self._seconds + (0 if since is None else monotonic() - since)

    def start_clock(self) -> None:
        self._running_since = monotonic()

    def stop_clock(self) -> None:
        with self.lock:
            self._seconds, self._running_since = self.seconds, None

    @property
    def findings(self) -> list[Finding]:
        """The new bugs."""
        with self.lock:
            return [bug for bug in self.groups.bugs() if not bug.entry]

    @property
    def known(self) -> list[Finding]:
        """The open entries of the corpus that failures have matched."""
        with self.lock:
            return [bug for bug in self.groups.bugs() if bug.entry]

    @property
    def unexplained(self) -> int:
        """Failures that no finding explains, and that were not shrunk to see which bug they are."""
        with self.lock:
            return self.groups.unexplained()

    def add_bugs(self, bugs: Iterable[Finding]) -> None:
        """Takes in known bugs and stored findings, but none that a known bug or another run's finding explains."""
        for bug in bugs:
            group = self.groups[bug.verdict.key]
            other = group.finding_within(bug.signature)
            if other is None or (not other.entry and other.run == bug.run):
                group.findings.append(bug)
                if bug.unshrunk in (NO_TIME, TIME_RAN_OUT):
                    group.unfinished.append(bug)

    def add(self, progress: Progress) -> None:
        with self.lock:
            self._add_counts(progress.cells, progress.refusals, progress.notices)
            self.skipped += progress.skipped
            for key, signature, failures in progress.failures:
                self.groups.count(key, signature, failures)
                self.failures += failures
            for failure in progress.samples:
                self.groups.offer(failure)

    def note(self, error: StridefuzzError) -> None:
        """Each error is told once, however many lanes and cases meet it."""
        with self.lock:
            if all(_gist(error) != _gist(seen) for seen in self.errors):
                self.errors.append(error)

    def record(self) -> TargetRecord:
        with self.lock:
            findings = self.findings
            return TargetRecord(
                target=self.spec.stored,
                description=self.description,
                seconds=round(self.seconds, 3),
                left=self.todo.left() if self.todo else None,
                cells=list(self.cells.items()),
                refusals=dict(self.refusals),
                hiccups=dict(self.hiccups),
                notices=list(self.notices),
                failures=self.failures,
                skipped=self.skipped,
                ungrouped=self.groups.ungrouped,
                groups=self.groups.records(),
                known=[
                    KnownRecord(bug.entry, bug.found_after, bug.documents, bug.memory)
                    for bug in self.known
                    if bug.entry
                ],
                shrinking={each.path.name: each.smallest for each in findings if each.path and each.smallest},
                errors=[ErrorRecord(str(each), each.exit_status, isinstance(each, OwnFault)) for each in self.errors],
            )

    def add_record(self, record: TargetRecord) -> None:
        """Adds a run's counts. Its bugs come first, through `add_bugs`."""
        self.description = record.description or self.description
        self._seconds += record.seconds
        self._add_counts(record.cells, record.refusals, record.notices)
        _add_bounded(self.hiccups, record.hiccups)
        self.failures += record.failures
        self.skipped += record.skipped
        self.groups.ungrouped += record.ungrouped
        for group in record.groups:
            self.groups.restore(group)
        for stored in record.errors:
            kind = OwnFault if stored.is_own_fault else BadInput if stored.exit_status == 2 else Untested
            error = kind(stored.text)
            error.args = (stored.text,)
            self.note(error)

    def _add_counts(self, cells: list[tuple[Cell, int]], refusals: Mapping[str, int], notices: list[str]) -> None:
        for cell, cases in cells:
            self.cells[cell] += cases
            self.cases += cases
        _add_bounded(self.refusals, refusals)
        self.notices[:] = list(dict.fromkeys(self.notices + notices))[:_MOST_MESSAGES]


def _add_bounded(counts: Counter[str], more: Mapping[str, int]) -> None:
    for message, times in more.items():
        counts[message if message in counts or len(counts) < _MOST_MESSAGES else "for other reasons"] += times


def _gist(error: StridefuzzError) -> str:
    lines = str(error).splitlines() or [""]
    return without_numbers(lines[-1] if isinstance(error, OwnFault) else lines[0])
