"""Gathers and scatters in Relax."""

from collections.abc import Sequence

import numpy as np

from stridefuzz.backends.program.spelling import NoSpelling, listed
from stridefuzz.backends.program.tvm.knobs import TvmKnobs
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.types import Type


def gather(step: steps.Gather, names: Sequence[str], operands: Sequence[Type], axis: int, knobs: TvmKnobs) -> str:
    """`axis` is what the step's is called."""
    (table, indices), rank = names, operands[0].rank
    mode = "clip" if step.clamps else "wrap" if step.wraps else "nan" if step.outside == "skipped" else "fast"
    if step.window or (mode != "fast" and (step.per_element or step.depth)):
        raise NoSpelling
    if step.per_element:
        if step.unsigned:
            raise NoSpelling
        return f"op.gather_elements({table}, {indices}, {axis})"
    # In its fast mode, `take` says that indices must be in range.
    if mode != "fast" or (knobs.indexing == "take" and not step.depth and step.outside == "none"):
        return f'op.take({table}, {indices}, {axis}, "{mode}")'
    table, batch = _permuted(table, _first(step.axes, rank)), len(step.batch(operands[1]))
    if knobs.indexing == "numpy" and not step.unsigned:
        text = f"op.index_tensor({table}, {listed(_columns(step, indices))})"
    else:
        text = f'op.gather_nd({table}, op.astype({_rows(step, indices)}, "int64"))'
    return _permuted(text, np.argsort(_first(range(step.axis, step.axis + batch), rank - len(step.axes) + batch)))


def scatter(step: steps.Scatter, names: Sequence[str], operands: Sequence[Type], axis: int, knobs: TvmKnobs) -> str:
    (table, indices, updates), value = names, operands[0]
    # As in C, signed arithmetic of 32 bits or more may not overflow.
    may_overflow = step.combine in ("add", "mul") and value.dtype in ("i32", "i64")
    if step.outside == "skipped" or step.combine == "any" or step.window or may_overflow:
        raise NoSpelling
    reduction = "" if step.combine == "none" else f', "{step.combine}"'
    if step.per_element:
        return f"op.scatter_elements({table}, {indices}, {updates}, {axis}{reduction})"
    batch = len(step.batch(operands[1]))
    if knobs.indexing == "numpy" and len(step.axes) == value.rank and batch and step.combine in ("none", "add"):
        return f"op.index_put({table}, ({', '.join(_columns(step, indices))},), {updates}, {step.combine == 'add'})"
    order = _first(step.axes, value.rank)
    updates = _permuted(updates, _first(range(step.axis, step.axis + batch), operands[2].rank))
    text = f"op.scatter_nd({_permuted(table, order)}, {_rows(step, indices)}, {updates}{reduction})"
    return _permuted(text, np.argsort(order))


def _first(axes: range, rank: int) -> list[int]:
    """The order that puts some axes first, which is where all but `take` look for them."""
    return [*axes, *(axis for axis in range(rank) if axis not in axes)]


def _permuted(text: str, order: Sequence[int] | np.ndarray) -> str:
    return text if list(order) == sorted(order) else f"op.permute_dims({text}, {listed(order)})"


def _rows(step: steps.Gather | steps.Scatter, indices: str) -> str:
    return indices if step.depth else f"op.expand_dims({indices}, -1)"


def _columns(step: steps.Gather | steps.Scatter, indices: str) -> list[str]:
    return [f'op.take({indices}, relax.const({axis}, "int64"), -1)' for axis in range(step.depth)] or [indices]
