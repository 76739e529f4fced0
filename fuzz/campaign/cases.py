"""Which cases of the sequence are still to run."""

import sys
from collections.abc import Iterable

from stridefuzz.draw.stretches import PERIOD


def shard_of(cases: int, shard: tuple[int, int], per_kernel: int) -> range:
    """One of N stretches of the first `cases` cases. Where it can, it splits no kernel."""
    number, shards = shard
    step = per_kernel if cases >= shards * per_kernel else 1
    # With no end to the cases, each shard begins where guided ones do.
    step = PERIOD if cases == sys.maxsize else step
    start, stop = (cases * part // shards // step * step for part in (number - 1, number))
    return range(start, stop if number < shards else sys.maxsize)


class Cases:
    """Each case is free, held by a lane, or done. Lanes take them in order, up to `stop`."""

    def __init__(self, left: Iterable[range], stop: int = sys.maxsize) -> None:
        self._free = sorted(filter(None, left), key=lambda part: part.start)
        self._held: set[range] = set()
        self.stop = stop

    @property
    def free(self) -> int:
        return sum(max(min(part.stop, self.stop) - part.start, 0) for part in self._free)

    def left(self) -> list[tuple[int, int]]:
        return sorted((part.start, part.stop) for part in (*self._free, *self._held))

    def claim(self, batches: int, per_batch: int) -> range:
        """The next cases, up to the end of a batch. Empty once there are none."""
        if not self.free:
            return range(0)
        first = self._free[0]
        claimed = range(first.start, min((first.start // per_batch + batches) * per_batch, first.stop, self.stop))
        self._free[:1] = filter(None, [range(claimed.stop, first.stop)])
        self._held.add(claimed)
        return claimed

    def finish(self, claimed: range, still_held: Iterable[range]) -> None:
        self._held.remove(claimed)
        self._held.update(filter(None, still_held))

    def give_back(self, claimed: Iterable[range]) -> None:
        for part in claimed:
            self._held.remove(part)
            self._free.append(part)
        self._free.sort(key=lambda part: part.start)
