"""Keeps old hangs and crashes from eating a campaign's time, where each costs as much as thousands of passes."""

from collections.abc import Iterable

from stridefuzz.campaign.tally import Tally
from stridefuzz.worker.messages import Stall, StallClass, Thinning

_SHARE_OF_TIME = 0.1


class Stalls:
    def __init__(self, tally: Tally, jobs: int) -> None:
        self._tally, self._jobs, self._earlier = tally, jobs, tally.seconds
        self._classes: frozenset[StallClass] = frozenset()
        self._signatures: frozenset[frozenset[str]] = frozenset()
        self._seconds = 0.0

    def record(self, stalls: Iterable[Stall]) -> None:
        with self._tally.lock:
            for stall in stalls:
                if bug := self._tally.groups.explanation(stall.key, stall.signature):
                    self._seconds += stall.seconds
                    if bug.signature:
                        self._signatures |= {bug.signature}
                    else:
                        self._classes |= {stall.stall_class}

    def thinning(self) -> Thinning:
        """All cases run while stalls are within their share of the time."""
        share = _SHARE_OF_TIME * (self._tally.seconds - self._earlier) * self._jobs
        return Thinning(self._classes, self._signatures) if self._seconds > share else Thinning()
