"""Turns failures into findings, one for each bug, within the campaign's time for shrinking."""

import contextlib
from collections import Counter
from collections.abc import Callable
from math import inf
from pathlib import Path
from time import monotonic

from stridefuzz.campaign.site import Seat
from stridefuzz.campaign.tally import Tally
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.judge.verdict import Verdict
from stridefuzz.store.files import remove_folder, writing_to
from stridefuzz.store.finding import NO_TIME, TIME_RAN_OUT, Finding
from stridefuzz.triage import examine
from stridefuzz.triage.groups import Group
from stridefuzz.worker.client import OwnFault, Worker
from stridefuzz.worker.messages import Progress

# For one shrink, in a campaign with no time limit.
_LONGEST_SHRINK = 300.0
# Less than this is spent on starting workers.
_SHORTEST_SHRINK = 0.3
# How far past the deadline a failure may still be confirmed and documented.
_GRACE = 2.0
# These bound the disk that a campaign takes.
_MOST_FINDINGS, _MOST_FINDINGS_OF_A_KEY = 200, 16
# Once this many failures of a key have shrunk to an old bug, more are shrunk only in this share of the time.
_FREE_REPEATS, _SHARE_OF_REPEATS = 4, 0.1
# These announce themselves, whereas wrong bytes are what only a fuzzer finds.
_LOUD, _EARLY_SECONDS = (Kind.CRASH, Kind.REFUSED), 30.0
_UNCONFIRMED = (
    "there was no time to confirm it; go on with --resume --time 2m, or run with a longer --time or a shorter --timeout"
)
_KINDS = list(Kind)


def _needs_to_recur(verdict: Verdict) -> bool:
    """A loaded machine causes timeouts, and a short one kills: these are findings only if they recur."""
    return verdict.kind == Kind.HANG or verdict.summary.endswith("SIGKILL")


