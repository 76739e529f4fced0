"""Draws the steps that make or change elements."""

from typing import get_args

from stridefuzz.generators.program.draft import Draft
from stridefuzz.generators.program.operands import Companion
from stridefuzz.generators.program.steps.base import draws
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.steps.elements import Function
from stridefuzz.oracles.case.program.types import require


@draws(steps.Elementwise, 3, lambda value: not DTYPES[value.dtype].is_float)
def _elementwise(draw: Draw, draft: Draft, x: int) -> steps.Elementwise:
    function = draw.choice(get_args(Function))
    other = Companion.draw(draw).make(draft, draft.types[x])
    return steps.Elementwise((other, x) if draw.flag() else (x, other), function)


@draws(steps.Cast, 2, lambda _: True)
def _cast(draw: Draw, draft: Draft, x: int) -> steps.Cast:
    dtype, earlier = draft.domain.draw_dtype(draw, (5, 4, 1, 0.5)), draft.steps.get(x)
    if isinstance(earlier, steps.Cast) and draw.flag(0.6):
        dtype = draft.types[earlier.operands[0]].dtype
    return steps.Cast((x,), dtype)


@draws(steps.Bitcast, 1.5, lambda _: True)
def _bitcast(draw: Draw, draft: Draft, x: int) -> steps.Bitcast:
    value = draft.types[x]
    names = [name for name in draft.domain.dtypes if name != value.dtype]
    require(bool(names), "the backend has no other type")

    def weight(bits: int) -> float:
        if bits > value.bits:
            return 4 * (value.shape[-1:] == (bits // value.bits,))
        return 2 if bits == value.bits else 0.3 * draw.allows("narrowing bitcasts") + 0.01

    return steps.Bitcast((x,), draw.choice(names, [weight(DTYPES[name].bits) for name in names]))
