"""Turns failures into findings, one for each bug, within the campaign's time for shrinking."""

import shutil
import threading
from collections.abc import Callable
from math import inf
from pathlib import Path
from time import monotonic

from stridefuzz.campaign import examine
from stridefuzz.campaign.groups import Groups
from stridefuzz.campaign.tally import Tally
from stridefuzz.finding import Finding
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.verdict import Verdict
from stridefuzz.worker.client import Worker
from stridefuzz.worker.messages import Failure, Progress

# For one shrink, in a campaign with no time limit.
_LONGEST_SHRINK = 300.0
# Less than this is spent on starting workers.
_SHORTEST_SHRINK = 0.3


def _needs_to_recur(verdict: Verdict) -> bool:
    """A loaded machine causes timeouts, and a short one kills: these are findings only if they recur."""
    return verdict.kind == Kind.HANG or verdict.summary.endswith("SIGKILL")


class Triage:
    """Shared by the lanes of a campaign."""

    def __init__(
        self, tally: Tally, out: Path, deadline: float, shrink_seconds: float, announce: Callable[[Finding], None]
    ) -> None:
        self._tally, self._out, self._deadline, self._announce = tally, out, deadline, announce
        self._shrink_seconds = shrink_seconds
        self._groups = Groups()
        self._lock = threading.Lock()
        #: A hang has been confirmed, so further ones are only counted and need not be waited for.
        self.expects_hangs = False

    def record(self, progress: Progress) -> None:
        with self._lock:
            for key, signature, count in progress.failures:
                self._groups[key].counts[signature] += count
                self._tally.failures += count
            for failure in progress.samples:
                self._groups.offer(failure)

    def examine_next(self, driver: Worker) -> bool:
        """Takes one failure through to a finding, if one is waiting. `driver` is the lane's own worker."""
        with self._lock:
            failure = self._groups.take(only_unreported=self._time_to_shrink() < _SHORTEST_SHRINK)
        if failure is None:
            return False
        if driver.opened.exclusive:
            driver.close()
        with Worker(driver.launch) as runner:
            self._examine(failure, driver, runner)
        self._groups[failure.verdict.key].current = None
        return True

    def close(self) -> None:
        """Saves what was seen and not confirmed, and completes the tally. The lanes have ended."""
        for group in self._groups.by_key.values():
            failure = group.current or next(iter(group.waiting), None)
            if failure and not group.findings and not _needs_to_recur(failure.verdict):
                group.findings.append(self._finding(failure))
                group.findings[0].save(self._out)
        self._tally.findings = self._groups.findings()
        self._tally.unexplained = self._groups.unexplained()

    def _finding(self, failure: Failure) -> Finding:
        return Finding(self._tally.spec, failure.drawn, failure.drawn, failure.verdict)

    def _time_to_shrink(self) -> float:
        # Half of what is left, so that the first bug does not leave the others unshrunk.
        share = self._shrink_seconds / 2 if self._shrink_seconds < inf else _LONGEST_SHRINK
        return min(max(share, min(self._shrink_seconds, 5.0)), self._deadline - monotonic())

    def _examine(self, failure: Failure, driver: Worker, runner: Worker) -> None:
        finding = self._finding(failure)
        examine.confirm(finding, runner)
        with self._lock:
            if not finding.recurrences and _needs_to_recur(failure.verdict):
                self._tally.hiccups[failure.verdict.summary] += 1
                return
            # In a fresh worker the failure may have shown another key. Both then stand for one bug.
            groups = [self._groups[key] for key in dict.fromkeys((finding.verdict.key, failure.verdict.key))]
            if known := groups[0].explanation(finding.drawn.signature):
                groups[-1].findings.append(known)
                return
            finding.save(self._out)
            for group in groups:
                group.findings.append(finding)
            self.expects_hangs |= finding.verdict.kind == Kind.HANG
        examine.document(finding, runner)
        finding.save(self._out)
        if not finding.recurrences:
            finding.unshrunk = "it did not recur"
        elif (seconds := self._time_to_shrink()) >= _SHORTEST_SHRINK:
            started = monotonic()
            examine.shrink(finding, driver, runner, started + seconds)
            with self._lock:
                self._shrink_seconds -= monotonic() - started
        with self._lock:
            is_repeat = groups[0].explanation(finding.drawn.signature) is not finding
            for group in groups if is_repeat else ():
                group.findings.remove(finding)
        if is_repeat:
            assert finding.path
            shutil.rmtree(finding.path)
        else:
            finding.save(self._out)
            self._announce(finding)
