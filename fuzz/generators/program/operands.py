"""Draws what several kinds of step need: indices, orders of axes, values, and second operands."""

from collections.abc import Sequence
from typing import Self

from msgspec import Struct

from stridefuzz.generators.program.draft import Draft
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.program.sizes import Size, least, most
from stridefuzz.oracles.case.program.steps import Constant, Iota
from stridefuzz.oracles.case.program.types import Index, Range, Type, require

_STEPS = (1, 2, 3, 4, -1, -2, -3, 37, -37)
# What ONNX and torch write for "to the end".
_ENDLESS = (1 << 63) - 1
# Enough to tell the elements of a constant apart, and no divisor of the usual sizes.
_CONSTANT_PERIOD = 11


class Companion(Struct, frozen=True):
    """Where a second operand comes from. It is drawn before its type is known."""

    source: str
    number: int

    @classmethod
    def draw(cls, draw: Draw) -> Self:
        sources = ("input", "earlier", "splat", "iota", "constant")
        weights = [
            weight * (draw.allows(source) + 0.01) for source, weight in zip(sources, (3, 5, 2, 1, 1), strict=True)
        ]
        return cls(draw.choice(sources, weights), draw.integer(0, 15))

    def make(self, draft: Draft, wanted: Type) -> int:
        """A value of the wanted type. If its shape has formulas, there must be such a value already."""
        earlier = [value for value, other in enumerate(draft.types) if other == wanted and value not in draft.indices]
        if self.source == "earlier" and earlier:
            return earlier[::-1][self.number % len(earlier)]
        require(wanted.is_plain or bool(earlier), "nothing has the type")
        if wanted.is_plain and self.source in ("input", "earlier"):
            return draft.add_input(wanted)
        # Only its type is used, and an input brings no steps with it that a shrink could not remove.
        needs_input = wanted.is_plain and (not earlier or earlier[0] in draft.steps)
        model = draft.add_input(wanted) if needs_input else earlier[0]
        dtype = DTYPES[wanted.dtype]
        if self.source == "iota" and wanted.rank and not dtype.is_float:
            return draft.add_step(Iota((model,), self.number % wanted.rank))
        if self.source == "constant" and wanted.is_static:
            patterns = tuple(_pattern(wanted.dtype, self.number + 16 + offset) for offset in range(_CONSTANT_PERIOD))
            return draft.add_step(Constant((model,), patterns))
        return draft.add_step(Constant((model,), (_pattern(wanted.dtype, self.number),)))


def draw_pattern(draw: Draw, dtype: str) -> int:
    return _pattern(dtype, draw.choice(range(16), [5] + [1] * 15))


def _pattern(name: str, number: int) -> int:
    """0, 1, -0 or the lowest integer, and then any finite value: compilers need not keep the bits of a NaN."""
    dtype = DTYPES[name]
    sign = 1 << dtype.bits - 1
    if number < 3:
        return (0, 1, 0 if name.endswith("fnuz") else sign)[number]
    # Bytes that repeat take the short cuts that compilers have for fills.
    pattern = data.mix(number, dtype.bits) * 2 + 1 if number > 4 else 0x0101010101010101 * (0xFF, 0xA5)[number - 3]
    return pattern % (2 * sign) & ~(sign >> 2 if dtype.is_float else 0) or 1


def draw_order(draw: Draw, axes: Sequence[int], count: int | None = None) -> tuple[int, ...]:
    """Some of the axes, or all, in any order."""
    left = list(axes)
    return tuple(left.pop(draw.integer(0, len(left) - 1)) for _ in range(len(left) if count is None else count))


def draw_outer(draw: Draw, rank: int) -> tuple[int, ...]:
    return draw_order(draw, range(rank)) if draw.feature("outer permutations") else tuple(range(rank))


def draw_divisor(draw: Draw, number: int, largest: int = 64) -> int:
    divisors = [divisor for divisor in range(1, largest + 1) if (number or 6) % divisor == 0]
    return draw.choice(divisors, [1 if divisor in (1, number) else 3 for divisor in divisors])


def draw_index(draw: Draw, draft: Draft, value: Type) -> tuple[Index, ...]:
    strided, backwards = draw.feature("strides", 0.45), draw.feature("negative steps", 0.25)
    weights = (
        4,
        3 * strided,
        strided,
        strided / 2,
        3 * backwards,
        backwards,
        backwards / 2,
        strided / 5,
        backwards / 5,
    )
    return tuple(_draw_axis(draw, draft, size, weights) for size in value.shape)


def _draw_axis(draw: Draw, draft: Draft, size: Size, step_weights: Sequence[float]) -> Index:
    """Always five choices, so that a shrink can make one axis whole and leave the others as they are."""
    known = least(size)
    form = draw.choice(("whole", "part", "element"), (3, 5, (draft.smallest < 2) * draw.allows("rank reduction") * 2.5))
    step = draw.choice(_STEPS, step_weights)
    if draft.smallest > 1 and abs(step) >= known:
        step //= abs(step)
    span = abs(step) + 1 if draft.smallest > 1 else draft.smallest
    first = draw.integer(0, max(known - span, 0))
    cut = draw.integer(0, max(known - first - span, 0))
    clamps = draw.allows("clamped bounds")
    spelling = draw.choice(
        ("plain", "from the end", "beyond the end", "endless", "crossed"),
        (4, 2, clamps, clamps * 0.7, draft.smallest == 0),
    )
    if form == "whole":
        return Range()
    if form == "element" and draft.smallest < 2:
        return first if spelling == "plain" else first - known
    # The first and the last position. One counted from the end moves with a dynamic size.
    low = first - known if spelling == "from the end" and first else first
    high = known - cut - 1 if spelling == "plain" else -cut - 1
    if spelling == "beyond the end":
        low, high = first or -most(size) - 2, (known + most(size)) // 2 + cut
    elif spelling == "endless":
        low, high = first or 1 - _ENDLESS, _ENDLESS - 1
    elif spelling == "crossed":
        low, high = known - cut + 1, first
    if step > 0:
        return Range(low or None, high + 1 or None, step)
    return Range(high, low - 1 if low else None, step)
