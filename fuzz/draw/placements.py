"""Draws where a campaign's buffers lie, for all the cases of a shape at once."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from stridefuzz.draw.sources import Choice, RandomDraw, Swarm
from stridefuzz.oracles.case.buffer import PAGE, Placement
from stridefuzz.oracles.case.rows import END

Row = tuple[Placement, ...]

# The widest vector or cache line, in bytes; and the least number of offsets for a buffer that is aligned to more.
_LINE, _FEWEST_OFFSETS = 128, 8
# The chance that a buffer lies in the same way as the one before. Many bugs need two odd addresses, or two even ones.
_SAME_WAY = 0.5
# Rows that came twice are drawn again, this often each: within a line if it has this many offsets, or else anywhere.
_TRIES, _ENOUGH_OFFSETS = 4, 32
_TURN = 1 << 30


@cache
def _anywhere(align: int) -> Row:
    return (*range(0, PAGE, align), "end")


@cache
def _within_a_line(align: int) -> Row:
    """Ordered by their lowest bit first, so that numbers spread over the whole are spread over each alignment."""
    offsets = range(0, min(max(_LINE, _FEWEST_OFFSETS * align), PAGE), align)
    return tuple(sorted(offsets, key=lambda offset: f"{offset:012b}"[::-1]))


@cache
def _ways(align: int) -> tuple[Row, ...]:
    """Equally likely sets to choose from. An empty one stands for the offset of the buffer before."""
    at_a_guard: Row = ("end", "end", "end", 0, 0)
    powers = tuple(offset for shift in (0, 0, 0, 1, 1, 2, 3, 4, 5, 6, 7) if (offset := align << shift) < PAGE) or (0,)
    return (*[at_a_guard] * 9, *[powers] * 3, (), (), _within_a_line(align), _anywhere(align))


@cache
def _steps(count: int) -> list[int]:
    """Fractions of a turn whose multiples fill a cube evenly: the powers of 1/x, where x ** (count + 1) = x + 1."""
    root = 2.0
    for _ in range(64):
        root = (1 + root) ** (1 / (count + 1))
    return [int(_TURN / root ** (power + 1)) | 1 for power in range(count)]


def draw_placements(random: Callable[[], float], aligns: Sequence[int], numbers: range, phase: int) -> list[Row]:
    """Distinct rows for the cases with these numbers, or fewer if there are too few to go round.

    There is a step of a sweep through the combinations of offsets within a line for each odd number, from where
    `phase` says, and a roll of dice for each even one.
    """
    swept = [(phase + number // 2) % _TURN for number in numbers[1 - numbers.start % 2 :: 2]]
    columns = []
    for align, step in zip(aligns, _steps(len(aligns)), strict=True):
        offsets = _within_a_line(align)
        size = len(offsets)
        columns.append([offsets[at * step % _TURN * size // _TURN] for at in swept])
    ways = [_ways(align) for align in aligns]
    rolled = [_roll(random, aligns, ways) for _ in range(len(numbers) - len(swept))]
    rows = dict.fromkeys([*rolled[:1], *zip(*columns, strict=True), *rolled[1:]])
    spare = [
        _anywhere(align) if len(_within_a_line(align)) < _ENOUGH_OFFSETS else _within_a_line(align) for align in aligns
    ]
    for _ in range(_TRIES * (len(numbers) - len(rows))):
        rows[tuple([options[int(random() * len(options))] for options in spare])] = None
        if len(rows) == len(numbers):
            break
    return list(rows)


def _roll(random: Callable[[], float], aligns: Sequence[int], ways: list[tuple[Row, ...]]) -> Row:
    row: list[Placement] = []
    way = 0
    placement: Placement = 0
    for align, sets in zip(aligns, ways, strict=True):
        if not row or random() >= _SAME_WAY:
            way = int(random() * len(sets))
        if options := sets[way]:
            placement = options[int(random() * len(options))]
        elif placement != "end":
            placement &= -align
        row.append(placement)
    return tuple(row)


def draw_in_classes(draw: RandomDraw, swarm: Swarm, aligns: Sequence[int], unit: int) -> Row:
    """The swarm says which offsets are multiples of `unit`. In half of all swarms each is, as in real use."""
    row, are_all_aligned = [], swarm.setting("aligned", 2, None)
    for slot, align in enumerate(aligns):
        step = max(align, unit)
        is_aligned = align >= unit or are_all_aligned or swarm.setting(f"aligned {slot}", 2, None)
        row.append(step * draw.below(PAGE // step) + (0 if is_aligned else align * (1 + draw.below(unit // align - 1))))
    return tuple(row)


def as_array(rows: Sequence[Row]) -> np.ndarray:
    return np.array([[END if at == "end" else at for at in row] for row in rows], np.int64)


def placement_choice(placement: Placement, align: int) -> Choice:
    """What makes `Draw.placement` give this one."""
    return (PAGE if placement == "end" else placement) // align, PAGE // align
