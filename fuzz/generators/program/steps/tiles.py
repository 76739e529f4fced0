"""Draws the steps that cut a tensor into tiles, and undo that."""

from stridefuzz.generators.program.draft import MOST_RANK, Draft
from stridefuzz.generators.program.operands import draw_divisor, draw_order, draw_outer, draw_pattern
from stridefuzz.generators.program.steps.base import draws
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.sizes import common_factor, least


@draws(steps.Pack, 2, lambda value: 0 < value.rank < MOST_RANK)
def _pack(draw: Draw, draft: Draft, x: int) -> steps.Pack:
    value = draft.types[x]
    padding = draw_pattern(draw, value.dtype) if draw.flag(0.6) else None
    count = draw.integer(1, min(value.rank, MOST_RANK - value.rank, 3))
    axes = draw_order(draw, range(value.rank), count)
    tiles = tuple(
        draw_divisor(draw, common_factor(value.shape[axis])) if padding is None else draw.choice((2, 1, 3, 4, 5, 8, 16))
        for axis in axes
    )
    return steps.Pack((x,), axes, tiles, draw_outer(draw, value.rank), padding)


@draws(steps.Unpack, 2, lambda value: value.rank > 1 and isinstance(value.shape[-1], int))
def _unpack(draw: Draw, draft: Draft, x: int) -> steps.Unpack:
    value, packs = draft.types[x], [step for step in draft.steps.values() if isinstance(step, steps.Pack)]
    is_trimmed = draw.flag()
    if packs and len(packs[-1].outer + packs[-1].axes) == value.rank and draw.flag(0.6):
        axes, outer = packs[-1].axes, packs[-1].outer
    else:
        count = draw.integer(1, value.rank // 2)
        axes, outer = draw_order(draw, range(value.rank - count), count), draw_outer(draw, value.rank - count)
    trims = tuple(draw.integer(0, max(least(tile) - 1, 0) * is_trimmed) for tile in value.shape[len(outer) :])
    return steps.Unpack((x,), axes, trims, outer)
