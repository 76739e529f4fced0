"""Draws one step of each kind on a given operand.

A step that turns out invalid is left out, so these need only make that rare. Choices that are made for each axis
come last, where a shrink that drops an axis does not disturb the others.
"""

from collections.abc import Callable
from typing import get_args

from msgspec import Struct

from stridefuzz.generators.program import indexed as program_indexed
from stridefuzz.generators.program.draft import MOST_RANK, Draft
from stridefuzz.generators.program.operands import (
    Companion,
    draw_divisor,
    draw_index,
    draw_order,
    draw_outer,
    draw_pattern,
)
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.sizes import Size, common_factor, least, product
from stridefuzz.oracles.case.program.types import Range, Type

Drawer = Callable[[Draw, Draft, int], steps.AnyStep]


class StepKind(Struct, frozen=True):
    name: str
    draw: Drawer
    weight: float
    applies: Callable[[Type], bool]


#: In the order that a shrink prefers.
KINDS: list[StepKind] = []


def _kind(weight: float, applies: Callable[[Type], bool] = lambda value: value.rank > 0) -> Callable[[Drawer], Drawer]:
    def register(drawer: Drawer) -> Drawer:
        KINDS.append(StepKind(drawer.__name__.lstrip("_"), drawer, weight, applies))
        return drawer

    return register


def _is_integer(value: Type) -> bool:
    return not DTYPES[value.dtype].is_float


