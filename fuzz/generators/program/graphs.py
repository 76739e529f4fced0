"""Draws graphs, with their choices laid out so that a shrink can take out a step with one change.

The fates of all steps come first. Each step then has a slot with a fixed number of choices, used or not, so that
a change to one step leaves the choices of the others where they were.
"""

import contextlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

from stridefuzz.generators.program.draft import MOST_ELEMENTS, Domain, Draft, Drawing
from stridefuzz.generators.program.steps import KINDS
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.program.sizes import Size, most
from stridefuzz.oracles.case.program.types import Type, require

T = TypeVar("T")

MOST_STEPS = 8
_SLOT = 40
# A step that is left out passes its operand on. One that becomes an input keeps the type that later steps saw.
_LEFT_OUT, _BECOMES_INPUT, _KEPT = _FATES = range(3)
# The chance of a further step, by the number so far.
_GOES_ON = (1, 0.95, 0.75, 0.7, 0.65, 0.6, 0.6, 0.6)


class _Counted(Draw):
    def __init__(self, draw: Draw) -> None:
        self._draw, self.count = draw, 0

    def integer(self, lo: int, hi: int) -> int:
        self.count += 1
        return self._draw.integer(lo, hi)

    def size(self, lo: int, hi: int, multiple_of: int = 1) -> int:
        self.count += 1
        return self._draw.size(lo, hi, multiple_of)

    def choice(self, options: Sequence[T], weights: Sequence[float] | None = None) -> T:
        self.count += 1
        return self._draw.choice(options, weights)

    def flag(self, chance: float = 0.5) -> bool:
        self.count += 1
        return self._draw.flag(chance)

    def allows(self, feature: str) -> bool:
        return self._draw.allows(feature)

    def feature(self, name: str, chance: float = 0.5) -> bool:
        return self.flag(chance * self.allows(name))


@contextlib.contextmanager
def _slot(draw: Draw) -> Iterator[Draw]:
    counted = _Counted(draw)
    yield counted
    for _ in range(counted.count, _SLOT):
        draw.integer(0, 0)


def draw_graph(draw: Draw, domain: Domain) -> Drawing:
    returns_all, returns_extra = draw.flag(0.9), draw.feature("extra results", 0.25)
    fates = _draw_fates(draw)
    # Unit and empty axes have code, and bugs, of their own. A shrink that brought them in would slip onto those.
    smallest = draw.choice((2, 1, 0), (5, 6, draw.allows("empty axes")))
    is_dynamic = draw.feature("dynamic shapes", 0.5)
    draft = Draft(domain, smallest, has_split_bytes=draw.feature("split bytes", 0.2))
    with _slot(draw) as slot:
        values = [draft.add_input(_draw_input(slot, draft, is_dynamic=is_dynamic))]
    used: set[int] = set()
    for fate in fates:
        with _slot(draw) as slot:
            others = draw.allows("branches") * (fate != _LEFT_OUT) * 0.3 / len(values)
            operand = slot.choice(values[::-1], [1] + [others] * (len(values) - 1))
            value = operand
            if fate != _LEFT_OUT:
                with contextlib.suppress(BadInput):
                    value = _draw_step(slot, draft, operand)
                    used.update(draft.steps[value].operands)
                    if fate == _BECOMES_INPUT:
                        value = draft.add_input(draft.types[value])
            values.append(value)
    loose = [value for value in dict.fromkeys(values[:-1]) if value not in used and value != values[-1]]
    extra = draw.choice(values[::-1], [(value != earlier) + 0.02 for value, earlier in pairwise([None, *values])][::-1])
    return draft.finish([values[-1], *loose * returns_all, *[extra] * returns_extra])


def _draw_fates(draw: Draw) -> list[int]:
    """Drawn from the last step back, which is the order in which they are best taken out."""
    fates: list[int] = []
    for chance in _GOES_ON:
        chance *= _LEFT_OUT not in fates
        fates.append(draw.choice(_FATES, (1 - chance, 0, chance)))
    return fates[::-1]


def _draw_step(draw: Draw, draft: Draft, operand: int) -> int:
    value = draft.types[operand]
    weights = [kind.weight * kind.applies(value) * (draw.allows(kind.name) + 0.01) for kind in KINDS]
    kind = draw.choice(KINDS, weights)
    require(kind.applies(value), "the step does not apply")
    return draft.add_step(kind.draw(draw, draft, operand))


def _draw_input(draw: Draw, draft: Draft, *, is_dynamic: bool) -> Type:
    dtype = draft.domain.draw_dtype(draw, (12, 5, 1, 1.5 * draw.allows("4-bit types")))
    rank = draw.choice(range(6), (0.2, 3, 7, 7, 3, 1))
    longest = draw.choice((6, 12, 40, 300), (4, 4, 3, 1))
    needs_pairs = DTYPES[dtype].bits == 4 and not draft.has_split_bytes
    room = MOST_ELEMENTS // 8
    shape: list[Size] = []
    for axis in range(max(rank, needs_pairs)):
        is_smallest = draw.choice((True, False), (1, 5))
        length = draw.size(2, max(min(longest, room // 2 ** (rank - axis - 1)), 2))
        size: Size = draft.smallest if is_smallest else length
        lowest = draw.choice((None, length, 1, 0), (3, 3, 2, 4 * (draft.smallest == 0)))
        if needs_pairs and axis >= rank - 1:
            size = length + length % 2
        elif is_dynamic and lowest is not None and room > 4 * length:
            size = draft.symbol(max(min(lowest, (length + 1) // 2 + 1), draft.smallest), 2 * length + 2)
        shape.append(size)
        room //= max(most(size), 1)
    return Type(dtype, tuple(shape))
