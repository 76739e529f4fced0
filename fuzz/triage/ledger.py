"""What the failures of a campaign on one target have come to."""

import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from time import monotonic

from stridefuzz.oracles.case.errors import StridefuzzError
from stridefuzz.oracles.judge.symptom import without_numbers
from stridefuzz.store.finding import NO_TIME, TIME_RAN_OUT, Finding
from stridefuzz.targets.names import TargetSpec
from stridefuzz.triage.groups import Groups
from stridefuzz.worker.client import OwnFault


@dataclass
class Ledger:
    spec: TargetSpec
    #: The id of the run.
    run: str = ""
    #: Cases that failed.
    failures: int = 0
    #: Timeouts, and kills from outside, that did not come again.
    did_not_recur: Counter[str] = field(default_factory=Counter)
    #: What the user should hear even if no case fails.
    notices: list[str] = field(default_factory=list)
    errors: list[StridefuzzError] = field(default_factory=list)
    groups: Groups = field(default_factory=Groups)
    #: Guards all fields, so that a record never has cases as done without their failures.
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
        """Failures that no bug explains, and that were not shrunk to see which bug they are."""
        with self.lock:
            return self.groups.unexplained()

    def add_findings(self, findings: Iterable[Finding]) -> None:
        """Takes in stored findings, but none that a finding of another run explains or has the case of."""
        groups = self.groups
        for finding in findings:
            key, others = finding.verdict.key, [other for other in groups.new if other.run != finding.run]
            alike = (
                other
                for other in others
                if groups.explanation(key, finding.signature) is other or finding.is_like(other)
            )
            if other := next(alike, None):
                groups.explain(key, finding.signature, other)
                continue
            groups.add(finding)
            if finding.unshrunk in (NO_TIME, TIME_RAN_OUT):
                groups[key].unfinished.append(finding)

    def note(self, error: StridefuzzError) -> None:
        """Each error is told once, however many lanes and cases meet it."""
        with self.lock:
            if all(_gist(error) != _gist(seen) for seen in self.errors):
                self.errors.append(error)


def _gist(error: StridefuzzError) -> str:
    lines = str(error).splitlines() or [""]
    return without_numbers(lines[-1] if isinstance(error, OwnFault) else lines[0])
