"""The cases of one shape of a user's kernel, each with data and placements of its own."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

import numpy as np

from stridefuzz.draw.placements import Row, as_array, draw_placements
from stridefuzz.oracles.case.data import mix
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.structure import KINDS, STARTS, structured

# Making placements and data takes longer than a quick kernel does, so the shapes of one epoch share so many rows of
# placements, and so many zones of data.
_ROWS, _ZONES = 1 << 13, 4 * KINDS
# The cases of a shape take their data from so many zones.
_ZONES_OF_A_SHAPE = 4
# Placements are made so many at a time, and fewer for a campaign's first cases.
_PAGE, _FIRST_PAGE = 256, 16


class Page(NamedTuple):
    rows: list[Row]
    array: np.ndarray

    def place_of(self, index: int) -> int:
        return index % len(self.rows)


def _epoch(index: int) -> int:
    """They grow with the campaign, up to as many cases as the zones have starts."""
    bits = min(max(index.bit_length() - 3, 15), 17)
    return (index >> bits << bits) or -(max(index, _PAGE // 4).bit_length() // 2)


@lru_cache(maxsize=256)
def _page(seed: int, aligns: tuple[int, ...], numbers: range) -> Page:
    """Where there are too few placements to go round, they come again."""
    size = len(numbers)
    rows = draw_placements(Random(mix(seed, 5, numbers.start)).random, aligns, numbers, mix(seed, 3))
    # Neighbouring cases take neighbouring rows, and need some of each sort.
    rows = [rows[at * 101 % size] for at in range(size)] if len(rows) == size else (rows * size)[:size]
    return Page(rows, as_array(rows))


def page_of(seed: int, aligns: tuple[int, ...], numbers: range) -> Page:
    """With a row for each case of a shape."""
    size = max(len(numbers), _PAGE if numbers.start >= _PAGE // 2 else _FIRST_PAGE)
    start = max(_epoch(numbers.start), 0) // 4 + numbers.start % _ROWS // size * size
    return _page(seed, aligns, range(start, start + size))


def data_seeds(seed: int, index: int, turn: int, count: int = 1) -> range:
    """Of one zone, for `count` cases of the shape at `index`. Neighbouring turns have none in common."""
    zone = (1 + mix(seed, 6, _epoch(index)) % (1 << 32)) * _ZONES + turn * 11 % _ZONES
    # An odd step brings each pattern of the data to each place in a vector. The prime divides no such step.
    step = STARTS // count - 1
    first = zone * STARTS + turn // _ZONES * 1009 % step
    return range(first, first + count * step, step)


class Variations(Sequence[Case]):
    """They are made only when asked for. With no page, all lie where the first does."""

    def __init__(self, first: Case, numbers: range, page: Page | None, seed: int) -> None:
        self._first, self._numbers, self._page, self._seed = first, numbers, page, seed
        self._at, self._run = page.place_of(numbers.start) if page else 0, max(len(numbers) // _ZONES_OF_A_SHAPE, 1)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, row: Any) -> Any:
        if row == 0:
            return self._first
        if isinstance(row, slice):
            return [self[each] for each in range(len(self))[row]]
        row, first = range(len(self))[row], self._first
        placements = self._page.rows[self._at + row] if self._page else first.placements
        data = self._data_seeds(row // self._run)[row % self._run] if row else first.data_seed
        return Case(
            first.op, first.buffers, first.knobs, first.may_refuse, first.seed, placements, first.data, (), data
        )

    def placements(self, rows: range) -> np.ndarray:
        if not self._page:
            return as_array([self._first.placements] * len(rows))
        return self._page.array[self._at + rows.start : self._at + rows.stop]

    def inputs(self, rows: range) -> dict[str, np.ndarray]:
        """The bit patterns of the inputs whose data is new, for some cases after the first. The rows may overlap."""
        assert rows.start
        first, run, parts = self._first, self._run, []
        for part in range(rows.start // run, -(-rows.stop // run)):
            seeds = self._data_seeds(part)[max(rows.start - part * run, 0) : rows.stop - part * run]
            zone, start = divmod(seeds[0], STARTS)
            parts.append((zone, range(start, start + len(seeds) * seeds.step, seeds.step)))
        return {
            buffer.name: _joined([structured(buffer, *part, slot, first.data) for part in parts])
            for slot, buffer in enumerate(first.buffers)
            if buffer.is_free
        }

    def _data_seeds(self, part: int) -> range:
        start = self._numbers.start
        return data_seeds(self._seed, start, start // self._run + part, self._run)


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    if len(parts) == 1:
        return parts[0]
    # By itself, numpy would lay the result out by the strides of the parts.
    return np.concatenate(parts, out=np.empty((sum(map(len, parts)), parts[0].shape[1]), parts[0].dtype))
