"""Keeps old hangs and crashes from eating a campaign's time, where each costs as much as thousands of passes."""

from collections.abc import Iterable

from msgspec.structs import replace

from stridefuzz.campaign.tally import Tally
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.triage.schedule import Schedule
from stridefuzz.worker.messages import Stall, Thinning

_SHARE_OF_TIME = 0.1


class Stalls:
    def __init__(self, tally: Tally, jobs: int, schedule: Schedule) -> None:
        self._tally, self._jobs, self._schedule, self._earlier = tally, jobs, schedule, tally.seconds
        self._thinning = Thinning()
        self._seconds = 0.0

    def record(self, stalls: Iterable[Stall]) -> None:
        groups = self._tally.groups
        with self._tally.lock:
            for stall in stalls:
                needed, bug = groups[stall.key].match(stall.features)
                if bug is None and not stall.features:
                    continue
                self._schedule.spend(Kind.HANG, stall.seconds)
                self._seconds += stall.seconds
                if bug is None:
                    # It may have long to wait for its shrink, while each other case of its kernel fails alike.
                    self._thinning = replace(self._thinning, signatures=self._thinning.signatures | {stall.features})
                elif extents := {each for each in groups.extents if each.feature in needed and each.has_trigger}:
                    self._thinning = replace(self._thinning, extents=self._thinning.extents | extents)
                elif bug.signature:
                    self._thinning = replace(self._thinning, signatures=self._thinning.signatures | {bug.signature})
                else:
                    self._thinning = replace(self._thinning, classes=self._thinning.classes | {stall.stall_class})

    def thinning(self) -> Thinning:
        """All cases run while stalls are within their share of the time."""
        share = _SHARE_OF_TIME * (self._tally.seconds - self._earlier) * self._jobs
        return self._thinning if self._seconds > share else Thinning()
