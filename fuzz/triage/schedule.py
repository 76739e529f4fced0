"""Which failure is examined next, and for how long."""

from math import inf
from time import monotonic

from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.triage.groups import Group
from stridefuzz.triage.ledger import Ledger

#: Less than this is spent on starting workers.
SHORTEST_SHRINK = 0.3
# For one shrink, in a campaign with no time limit.
_LONGEST_SHRINK = 300.0
# These bound the disk that a campaign takes.
_MOST_FINDINGS, _MOST_FINDINGS_OF_A_KEY = 200, 16
# Failures that are likely to be old bugs are shrunk in this share of the time. This many of a key are free.
_SHARE_OF_REPEATS, _FREE_REPEATS = 0.1, 4
# Of a campaign's time, for all that is not exploring. A short one may take half, up to these seconds.
_SHARE, _SHORT_SECONDS = 1 / 3, 15.0
# These announce themselves, whereas wrong bytes are what only a fuzzer finds.
_LOUD = (Kind.CRASH, Kind.REFUSED)
_KINDS = list(Kind)


class Schedule:
    """Its caller holds the ledger's lock."""

    def __init__(self, ledger: Ledger, deadline: float, jobs: int) -> None:
        self._ledger, self._groups, self.deadline, self._jobs = ledger, ledger.groups, deadline, jobs
        seconds = deadline - monotonic()
        self._is_short = seconds * _SHARE < _SHORT_SECONDS
        #: What is left for examining failures and waiting out hangs.
        self._spare_seconds = max(seconds * _SHARE, min(seconds / 2, _SHORT_SECONDS)) * jobs
        #: Of that, for failures that only a shrink can tell apart.
        self._reserve = self._spare_seconds / 2
        self._repeat_seconds = self._loud_seconds = 0.0
        self._favours_wrong_bytes = self._has_examined_loud = False

    def favour_wrong_bytes(self) -> None:
        """For a campaign that fuzzes until its deadline: crashes and refusals get the time that others leave."""
        self._favours_wrong_bytes = self.deadline < inf

    def next_group(self) -> Group | None:
        """Of the keys with something to examine, the one that has had the least attention."""
        ready = [group for group in self._groups.by_key.values() if group.waiting or group.unfinished or group.unproven]
        for group in sorted(ready, key=_turn):
            if not (group.current or self._must_wait(group)):
                self._groups.drop_explained(group)
                if group.unfinished or self._is_worth_it(group):
                    return group
        return None

    def begin(self, group: Group) -> None:
        self._has_examined_loud |= group.kind in _LOUD and not group.explanations
        group.examined += 1

    def time_to_shrink(self) -> float:
        # Part of what is left, so that the first bug does not leave the others unshrunk.
        share = self._spare_seconds / (2 if self._is_short else 3) if self._spare_seconds < inf else _LONGEST_SHRINK
        return min(max(share, min(self._spare_seconds, 5.0)), self.deadline - monotonic())

    def puts_off_shrink(self, verdict: Verdict) -> bool:
        """Only that of a bug which its key names. Whether other bugs of a case belong to it, only a shrink tells."""
        is_ahead = self._loud_is_ahead() if verdict.kind in _LOUD else self._spare_seconds < self._reserve
        return verdict.bug.is_precise and not verdict.bugs[1:] and not self._is_short and is_ahead and self._is_saving()

    def spend(self, kind: Kind, seconds: float) -> None:
        """Time that went into a failure, and so not into exploring."""
        self._spare_seconds -= seconds
        self._loud_seconds += seconds * (kind in _LOUD)

    def spend_on_repeat(self, seconds: float) -> None:
        """Time that has gone into a failure which turned out to be an old bug."""
        self._repeat_seconds += seconds

    def is_spent(self) -> bool:
        """A short campaign confirms its failures whatever that takes."""
        return self._spare_seconds <= 0 and not self._is_short

    def is_full(self) -> bool:
        return len(self._groups.new) >= _MOST_FINDINGS

    def _must_wait(self, group: Group) -> bool:
        if _is_put_off(group):
            return self.puts_off_shrink(group.unfinished[0].verdict)
        is_saved_at_once = not group.explanations and any(
            self.puts_off_shrink(each.verdict) for each in group.waiting[:1]
        )
        is_loud = group.kind in _LOUD and not is_saved_at_once
        return is_loud and self._has_examined_loud and self._loud_is_ahead() and self._is_saving()

    def _loud_is_ahead(self) -> bool:
        """They take a quarter of the time that is spare so far. The first never waits."""
        return self._loud_seconds > _SHARE / 4 * self._ledger.seconds * self._jobs

    def _is_saving(self) -> bool:
        """Spare time is kept for what may still come, until the end."""
        is_the_end = (self.deadline - monotonic()) * self._jobs <= self._spare_seconds
        return self._favours_wrong_bytes and not (is_the_end or self.is_spent())

    def _is_worth_it(self, group: Group) -> bool:
        if self.is_full() or len(group.new) >= _MOST_FINDINGS_OF_A_KEY:
            return False
        if self.is_spent():
            # The first failure of a key still gets its reproducer, which takes no time, but for a hang's second run.
            return bool(group.waiting) and not group.explanations and not group.examined
        is_late = self.time_to_shrink() < SHORTEST_SHRINK
        is_wasteful = self._repeat_seconds > _SHARE_OF_REPEATS * self._ledger.seconds * self._jobs
        if not group.waiting:
            return bool(group.unproven) and not (is_late or is_wasteful)
        if not group.new:
            # Nothing yet says that something new fails. With no time to shrink it, it can still be confirmed.
            return not (is_late and group.repeated)
        return not (is_late or (is_wasteful and group.repeated >= _FREE_REPEATS))


def _is_put_off(group: Group) -> bool:
    return any(finding.path and finding.verdict.bug.is_precise for finding in group.unfinished[:1])


def _turn(group: Group) -> tuple[bool, bool, int, int]:
    """A finding whose shrink was put off has had no attention yet."""
    is_explained, examined = (False, 0) if _is_put_off(group) else (bool(group.explanations), group.examined)
    return not (group.waiting or group.unfinished), is_explained, examined, _KINDS.index(group.kind)
