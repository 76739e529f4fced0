"""Draws the steps that take indices from an operand."""

from collections.abc import Iterable
from math import prod

import numpy as np
from msgspec import Struct

from stridefuzz.generators.program.draft import VECTOR, Draft
from stridefuzz.generators.program.operands import Companion
from stridefuzz.generators.program.steps.base import draws
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.sizes import Size, least, most
from stridefuzz.oracles.case.program.types import Type, require

# Indices of a gather repeat after this many, which keeps case files short.
_PERIOD = 83


class _Indices(Struct, frozen=True):
    dtype: str
    is_constant: bool
    seed: int

    def add(self, draft: Draft, shape: Iterable[Size], numbers: Iterable[int]) -> int:
        wanted = Type(self.dtype, tuple(shape))
        patterns = tuple(number % (1 << DTYPES[self.dtype].bits) for number in numbers) or (0,)
        indices = draft.add_input(wanted)
        draft.indices[indices] = patterns
        return (
            draft.add_step(steps.Constant((indices,), patterns)) if self.is_constant and wanted.is_static else indices
        )


def _draw_indices(draw: Draw) -> _Indices:
    return _Indices(draw.choice(("i32", "i64")), draw.flag(0.3), draw.integer(0, 15))


@draws(steps.Gather, 2.5)
def _gather(draw: Draw, draft: Draft, x: int) -> steps.Gather:
    table, indices = draft.types[x], _draw_indices(draw)
    axis, per_element = draw.integer(0, table.rank - 1), draw.feature("indices of elements", 0.35)
    can_wrap = draft.domain.has(steps.Gather((0, 0), 0, wraps=True), VECTOR, VECTOR)
    mode = draw.choice(("in range", "clamps", "wraps"), (6, 4, 2 * can_wrap))
    size = table.shape[axis]
    beyond = 2 if mode == "clamps" else 2 * most(size)
    low, high = (0, max(least(size), 1)) if mode == "in range" else (-beyond, most(size) + beyond + 1)
    lengths = [draw.size(draft.smallest, 9) for _ in range(1 if per_element else draw.choice((1, 0, 2), (6, 1, 2)))]
    shape = table.resized(axis, lengths[0]).shape if per_element else lengths
    numbers = (low + data.mix(indices.seed, at) % (high - low) for at in range(min(prod(map(most, shape)), _PERIOD)))
    return steps.Gather((x, indices.add(draft, shape, numbers)), axis, per_element, mode == "clamps", mode == "wraps")


@draws(steps.Scatter, 2)
def _scatter(draw: Draw, draft: Draft, x: int) -> steps.Scatter:
    """`x` is the table or the updates."""
    value, indices, source = draft.types[x], _draw_indices(draw), Companion.draw(draw)
    axis, is_updates = draw.integer(0, value.rank - 1), draw.flag(0.4)
    per_element = draw.feature("indices of elements", 0.35) and value.is_static
    size = value.shape[axis]
    if is_updates and isinstance(size, int):
        count, room = size, size + draw.choice((0, 1, 2, 5))
        table, updates = source.make(draft, value.resized(axis, room)), x
    else:
        room = least(size)
        count = draw.integer(min(draft.smallest, room), room)
        table, updates = x, source.make(draft, value.resized(axis, count))
    require(room > 0, "there is nowhere to scatter to")
    shape, along = (value.resized(axis, room).at({}), axis) if per_element else ((room,), 0)
    ranks = np.array([data.mix(indices.seed, at) for at in range(prod(shape))], np.uint64).reshape(shape)
    places = ranks.argsort(along, "stable").take(range(count), along)
    return steps.Scatter((table, indices.add(draft, places.shape, places.ravel().tolist()), updates), axis, per_element)
