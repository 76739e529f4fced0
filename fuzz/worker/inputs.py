"""Counts distinct inputs in fixed memory, by keeping the smallest of their hashes.

Such samples can be joined in any order, so workers, shards and resumed runs come to one number.
"""

from collections.abc import Iterable
from functools import cache
from hashlib import blake2b

import msgspec
import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.model import Case

#: Up to so many inputs the count is exact. Beyond, its standard error is 1.6%.
KEPT = 4096
# Of each buffer, so many words count. Inputs that differ only after them are taken for one.
_WORDS = 512
_ODD = np.uint64(0x9E3779B97F4A7C15)


@cache
def _weights() -> np.ndarray:
    return _spread(np.arange(1, 2 * _WORDS, dtype=np.uint64)) | np.uint64(1)


def _spread(hashes: np.ndarray) -> np.ndarray:
    for _ in range(3):
        hashes = (hashes ^ hashes >> np.uint64(29)) * _ODD
    return hashes


def hash_of_arguments(case: Case) -> int:
    op = replace(case.op, drawn=()) if isinstance(case.op, Call) else case.op
    return int.from_bytes(blake2b(msgspec.msgpack.encode((op, case.buffers, case.knobs)), digest_size=8).digest())


def _hashes_of_data(slot: int, rows: np.ndarray) -> np.ndarray:
    length = rows.shape[1]
    words, weights = min(length // 8, _WORDS), _weights()[slot:]
    if not words:
        return rows @ weights[:length]
    # The last word may overlap the others.
    first, last = rows[:, : 8 * words].view(np.uint64), rows[:, -8:].view(np.uint64)[:, 0]
    # Each is the quicker way to the same sums.
    sums = first @ weights[:words] if len(rows) == 1 else np.einsum("ij,j->i", first, weights[:words])
    return sums + last * weights[words]


def _smallest(hashes: np.ndarray) -> np.ndarray:
    """Each once. `np.unique` takes several times as long, and imports `numpy.ma`."""
    ordered = np.sort(hashes)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])[:KEPT]


class Inputs:
    def __init__(self) -> None:
        self._smallest = np.zeros(0, np.uint64)
        self._waiting: list[np.ndarray] = []

    def add_rows(self, arguments: int, data: Iterable[tuple[int, np.ndarray]]) -> None:
        """`data` has rows of bytes for the inputs in these slots. Where all rows are equal, one is enough."""
        hashes = np.array([arguments], np.uint64)
        for slot, rows in data:
            hashes = hashes + _hashes_of_data(slot, rows)
        self._waiting.append(hashes)

    def take_new(self) -> bytes:
        """A sample of those that were added since the last call, less any that cannot matter."""
        if not self._waiting:
            return b""
        hashes, self._waiting = _spread(np.concatenate(self._waiting)), []
        if self._smallest.size == KEPT:
            hashes = hashes[hashes < self._smallest[-1]]
        self.join(new := _smallest(hashes).tobytes())
        return new

    def join(self, sample: bytes) -> None:
        if sample:
            self._smallest = _smallest(np.concatenate([self._smallest, np.frombuffer(sample, np.uint64)]))

    @property
    def sample(self) -> bytes:
        return self._smallest.tobytes()

    @property
    def count(self) -> int:
        return (
            self._smallest.size if self._smallest.size < KEPT else ((KEPT - 1) << 64) // (int(self._smallest[-1]) + 1)
        )