@_kind(4)
def _slice(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    hides_offsets = draw.feature("hidden offsets", 0.15)
    return steps.Slice((x,), draw_index(draw, draft, draft.types[x]), hides_offsets)


@_kind(3)
def _reverse(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    rank = draft.types[x].rank
    first = draw.integer(0, rank - 1)
    return steps.Reverse((x,), tuple(axis for axis in range(rank) if draw.flag(0.25) or axis == first))


@_kind(3, lambda value: value.rank > 1)
def _transpose(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    may_be_idle, order = draw.flag(0.1), draw_order(draw, range(draft.types[x].rank))
    return steps.Transpose((x,), order[::-1] if list(order) == sorted(order) and not may_be_idle else order)


@_kind(3, _is_integer)
def _elementwise(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    function = draw.choice(get_args(steps.Function))
    other = Companion.draw(draw).make(draft, draft.types[x])
    return steps.Elementwise((other, x) if draw.flag() else (x, other), function)


@_kind(3, lambda _: True)
def _reshape(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    shape = draft.types[x].shape
    start = draw.integer(0, max(len(shape) - 1, 0))
    stop = min(start + draw.choice((2, 1, 0, 3, MOST_RANK), (4, 3, 1, 1, 2)), len(shape))
    count = product(shape[start:stop])
    parts = draw.choice((1, 2, 0, 3), (3 * (stop - start != 1), 4, 8 * (count == 1 and stop > start), 2))
    rest, left, sizes = draw.integer(0, max(parts - 1, 0)), common_factor(count), []
    for _ in range(parts - 1):
        sizes.append(draw_divisor(draw, left))
        left //= sizes[-1]
    return steps.Reshape((x,), start, stop, (*sizes[:rest], -1, *sizes[rest:]) if parts else ())


@_kind(2.5)
def _concat(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    value = draft.types[x]
    axis, operands = draw.integer(0, value.rank - 1), [x]
    for _ in range(draw.choice((1, 2, 3, 0), (12, 4, 2, 1))):
        kin = [other for other in draft.types if other.rank == value.rank and other != value]
        sizes = [other.shape[axis] for other in kin if other.resized(axis, 0) == value.resized(axis, 0)]
        size = draw.choice([draw.size(draft.smallest, 9), value.shape[axis], *sizes])
        other = Companion.draw(draw).make(draft, value.resized(axis, size))
        operands.insert(draw.integer(0, len(operands)), other)
    return steps.Concat(tuple(operands), axis)


@_kind(2.5)
def _pad(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    value = draft.types[x]
    modes = get_args(steps.PadMode)
    mode = draw.choice(modes, [6, *(draft.domain.has_modes * draw.allows("pad modes") for _ in modes[1:])])
    is_constant = mode == "constant"
    pattern = draw_pattern(draw, value.dtype) * is_constant
    cuts, gaps = (draw.feature(name, 0.25) and is_constant for name in ("cutting pads", "interior pads"))
    low: list[int] = []
    high: list[int] = []
    interior = []
    for size in value.shape:
        for amounts in (low, high):
            amount = draw.choice((0, 1, 2, 3, 5, 8, -1, -2), (8, 3, 2, 1, 1, 1, 5 * cuts, 2 * cuts))
            amounts.append(amount if is_constant else min(amount, least(size) - 1))
        interior.append(draw.choice((0, 1, 2), (2, 2 * gaps, gaps)))
    return steps.Pad((x,), tuple(low), tuple(high), tuple(interior), mode, pattern)


@_kind(3)
def _insert(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    value, hides_offsets = draft.types[x], draw.feature("hidden offsets", 0.15)
    if draw.flag(0.4):
        return _insert_into_other(draw, draft, x, hides_offsets=hides_offsets)
    source = Companion.draw(draw)
    index = draw_index(draw, draft, value)
    part = steps.Slice((x,), index)
    if not part.rule(value).is_plain:
        draft.add_step(part)
    return steps.Insert((x, source.make(draft, part.rule(value))), index, hides_offsets)


def _insert_into_other(draw: Draw, draft: Draft, x: int, *, hides_offsets: bool) -> steps.AnyStep:
    value, source = draft.types[x], Companion.draw(draw)
    hosts = [
        other
        for other, host in enumerate(draft.types)
        if (host.dtype, host.rank) == (value.dtype, value.rank) and other != x and other not in draft.indices
        if all(least(room - size) >= 0 for room, size in zip(host.shape, value.shape, strict=True))
    ]
    host = draw.choice([None, *hosts], [1] + [3] * len(hosts))
    is_strided, index = draw.feature("strides", 0.3), []
    shape: list[Size] = []
    for axis, size in enumerate(value.shape):
        if not isinstance(size, int):
            index.append(Range())
            shape.append(size)
            continue
        step = draw.choice((1, 2, 3), (2, is_strided * (host is None), is_strided * (host is None) / 2))
        span = max(size - 1, 0) * step + min(size, 1)
        room = span + draw.choice((0, 1, 2, 5)) if host is None else least(draft.types[host].shape[axis])
        start = draw.integer(0, max(room - span, 0))
        index.append(Range(start, start + span, step))
        shape.append(room)
    if host is None:
        host = source.make(draft, value.shaped(shape))
    return steps.Insert((host, x), tuple(index), hides_offsets)


@_kind(2, lambda value: value.rank < MOST_RANK)
def _broadcast(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    shape = draft.types[x].shape
    sizes, axes = [-1] * len(shape), list(range(len(shape)))
    for _ in range(draw.choice((1, 0, 2), (4, 2 * (1 in shape), 1))):
        place = draw.integer(0, len(sizes))
        sizes.insert(place, draw.size(draft.smallest, 9))
        axes = [axis + (axis >= place) for axis in axes]
    if draw.feature("permuting broadcasts", 0.15):
        axes = list(draw_order(draw, axes))
    for axis, size in zip(axes, shape, strict=True):
        if size == 1:
            sizes[axis] = draw.choice((-1, 2, 3, 4, 8))
    return steps.Broadcast((x,), tuple(axes), tuple(sizes))


@_kind(1)
def _split(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    value = draft.types[x]
    # Other parts of an earlier split are what makes one worth having.
    earlier = [step for step in draft.steps.values() if isinstance(step, steps.Split)]
    if earlier and draw.flag(0.7):
        step = earlier[-1]
        parts = step.cuts if isinstance(step.cuts, int) else len(step.cuts) + 1
        return steps.Split(step.operands, step.axis, step.cuts, (step.part + draw.integer(1, parts)) % parts)
    axis = draw.integer(0, value.rank - 1)
    size = value.shape[axis]
    parts = draw_divisor(draw, common_factor(size), 4)
    if (draw.flag() and parts > 1) or least(size) < 2:
        return steps.Split((x,), axis, parts, draw.integer(0, parts - 1))
    cuts = sorted({draw.integer(1, least(size) - 1) for _ in range(draw.integer(1, 3))})
    return steps.Split((x,), axis, tuple(cuts), draw.integer(0, len(cuts)))


@_kind(2, lambda value: 0 < value.rank < MOST_RANK)
def _pack(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    value = draft.types[x]
    padding = draw_pattern(draw, value.dtype) if draw.flag(0.6) else None
    count = draw.integer(1, min(value.rank, MOST_RANK - value.rank, 3))
    axes = draw_order(draw, range(value.rank), count)
    tiles = tuple(
        draw_divisor(draw, common_factor(value.shape[axis])) if padding is None else draw.choice((2, 1, 3, 4, 5, 8, 16))
        for axis in axes
    )
    return steps.Pack((x,), axes, tiles, draw_outer(draw, value.rank), padding)


@_kind(2, lambda value: value.rank > 1 and isinstance(value.shape[-1], int))
def _unpack(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    value, packs = draft.types[x], [step for step in draft.steps.values() if isinstance(step, steps.Pack)]
    is_trimmed = draw.flag()
    if packs and len(packs[-1].outer + packs[-1].axes) == value.rank and draw.flag(0.6):
        axes, outer = packs[-1].axes, packs[-1].outer
    else:
        count = draw.integer(1, value.rank // 2)
        axes, outer = draw_order(draw, range(value.rank - count), count), draw_outer(draw, value.rank - count)
    trims = tuple(draw.integer(0, max(least(tile) - 1, 0) * is_trimmed) for tile in value.shape[len(outer) :])
    return steps.Unpack((x,), axes, trims, outer)


_kind(2.5)(program_indexed.gather)
_kind(2)(program_indexed.scatter)


@_kind(1, lambda value: 0 < value.rank < MOST_RANK)
def _repeat(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    times = draw.size(max(draft.smallest, 1), 5)
    return steps.Repeat((x,), draw.integer(0, draft.types[x].rank - 1), times, draw.flag())


@_kind(2, lambda _: True)
def _cast(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    return steps.Cast((x,), draft.domain.draw_dtype(draw, (5, 4, 1, 0.5)))


@_kind(1.5, lambda _: True)
def _bitcast(draw: Draw, draft: Draft, x: int) -> steps.AnyStep:
    value = draft.types[x]
    names = [name for name in draft.domain.dtypes if name != value.dtype]

    def weight(bits: int) -> float:
        if bits > value.bits:
            return 4 * (value.shape[-1:] == (bits // value.bits,))
        return 2 if bits == value.bits else 0.3 * draw.allows("narrowing bitcasts") + 0.01

    return steps.Bitcast((x,), draw.choice(names, [weight(DTYPES[name].bits) for name in names]))
