"""Which failure is examined next, and for how long."""

from math import inf
from time import monotonic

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
_SHARE_OF_REPEATS, _FREE_REPEATS = 0.15, 4
# These announce themselves, whereas wrong bytes are what only a fuzzer finds.
_LOUD, _EARLY_SECONDS = (Kind.CRASH, Kind.REFUSED), 30.0
_KINDS = list(Kind)


class Schedule:
    """Its caller holds the ledger's lock."""

    def __init__(self, ledger: Ledger, deadline: float, jobs: int) -> None:
        self._ledger, self._groups, self.deadline, self._jobs = ledger, ledger.groups, deadline, jobs
        self._shrink_seconds = (deadline - monotonic()) * jobs / 2
        self._repeat_seconds = 0.0
        self._early_until, self._has_examined_loud = -inf, False

    def favour_wrong_bytes(self) -> None:
        """For a campaign that fuzzes until its deadline: at first, all crashes and refusals but one wait."""
        self._early_until = monotonic() + min((self.deadline - monotonic()) / 3, _EARLY_SECONDS)

    def next_group(self) -> Group | None:
        """Of the keys with something to examine, the one that has had the least attention."""
        ready = [group for group in self._groups.by_key.values() if group.waiting or group.unfinished or group.unproven]
        is_early = self._has_examined_loud and monotonic() < self._early_until
        for group in sorted(ready, key=_turn):
            if not (group.current or (is_early and group.kind in _LOUD)):
                self._groups.drop_explained(group)
                if group.unfinished or self._is_worth_it(group):
                    return group
        return None

    def begin(self, group: Group) -> None:
        self._has_examined_loud |= group.kind in _LOUD and not group.explanations
        group.examined += 1

    def time_to_shrink(self) -> float:
        # Half of what is left, so that the first bug does not leave the others unshrunk.
        share = self._shrink_seconds / 2 if self._shrink_seconds < inf else _LONGEST_SHRINK
        return min(max(share, min(self._shrink_seconds, 5.0)), self.deadline - monotonic())

    def spend_on_shrinking(self, seconds: float) -> None:
        self._shrink_seconds -= seconds

    def spend_on_repeat(self, seconds: float) -> None:
        """Time that has gone into a failure which turned out to be an old bug."""
        self._repeat_seconds += seconds

    def is_full(self) -> bool:
        return len(self._groups.new) >= _MOST_FINDINGS

    def _is_worth_it(self, group: Group) -> bool:
        if self.is_full() or len(group.new) >= _MOST_FINDINGS_OF_A_KEY:
            return False
        is_late = self.time_to_shrink() < SHORTEST_SHRINK
        is_wasteful = self._repeat_seconds > _SHARE_OF_REPEATS * self._ledger.seconds * self._jobs
        if not group.waiting:
            return bool(group.unproven) and not (is_late or is_wasteful)
        if not group.new:
            # Nothing yet says that something new fails. With no time to shrink it, it can still be confirmed.
            return not (is_late and group.repeated)
        return not (is_late or (is_wasteful and group.repeated >= _FREE_REPEATS))


def _turn(group: Group) -> tuple[bool, bool, int, int]:
    return not (group.waiting or group.unfinished), bool(group.explanations), group.examined, _KINDS.index(group.kind)
