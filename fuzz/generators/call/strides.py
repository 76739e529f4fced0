"""Draws the strides of `strides="rows"` and `strides="any"`. The first of each choice leaves them contiguous."""

from math import prod

from stridefuzz.generators.call.numbers import NumberDraw
from stridefuzz.oracles.case.errors import BadInput

# Code often has a path of its own for when all its buffers are contiguous, so a case decides that first.
_CASES = ("all contiguous", *["some strided"] * 3)
_BUFFERS = ("contiguous", *["strided"] * 3)
_ORDERS = ("in order", "reordered")
_STEPS = (1, 1, 1, 1, 2, 2, 3, 5)
# Rows of a wider matrix, rows that an allocator has aligned, and one of several side by side, as q, k and v are.
_PITCHES = ("tight", "tight", "padded", "padded", "aligned", "shared")
# One case in this many has far rows. They cost several pages each, so only so many are set far apart.
_FAR_EVERY, _MOST_FAR_ROWS = 8, 256
_REACHES = (0, 1 << 31, 1 << 32)
_MOST_STRIDE = (1 << 31) - 1
# Triton compiles a kernel anew for whether a stride is a multiple of this.
_GRAIN = 16


class Strides:
    """Of the buffers of one case."""

    def __init__(self, draw: NumberDraw, *, may_be_far: bool) -> None:
        self._draw = draw
        self._is_strided = draw.choice(_CASES) != _CASES[0]
        self._is_far = draw.evenly(0, _FAR_EVERY - 1 if may_be_far else 0) == _FAR_EVERY - 1

    def draw(self, way: str, sizes: tuple[int, ...], unit: int, max_span: int | None) -> tuple[int, ...]:
        """A row is padded by multiples of `unit`. Every case takes as many choices, so that none shifts the next."""
        if way not in ("rows", "any"):
            raise BadInput(f'strides are integers, "rows" or "any", not {way!r}')
        sizes = tuple([max(size, 1) for size in sizes])
        count, draw = prod(sizes), self._draw
        if max_span is not None and max_span < count:
            raise BadInput(f"a shape of {sizes} does not fit in max_span={max_span:,} elements")
        is_strided = draw.choice(_BUFFERS) != _BUFFERS[0] and self._is_strided
        axes = self._order(len(sizes), fixed=way == "rows")
        # Gaps that are stored cost as much as elements.
        room = min(max(8 * count, 1 << 16), max(count, 1 << 22), max_span or 1 << 62) if is_strided else 0
        strides, stride = [0] * len(sizes), 1
        for place, axis in enumerate(axes if is_strided else sorted(axes, reverse=True)):
            wider = self._pitch(stride, unit) if place else draw.choice(_STEPS) if way == "any" else 1
            strides[axis] = stride = wider if wider * count <= room else stride
            stride, count = stride * sizes[axis], count // sizes[axis]
        reach, jitter = _REACHES[draw.evenly(0, len(_REACHES) - 1)], draw.evenly(0, 255)
        movable = [axis for axis in axes[way == "rows" :] if sizes[axis] > 1]
        if is_strided and self._is_far and reach and movable and sizes[movable[-1]] <= _MOST_FAR_ROWS:
            near, steps = strides[movable[-1]], sizes[movable[-1]] - 1
            # An offset that wraps then comes down between two rows, and not on one.
            aside = near + (1 << 16) + 4099 * jitter
            far = min(-(-reach // steps) + aside, _MOST_STRIDE - aside * (steps > 1))
            far = far if max_span is None else min(far, (max_span - near) // steps)
            strides[movable[-1]] = max(far - (far - near) % max(unit, _GRAIN), near)
        return tuple(strides)

    def _order(self, rank: int, *, fixed: bool) -> list[int]:
        """The axes, from the one that runs fastest."""
        axes = list(range(rank - 1, -1, -1))
        if rank - fixed < 2:
            return axes
        is_reordered, left = self._draw.choice(_ORDERS) != _ORDERS[0], axes[fixed:]
        picked = [left.pop(self._draw.choice(range(count))) for count in range(len(left), 1, -1)]
        return [*axes[:fixed], *picked, *left] if is_reordered else axes

    def _pitch(self, tight: int, unit: int) -> int:
        way, amount = self._draw.choice(_PITCHES), self._draw.evenly(0, 23)
        if way == "padded":
            return tight + unit * (1 + amount // 2 * (amount % 2))
        if way == "aligned":
            return tight + (-tight % (_GRAIN << amount % 4) or _GRAIN) * unit
        return tight * (2 + amount % 2) if way == "shared" else tight
