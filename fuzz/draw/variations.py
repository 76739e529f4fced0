"""The cases of one shape of a user's kernel, each with data and placements of its own."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

import numpy as np

from stridefuzz.draw.placements import Row, as_array, draw_placements
from stridefuzz.oracles.case.data import mix
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.structure import KINDS, STARTS, structured

#: No shape has more cases.
MOST = 256
# Making placements and data takes longer than a quick kernel does, so neighbouring shapes share them: so many pages
# of placements, and so many zones of data, for each so many cases.
_PAGES, _ZONES, _EPOCH = 32, 4 * KINDS, 1 << 16
# The cases of a shape take their data from so many zones.
_ZONES_OF_A_SHAPE = 4


class Page(NamedTuple):
    rows: list[Row]
    array: np.ndarray


@lru_cache(maxsize=8 * _PAGES)
def _page(seed: int, aligns: tuple[int, ...], number: int) -> Page:
    """Where there are too few placements to go round, they come again."""
    numbers = range(number * MOST, (number + 1) * MOST)
    rows = draw_placements(Random(mix(seed, 5, number)).random, aligns, numbers, mix(seed, 3))
    # Neighbouring cases take neighbouring rows, and need some of each sort.
    rows = [rows[at * 101 % len(rows)] for at in range(MOST)] if len(rows) == MOST else (rows * MOST)[:MOST]
    return Page(rows, as_array(rows))


def page_of(seed: int, aligns: tuple[int, ...], index: int) -> Page:
    return _page(seed, aligns, index // _EPOCH * _PAGES + index // MOST % _PAGES)


def data_seeds(seed: int, index: int, dice: int, count: int = 1, part: int = 0) -> range:
    """Of one zone, for `count` cases of the shape that starts at `index`."""
    # A campaign's first cases go through its zones faster.
    epoch = index // (_EPOCH // 2) or -(index.bit_length() // 2)
    zone = (1 + mix(seed, 6, epoch) % (1 << 32)) * _ZONES + (dice + part * 11) % _ZONES
    # An odd step brings each pattern of the data to each place in a vector.
    step = STARTS // count - 1
    first = zone * STARTS + dice // _ZONES % (step + count)
    return range(first, first + count * step, step)


class Variations(Sequence[Case]):
    """They are made only when asked for. With no page, all lie where the first does."""

    def __init__(self, first: Case, numbers: range, page: Page | None, seed: int, dice: int) -> None:
        self._first, self._numbers, self._page, self._seed, self._dice = first, numbers, page, seed, dice
        self._at, self._run = numbers.start % MOST, max(len(numbers) // _ZONES_OF_A_SHAPE, 1)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, row: Any) -> Any:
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
        """The bit patterns of the inputs whose data is new, for some cases after the first."""
        assert rows.start
        first, run, parts = self._first, self._run, []
        for part in range(rows.start // run, -(-rows.stop // run)):
            seeds = self._data_seeds(part)[max(rows.start - part * run, 0) : rows.stop - part * run]
            zone, start = divmod(seeds[0], STARTS)
            parts.append((zone, range(start, start + len(seeds) * seeds.step, seeds.step)))
        return {
            buffer.name: np.concatenate(
                [structured(buffer, *part, slot, first.data) for part in parts],
                out=np.empty((len(rows), buffer.length), DTYPES[buffer.dtype].pattern),
            )
            for slot, buffer in enumerate(first.buffers)
            if buffer.is_free
        }

    def _data_seeds(self, part: int) -> range:
        return data_seeds(self._seed, self._numbers.start, self._dice, self._run, part)
