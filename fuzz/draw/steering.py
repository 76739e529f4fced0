"""Changes the choices of a case: at random, or so that a comparison in the kernel comes out the other way."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from stridefuzz.draw.sources import Choice, RecordingDraw
from stridefuzz.oracles.case.buffer import Placement


class _Size(NamedTuple):
    position: int
    value: int
    step: int


class SizedDraw(RecordingDraw):
    """Makes the given choices, and notes which of them are sizes or offsets."""

    def __init__(self, indices: Sequence[int]) -> None:
        remaining = iter(indices)
        super().__init__(lambda highest: min(next(remaining, 0), highest))
        self.sizes: list[_Size] = []

    def size(self, lo: int, hi: int, multiple_of: int = 1) -> int:
        value = super().size(lo, hi, multiple_of)
        self.sizes.append(_Size(len(self.choices) - 1, value, multiple_of))
        return value

    def placement(self, align: int) -> Placement:
        """A kernel may branch on the remainder of an address."""
        placement = super().placement(align)
        if placement != "end":
            self.sizes.append(_Size(len(self.choices) - 1, placement, align))
        return placement


def changed(index: int, highest: int, other: int, dice: Random) -> int:
    """Steps find the edges of a bug, and powers of two and its distance from another failure find its period."""
    sign, way = dice.choice((-1, 1)), dice.randrange(8)
    if way < 4:
        steps = (
            dice.randint(1, 4),
            1 << dice.randrange(highest.bit_length()),
            1 << dice.randrange(highest.bit_length()),
            index - other,
        )
        if steps[way] and 0 <= (stepped := index + sign * steps[way]) <= highest:
            return stepped
    return dice.randint(0, highest if way % 2 else min(highest, 1 << dice.randint(0, highest.bit_length())))


def nudged(choices: Sequence[Choice], dice: Random) -> list[int]:
    indices = [index for index, _ in choices]
    if open_ones := [at for at, (_, highest) in enumerate(choices) if highest]:
        # Placements come last, and matter least.
        at = min(dice.choice(open_ones), dice.choice(open_ones))
        indices[at] = changed(*choices[at], 0, dice)
    return indices


def towards_operands(draw: SizedDraw, comparisons: np.ndarray | None, dice: Random) -> list[int] | None:
    """Takes one operand for a size, or for a multiple, a part or a sum of one, and moves it to the other operand."""
    if comparisons is None or not (comparisons.size and draw.sizes):
        return None
    unmet = comparisons[comparisons["is_open"] != 0]
    pool = unmet if unmet.size and dice.random() < 0.75 else comparisons
    *operands, width, _ = pool[dice.randrange(pool.size)].tolist()
    sign = 1 << 8 * width - 1
    old, new = [(operand ^ sign) - sign for operand in (operands if dice.random() < 0.7 else operands[::-1])]
    new += dice.choice((0, 0, 0, 0, -1, 1))
    equal = [size for size in draw.sizes if size.value == old]
    size = dice.choice(equal if equal and dice.random() < 0.75 else draw.sizes)
    (index, highest), indices = draw.choices[size.position], [index for index, _ in draw.choices]
    wanted = [size.value + new - old, size.value - new + old, size.value ^ old ^ new, size.value * new // (old or 1)]
    fitting = [
        at for value in wanted if 0 <= (at := index + (value - size.value) // size.step) <= highest and at != index
    ]
    if not fitting:
        return None
    indices[size.position] = fitting[0] if dice.random() < 0.4 else dice.choice(fitting)
    return indices
