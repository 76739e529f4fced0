"""Draws the steps that take indices from an operand."""

from collections.abc import Sequence
from typing import TypeVar, get_args

from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.generators.program.draft import Draft
from stridefuzz.generators.program.indices import Indices
from stridefuzz.generators.program.operands import Companion, draw_divisor
from stridefuzz.generators.program.steps.base import draws
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.sizes import Size, least, most, product
from stridefuzz.oracles.case.program.steps.indexed import INDEX_TYPES, Combine, Outside
from stridefuzz.oracles.case.program.types import Type, require

S = TypeVar("S", steps.Gather, steps.Scatter)
_OUTSIDE_WEIGHTS = (7, 2, 3, 1)


class _Source(Struct, frozen=True):
    """Where the indices come from."""

    dtype: str
    is_constant: bool
    seed: int

    def add(self, draft: Draft, step: steps.Gather | steps.Scatter, table: Type, shape: Sequence[Size]) -> int:
        sizes = table.shape[step.axis : step.axes.stop]
        wanted = Type(self.dtype, (*shape, step.depth) if step.depth else tuple(shape))
        if not _can_hold(self.dtype, step, max(map(most, sizes))):
            wanted = Type("u32" if step.unsigned else "i32", wanted.shape)
        step.selection(table, wanted)
        value, indices = draft.add_input(wanted), Indices(step, wanted.dtype, sizes, self.seed)
        # Counted from the end of a dynamic axis, two constants may meet.
        can_be_constant = wanted.is_static and (table.is_static or step.outside != "from end")
        require(can_be_constant or step.outside != "unspecified", "only constants may be unspecified")
        if not (can_be_constant and (self.is_constant or step.outside == "unspecified")):
            draft.indices[value] = indices
            return value
        draft.indices[value] = indices = replace(indices, sizes=tuple(map(least, sizes)))
        return draft.add_step(steps.Constant((value,), indices.patterns(wanted.at({}), {})))


def _can_hold(dtype: str, step: steps.Gather | steps.Scatter, size: int) -> bool:
    """Whether the type has the indices that the step needs. A gather need not reach all of its axis."""
    if isinstance(step, steps.Gather) and (step.outside == "none" or step.takes_any_index):
        return True
    room = 1 << DTYPES[dtype].bits - 1
    return size <= room * (1 + step.unsigned) if step.outside == "none" else 2 * size < room


def _draw_source(draw: Draw) -> _Source:
    return _Source(draw.choice(INDEX_TYPES, (6, 6, 1, 1.5, 1, 0.5, 1)), draw.flag(0.3), draw.integer(0, 15))


def _draw_addressing(draw: Draw, kind: type[S], rank: int, source: _Source) -> S:
    axis, per_element = draw.favouring(0, rank - 1, 1), draw.flag(0.45)
    depth = min(draw.choice((0, 1, 2, 3), (8, 1, 3, 1)), rank - axis)
    return kind((), axis, per_element, 0 if per_element else depth, unsigned=source.dtype.startswith("u"))


def _draw_form(draw: Draw, draft: Draft, table: Type, forms: Sequence[S], weights: Sequence[float]) -> S:
    """One that the compiler has for such a table. The first is the plainest."""

    def is_spelled(step: S) -> bool:
        shape = table.shape if step.per_element else (1, step.depth) if step.depth else (1,)
        indices = Type("u32" if step.unsigned else "i64", shape)
        if step.unsigned and step.outside in ("from end", "unspecified"):
            return False
        try:
            updates = [step.selection(table, indices)] if isinstance(step, steps.Scatter) else []
            return draft.domain.has(step, table, indices, *updates)
        except BadInput:
            return False

    return draw.choice(forms, [weight * is_spelled(form) + 1e-6 for form, weight in zip(forms, weights, strict=True)])


def _draw_window(draw: Draw, draft: Draft, table: Type, step: S) -> S:
    window = draw.size(1, max(least(table.shape[step.axis]), 1))
    return _draw_form(draw, draft, table, [step, replace(step, window=window)], (3, 2))


def _draw_part(draw: Draw, draft: Draft, size: Size) -> Size:
    """ONNX lets indices of elements be shorter than the table along any axis."""
    length = draw.integer(min(draft.smallest, least(size)), least(size))
    return length if draw.feature("short indices", 0.15) else size


@draws(steps.Gather, 3)
def _gather(draw: Draw, draft: Draft, x: int) -> steps.Gather:
    table, source = draft.types[x], _draw_source(draw)
    step = _draw_addressing(draw, steps.Gather, table.rank, source)
    forms = [replace(step, outside=outside) for outside in get_args(Outside)]
    forms += [replace(step, clamps=True), replace(step, wraps=True)]
    step = _draw_form(draw, draft, table, forms, (*_OUTSIDE_WEIGHTS, 4, 1.5))
    step = _draw_window(draw, draft, table, step)
    count = 1 if step.per_element else draw.choice((1, 0, 2), (6, 1, 2))
    shape: list[Size] = [draw.size(draft.smallest, 9) for _ in range(count)]
    if shape and not table.is_static and draw.flag(0.3):
        shape[0] = draft.symbol(max(draft.smallest, 1), 9)
    if step.per_element:
        shape = [
            shape[0] if axis == step.axis else _draw_part(draw, draft, size) for axis, size in enumerate(table.shape)
        ]
    return replace(step, operands=(x, source.add(draft, step, table, shape)))


@draws(steps.Scatter, 3.5)
def _scatter(draw: Draw, draft: Draft, x: int) -> steps.Scatter:
    """`x` is the table or the updates."""
    value, source, other = draft.types[x], _draw_source(draw), Companion.draw(draw)
    step = _draw_addressing(draw, steps.Scatter, value.rank, source)
    step = _draw_form(draw, draft, value, [replace(step, outside=each) for each in get_args(Outside)], _OUTSIDE_WEIGHTS)
    forms = [replace(step, combine=combine) for combine in get_args(Combine)]
    step = _draw_form(draw, draft, value, forms, (10, 1, 2, 0.5, 0.5, 0.5))
    step = _draw_window(draw, draft, value, step)
    if draw.flag(0.4) and step.depth <= 1 and not step.window:
        size, spare = value.shape[step.axis], draw.choice((0, 1, 2, 5))
        table, updates = other.make(draft, value.resized(step.axis, most(size) + spare if spare else size)), x
        shape = list(value.shape) if step.per_element else [size]
    else:
        table, shape = x, _draw_updates(draw, draft, step, value)
        indices = Type(source.dtype, (*shape, step.depth) if step.depth else tuple(shape))
        updates = other.make(draft, step.selection(value, indices))
    return replace(step, operands=(table, source.add(draft, step, draft.types[table], shape), updates))


def _draw_updates(draw: Draw, draft: Draft, step: steps.Scatter, table: Type) -> list[Size]:
    """The shape of the indices, less their coordinates."""
    room = least(product(table.shape[step.axis : step.axes.stop])) // max(step.window, 1) + 4 * (step.combine != "none")
    count = draw.size(min(draft.smallest, room), room)
    if step.per_element:
        return [count if axis == step.axis else _draw_part(draw, draft, size) for axis, size in enumerate(table.shape)]
    rank = draw.choice((1, 2, 0), (8, 2, room > 0))
    rows = draw_divisor(draw, count) if rank == 2 else 1
    return [[], [count], [rows, count // rows]][rank]  # type: ignore[return-value]