class Triage:
    """Shared by the lanes of a campaign.

    The first failure of a key gets its folder before anything else is done. A later one may be the same bug,
    so it stays in the run's record until its shrink has shown that it is not.
    """

    def __init__(self, tally: Tally, out: Path, deadline: float, jobs: int, announce: Callable[[Finding], None]):
        self._tally, self._groups, self._lock = tally, tally.groups, tally.lock
        self._out, self._deadline, self._jobs, self._announce = out, deadline, jobs, announce
        self._shrink_seconds = (deadline - monotonic()) * jobs / 2
        self._repeat_seconds = 0.0
        self._early_until, self._has_examined_loud = -inf, False
        #: A hang is a finding or a known bug, so further ones are only counted and need not be waited for.
        self.expects_hangs = False

    def favour_wrong_bytes(self) -> None:
        """For a campaign that fuzzes until its deadline: at first, all crashes and refusals but one wait."""
        self._early_until = monotonic() + min((self._deadline - monotonic()) / 3, _EARLY_SECONDS)

    def record(self, progress: Progress) -> None:
        with self._lock:
            self._tally.add(progress)
            for key, signature, _ in progress.failures:
                if bug := self._groups.explanation(key, signature):
                    self.expects_hangs |= bug.verdict.kind == Kind.HANG
                    if bug.entry and not bug.found_after:
                        bug.found_after = self._tally.seconds
                        self._groups[bug.verdict.key].unfinished.append(bug)

    @property
    def has_work(self) -> bool:
        with self._lock:
            return self._next_group() is not None

    def examine_next(self, seat: Seat) -> bool:
        """Takes one failure through to a finding, if one is waiting."""
        with self._lock:
            if (group := self._next_group()) is None:
                return False
            self._has_examined_loud |= group.kind in _LOUD and not group.findings
            finding = group.current = group.unfinished.pop(0) if group.unfinished else self._begin(group)
            group.examined += 1
        try:
            if finding.entry:
                self._illustrate(finding, seat.worker)
            else:
                self._examine(finding, group, seat)
        except OwnFault as fault:
            # It must cost neither the finding nor the rest of the night.
            self._tally.note(fault)
            if not finding.entry:
                finding.unshrunk = "stridefuzz itself failed on it"
                self._adopt(finding)
        except BaseException:
            with self._lock:
                group.unfinished.append(finding)
            raise
        finally:
            with self._lock:
                group.current = None
        return True

    def close(self, *, is_interrupted: bool) -> None:
        """Saves what was seen and not examined to the end. The lanes have ended."""
        for group in list(self._groups.by_key.values()):
            self._groups.drop_explained(group)
            if group.waiting and not (group.unfinished and group.new):
                with self._lock:
                    group.unfinished.append(self._begin(group))
            for finding in [finding for finding in group.unfinished if not finding.entry]:
                if _needs_to_recur(finding.verdict) and not finding.runs:
                    if not (is_interrupted or self._is_accounted_for(group)):
                        self._tally.note(Untested(f"{finding.verdict.summary}, and {_UNCONFIRMED}"))
                elif finding in group.findings or not self._is_accounted_for(group):
                    self._adopt(finding)

    def _begin(self, group: Group) -> Finding:
        failure, tally = group.waiting.pop(0), self._tally
        drawn = failure.drawn
        return Finding(tally.spec, drawn, drawn, failure.verdict, run=tally.run, found_after=tally.seconds)

    def _is_accounted_for(self, group: Group) -> bool:
        """Whether a failure of this key may go unexamined without hiding that something new fails."""
        return bool(group.new or group.repeated) or self._is_full()

    def _is_full(self) -> bool:
        return sum(len(group.new) for group in self._groups.by_key.values()) >= _MOST_FINDINGS

    def _next_group(self) -> Group | None:
        """Of the keys with something to examine, the one that has had the least attention."""
        ready = [group for group in self._groups.by_key.values() if group.waiting or group.unfinished]
        is_late = self._time_to_shrink() < _SHORTEST_SHRINK
        is_wasteful = self._repeat_seconds > _SHARE_OF_REPEATS * self._tally.seconds * self._jobs
        is_early = self._has_examined_loud and monotonic() < self._early_until
        for group in sorted(ready, key=lambda group: (bool(group.findings), group.examined, _KINDS.index(group.kind))):
            if group.current or (is_early and group.kind in _LOUD):
                continue
            self._groups.drop_explained(group)
            is_spent = is_late or (is_wasteful and group.repeated >= _FREE_REPEATS)
            is_spent |= len(group.new) >= _MOST_FINDINGS_OF_A_KEY or self._is_full()
            if group.unfinished or (group.waiting and not (is_spent and self._is_accounted_for(group))):
                return group
        return None

    def _time_to_shrink(self) -> float:
        # Half of what is left, so that the first bug does not leave the others unshrunk.
        share = self._shrink_seconds / 2 if self._shrink_seconds < inf else _LONGEST_SHRINK
        return min(max(share, min(self._shrink_seconds, 5.0)), self._deadline - monotonic())

    def _illustrate(self, known: Finding, worker: Worker) -> None:
        # The entry may be stale, which is for `replay` to say.
        with contextlib.suppress(BadInput, Untested):
            examine.document(known, worker, self._deadline + _GRACE)

    def _examine(self, finding: Finding, group: Group, seat: Seat) -> None:
        started, deadline, driver = monotonic(), self._deadline + _GRACE, seat.worker
        if not (finding.path or group.findings or _needs_to_recur(finding.verdict)):
            self._adopt(finding)
        if driver.opened.exclusive:
            driver.close()
        with seat.second_worker() as runner:
            if not finding.runs:
                seen = finding.verdict
                if not self._survives(finding, seen, examine.confirm(finding, runner, deadline)):
                    return
            if not finding.documents.versions:
                examine.document(finding, runner, deadline)
            if finding.path:
                finding.save(self._out)
            # The smaller case has to be confirmed and documented in its turn.
            closing = monotonic() - started
            seconds = min(self._time_to_shrink(), deadline - 1.5 * closing - monotonic())
            if not finding.recurrences:
                finding.unshrunk = "it did not recur"
            elif seconds >= _SHORTEST_SHRINK:
                examine.shrink(finding, driver, runner, monotonic() + seconds, deadline)
                with self._lock:
                    self._shrink_seconds -= monotonic() - started - closing
        self._conclude(finding, group, monotonic() - started)

    def _survives(self, finding: Finding, seen: Verdict, keys: set[str]) -> bool:
        """Whether a failure, first `seen` so, is still a bug of its own after its confirmation showed `keys`."""
        with self._lock:
            group, signature, key = self._groups[seen.key], finding.original.signature, finding.verdict.key
            if finding.is_flaky:
                # The judge tells kinds apart by running again, so a bug that comes and goes takes several keys.
                others = (self._groups.explanation(other, signature) for other in sorted(keys - {seen.key}))
                key = next((other.verdict.key for other in others if other and other.is_flaky), key)
            if _needs_to_recur(seen) and seen.key not in keys:
                group.counts -= Counter([signature])
                if keys:
                    self._groups.count(key, signature, 1)
                else:
                    self._tally.hiccups[seen.summary] += 1
                    self._tally.failures -= 1
                    return False
            elif key != seen.key:
                group.repeats[signature] = key, signature
            if key != seen.key:
                if finding in group.findings:
                    group.findings.remove(finding)
                if self._groups.explanation(key, signature):
                    self._discard(finding)
                    return False
            is_first = not self._groups[key].findings
        if is_first or finding.path:
            self._adopt(finding)
        return True

    def _conclude(self, finding: Finding, group: Group, seconds: float) -> None:
        with self._lock:
            home = self._groups[finding.verdict.key]
            # A timeout that did not recur says nothing of the next one.
            group = group if finding.original.signature in group.repeats else home
            group.repeats[finding.original.signature] = home.key, finding.signature
            if home.finding_within(finding.signature) not in (None, finding) and not finding.path:
                group.repeated += 1
                self._repeat_seconds += seconds
                return
            if finding.unshrunk in (NO_TIME, TIME_RAN_OUT) and group.repeated and not finding.path:
                # Others like it have shrunk to an old bug, and nothing says that this one would not.
                del group.repeats[finding.original.signature]
                self._repeat_seconds += seconds
                return
            if group is not home:
                group.repeats[finding.signature] = home.key, finding.signature
        self._adopt(finding)
        self._announce(finding)

    def _adopt(self, finding: Finding) -> None:
        with self._lock:
            home = self._groups[finding.verdict.key]
            if finding not in home.findings:
                home.findings.append(finding)
            self.expects_hangs |= finding.verdict.kind == Kind.HANG
        finding.save(self._out)

    def _discard(self, finding: Finding) -> None:
        if finding.path:
            with writing_to(self._out):
                remove_folder(finding.path)
