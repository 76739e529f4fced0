"""Draws where the lanes of a tile load and store."""

from collections.abc import Iterator
from functools import reduce
from math import prod

from stridefuzz.generators.triton.indices import Indices, scaled
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.tile.bounds import Scope
from stridefuzz.oracles.case.tile.index import Binary, Block, Comparison, Index, Negate, Range
from stridefuzz.oracles.case.tile.operation import MOST_OTHER
from stridefuzz.oracles.case.tile.steps import Addressing

# How far one offset of a load may go, which bounds the size of the source.
_MOST_OFFSET = 1 << 15
# A store has gaps only while it reaches no further than this many times its elements.
_MOST_SPREAD = 4
_MOST_COMPARISONS = 2


def draw_load(draw: Draw, scope: Scope, dtype: DType) -> Addressing:
    """A dense tile, but for what is drawn: its lanes may lie anywhere, also several at one element."""
    indices, offsets, pitch = Indices(draw, scope), list[Index](), 1
    for axis in _fastest_first(draw, scope):
        with draw.span("axis"):
            position = indices.chain(indices.range(axis), 0.45 if offsets else 0.55)
            stride = indices.uniform() if draw.flag(0.4 if offsets else 0.08) else pitch
            if offsets and draw.flag(0.2):
                stride = 1
            offsets.insert(0, indices.if_defined(scaled(position, stride), position))
        pitch *= scope.shape[axis]
    if scope.blocks > 1:
        offsets.insert(0, scaled(Block(), pitch))
    with draw.span("sum"):
        if draw.flag():
            total = indices.if_defined(_sum(offsets), offsets[-1])
            offsets = [indices.chain(total, 0.35)]
    with draw.span("start"):
        if draw.flag(0.2):
            offsets.append(indices.uniform())
    near = [
        each if scope.bounds(each).magnitude <= _MOST_OFFSET else Binary(each, "&", _MOST_OFFSET // 4 - 1)
        for each in (offset if not isinstance(offset, int) else offset % _MOST_OFFSET for offset in offsets)
    ]
    with draw.span("mask"):
        mask, either = _mask(draw, indices, 0.35)
        other = draw.integer(0, MOST_OTHER) if mask else 0
        is_negative = bool(mask) and draw.flag() and dtype.numpy.kind != "u"
    return Addressing(tuple(near), mask, either, -other if is_negative else other)


def draw_store(draw: Draw, scope: Scope) -> Addressing:
    """Each lane gets an element of its own: every axis is permuted, and has a constant stride."""
    indices, offsets, pitch, lanes = Indices(draw, scope), list[Index](), 1, 1
    for axis in _fastest_first(draw, scope):
        size = scope.shape[axis]
        with draw.span("axis"):
            position = _permuted(draw, indices, axis) if draw.feature("permuted stores", 0.25) else Range(axis)
            if draw.feature("gaps", 0.25 if offsets else 0.05):
                pitch = min(pitch + indices.constant(), max(_MOST_SPREAD * lanes, pitch))
            offsets.insert(0, scaled(position, -pitch if draw.feature("negative strides", 0.1) else pitch))
        pitch, lanes = pitch * size, lanes * size
    if scope.blocks > 1:
        offsets.insert(0, scaled(Block(), pitch + draw.choice((0, 16, prod(scope.shape), 1), (6, 1, 1, 1))))
    if draw.flag():
        offsets = [_sum(offsets)]
    with draw.span("mask"):
        return Addressing(tuple(offsets), *_mask(draw, indices, 0.2))


def _sum(offsets: list[Index]) -> Index:
    return reduce(lambda left, right: Binary(left, "+", right), offsets)


def _fastest_first(draw: Draw, scope: Scope) -> Iterator[int]:
    axes = list(range(len(scope.shape)))[::-1]
    is_shuffled = draw.feature("permuted modes", 0.3)
    while axes:
        with draw.span("order"):
            at = draw.integer(0, len(axes) - 1) if is_shuffled else 0
        yield axes.pop(at)


def _permuted(draw: Draw, indices: Indices, axis: int) -> Index:
    """Takes neighbouring values, one in each lane along the axis."""
    size, lane, number = indices.scope.shape[axis], Range(axis), indices.constant()
    group = min(1 << number.bit_length() - 1, size)
    ways: list[Index] = [
        Binary(size - 1, "-", lane),
        Binary(number % size, "-", lane),
        Negate(lane),
        Range(axis, number % size),
        Binary(Binary(lane, "+", number), "%", size),
        Binary(lane, "^", number % size),
        Binary(Binary(lane, "*", number % size | 1), "&", size - 1),
        Binary(Binary(Binary(lane, "%", group), "*", size // group), "+", Binary(lane, "//", group)),
    ]
    return draw.choice(ways)


def _mask(draw: Draw, indices: Indices, chance: float) -> tuple[tuple[Comparison, ...], bool]:
    comparisons = []
    for _ in range(_MOST_COMPARISONS):
        with draw.span("comparison"):
            if not draw.feature("masks", chance):
                break
            comparisons.append(indices.comparison(indices.chain(indices.any_range(), 0.4)))
    return tuple(comparisons), len(comparisons) > 1 and draw.flag(0.3)
