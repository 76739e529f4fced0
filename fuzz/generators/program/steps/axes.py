"""Draws the steps that reorder, merge, add or stretch axes."""

from stridefuzz.generators.program.draft import MOST_RANK, Draft
from stridefuzz.generators.program.operands import draw_divisor, draw_order
from stridefuzz.generators.program.steps.base import draws
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.sizes import common_factor, product


@draws(steps.Transpose, 3, lambda value: value.rank > 1)
def _transpose(draw: Draw, draft: Draft, x: int) -> steps.Transpose:
    may_be_idle, order = draw.flag(0.1), draw_order(draw, range(draft.types[x].rank))
    return steps.Transpose((x,), order[::-1] if list(order) == sorted(order) and not may_be_idle else order)


@draws(steps.Reverse, 3)
def _reverse(draw: Draw, draft: Draft, x: int) -> steps.Reverse:
    rank = draft.types[x].rank
    first = draw.integer(0, rank - 1)
    return steps.Reverse((x,), tuple(axis for axis in range(rank) if draw.flag(0.25) or axis == first))


@draws(steps.Reshape, 3, lambda _: True)
def _reshape(draw: Draw, draft: Draft, x: int) -> steps.Reshape:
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


@draws(steps.Broadcast, 2, lambda value: value.rank < MOST_RANK)
def _broadcast(draw: Draw, draft: Draft, x: int) -> steps.Broadcast:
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


@draws(steps.Repeat, 1, lambda value: 0 < value.rank < MOST_RANK)
def _repeat(draw: Draw, draft: Draft, x: int) -> steps.Repeat:
    times = draw.size(draft.smallest, 5)
    return steps.Repeat((x,), draw.integer(0, draft.types[x].rank - 1), times, draw.flag())
