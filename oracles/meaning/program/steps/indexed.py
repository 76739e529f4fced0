"""What the steps mean that take indices from an operand."""

import numpy as np

from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.types import require
from stridefuzz.oracles.meaning.program.steps.base import Arrays, carry, move


@move.register
def _gather(step: steps.Gather, table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    given, size = indices.view(f"i{indices.itemsize}"), table.shape[step.axis]
    places = given % size if step.wraps else given.clip(0, size - 1)
    in_range = step.clamps or step.wraps or np.array_equal(places, given)
    require(in_range, "a gather that does not clamp has an index out of range")
    return (
        np.take_along_axis(table, places, step.axis) if step.per_element else np.asarray(table.take(places, step.axis))
    )


@carry.register
def _carry_gather(step: steps.Gather, dtype: DType, operands: Arrays, marks: Arrays) -> np.ndarray:
    trailing = 0 if step.per_element else marks[0].ndim - step.axis - 1
    return np.asarray(np.maximum(move(step, marks[0], operands[1]), marks[1][(..., *[None] * trailing)]))


@move.register
def _scatter(step: steps.Scatter, table: np.ndarray, indices: np.ndarray, updates: np.ndarray) -> np.ndarray:
    if not step.per_element:
        indices = np.expand_dims(indices, [axis for axis in range(table.ndim) if axis != step.axis])
    require(bool(np.all(indices < table.shape[step.axis])), "a scatter has an index out of range")
    require(bool(np.diff(np.sort(indices, step.axis), axis=step.axis).all()), "a scatter has an index twice")
    table = table.copy()
    np.put_along_axis(table, indices.astype(np.intp), updates, step.axis)
    return table


@carry.register
def _carry_scatter(step: steps.Scatter, dtype: DType, operands: Arrays, marks: Arrays) -> np.ndarray:
    return np.maximum(move(step, marks[0], operands[1], marks[2]), marks[1].max(initial=0))
