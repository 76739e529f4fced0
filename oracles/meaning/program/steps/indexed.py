"""What the steps mean that take indices from an operand."""

import numpy as np

from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.steps.indexed import Indexed
from stridefuzz.oracles.case.program.types import require
from stridefuzz.oracles.meaning import casts
from stridefuzz.oracles.meaning.program.steps.base import ANY_NAN, UNDEFINED, Arrays, carry, compute, leeway
from stridefuzz.oracles.meaning.program.steps.elements import FUNCTIONS


def _places(step: Indexed, table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """For each element that the indices select, its flat position in the table, or -1 if that is outside."""
    given = (indices if step.unsigned else indices.view(f"i{indices.itemsize}")).astype(np.int64)
    given, sizes = given if step.depth else given[..., None], np.array(table.shape[step.axis : step.axes.stop])
    if step.outside == "from end":
        given = np.where(given < 0, given + sizes, given)
    if isinstance(step, steps.Gather):
        given = given % sizes if step.wraps else given.clip(0, sizes - max(step.window, 1)) if step.clamps else given
    given = given[..., None, :] + np.arange(step.window)[:, None] if step.window else given
    is_inside = ((given >= 0) & (given < sizes)).all(-1)
    require(
        step.outside in ("skipped", "unspecified") or bool(is_inside.all()), f"a {step.kind}'s index is out of range"
    )
    coordinates = np.moveaxis(given.clip(0, sizes - 1), -1, 0)
    positions = np.arange(table.size).reshape(table.shape)
    if step.per_element:
        others = np.indices(indices.shape, sparse=True)
        return np.where(is_inside, positions[(*others[: step.axis], *coordinates, *others[step.axis + 1 :])], -1)
    picked = positions[(*[slice(None)] * step.axis, *coordinates)]
    return np.where(np.reshape(is_inside, is_inside.shape + (1,) * (table.ndim - step.axes.stop)), picked, -1)


def _taken(step: steps.Gather, table: np.ndarray, indices: np.ndarray, missing: int) -> np.ndarray:
    return np.asarray(np.append(table, np.array(missing, table.dtype))[_places(step, table, indices)])


@compute.register
def _gather(step: steps.Gather, dtype: DType, operands: Arrays) -> np.ndarray:
    nan = np.array(np.nan, dtype.numpy).view(dtype.pattern) if step.outside == "skipped" else 0
    return _taken(step, operands[0], operands[1], int(nan))


@carry.register
def _carry_gather(step: steps.Gather, dtype: DType, operands: Arrays, marks: Arrays) -> np.ndarray:
    return np.asarray(np.maximum(_taken(step, marks[0], operands[1], 0), marks[1].max(initial=0)))


@leeway.register
def _leeway_of_gather(step: steps.Gather, operands: Arrays) -> np.ndarray | None:
    if step.outside not in ("skipped", "unspecified"):
        return None
    return (_places(step, *operands) < 0) * (ANY_NAN if step.outside == "skipped" else UNDEFINED)


def _hits(places: np.ndarray, table: np.ndarray) -> np.ndarray:
    return np.bincount(places[places >= 0], minlength=table.size).reshape(table.shape)


@compute.register
def _scatter(step: steps.Scatter, dtype: DType, operands: Arrays) -> np.ndarray:
    table, indices, updates = operands
    places = _places(step, table, indices)
    require(step.combine != "none" or _hits(places, table).max(initial=0) <= 1, "a scatter has an index twice")
    if step.combine not in FUNCTIONS:
        flat = table.flatten()
        flat[places[places >= 0]] = updates[places >= 0]
        return flat.reshape(table.shape)
    flat = dtype.numbers(table).flatten()
    FUNCTIONS[step.combine].at(flat, places[places >= 0], dtype.numbers(updates)[places >= 0])
    return casts.wrap(dtype, flat.reshape(table.shape))


@carry.register
def _carry_scatter(step: steps.Scatter, dtype: DType, operands: Arrays, marks: Arrays) -> np.ndarray:
    places, flat = _places(step, marks[0], operands[1]), marks[0].flatten()
    if step.combine not in FUNCTIONS:
        flat[places[places >= 0]] = 0
    np.maximum.at(flat, places[places >= 0], marks[2][places >= 0])
    return np.maximum(flat.reshape(marks[0].shape), marks[1].max(initial=0))


@leeway.register
def _leeway_of_scatter(step: steps.Scatter, operands: Arrays) -> np.ndarray | None:
    if step.combine != "any" and step.outside != "unspecified":
        return None
    places = _places(step, operands[0], operands[1])
    is_astray = step.outside == "unspecified" and bool((places < 0).any())
    return (((_hits(places, operands[0]) > 1) & (step.combine == "any")) | is_astray) * UNDEFINED
