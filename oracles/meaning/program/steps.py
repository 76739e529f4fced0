"""What each step of a program computes. Arrays hold bit patterns."""

from collections.abc import Sequence
from math import prod

import numpy as np

from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.indexed import Gather, Scatter
from stridefuzz.oracles.case.program.types import Index, require
from stridefuzz.oracles.meaning import casts

_FUNCTIONS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "min": np.minimum,
    "max": np.maximum,
}


def compute(step: steps.AnyStep, dtype: DType, operands: Sequence[np.ndarray]) -> np.ndarray:
    """The step's result. `dtype` is that of the first operand."""
    x = operands[0]
    match step:
        case steps.Cast():
            return casts.cast(dtype, DTYPES[step.dtype], x)
        case steps.Bitcast():
            new = DTYPES[step.dtype]
            if new.bits == dtype.bits:
                return x
            shape = (*x.shape, dtype.bits // new.bits) if new.bits < dtype.bits else x.shape[:-1]
            return new.unpack(dtype.pack(x)).reshape(shape)
        case steps.Elementwise():
            return casts.wrap(dtype, _FUNCTIONS[step.function](*(casts.integers(dtype, side) for side in operands)))
        case steps.Constant():
            return np.resize(np.array(step.values, dtype.pattern), x.shape)
        case steps.Iota():
            return casts.wrap(dtype, np.indices(x.shape)[step.axis])
        case steps.Pad():
            return _move(step, operands, step.value)
        case steps.Pack():
            return _move(step, operands, step.padding or 0)
    return _move(step, operands, 0)


def carry(step: steps.AnyStep, dtype: DType, operands: Sequence[np.ndarray], marks: Sequence[np.ndarray]) -> np.ndarray:
    """Marks each element of the result with the highest mark among those that it was made from, or with 0."""
    match step:
        case steps.Cast():
            return marks[0]
        case steps.Bitcast():
            new = DTYPES[step.dtype]
            if new.bits < dtype.bits:
                return np.repeat(marks[0][..., None], dtype.bits // new.bits, -1)
            return np.asarray(marks[0].max(-1)) if new.bits > dtype.bits else marks[0]
        case steps.Elementwise():
            return np.asarray(np.maximum(marks[0], marks[1]))
        case steps.Constant() | steps.Iota():
            return np.zeros_like(marks[0])
        case Gather():
            trailing = 0 if step.per_element else marks[0].ndim - step.axis - 1
            return np.asarray(np.maximum(_gather(step, marks[0], operands[1]), marks[1][(..., *[None] * trailing)]))
        case Scatter():
            return np.maximum(_scatter(step, marks[0], operands[1], marks[2]), marks[1].max(initial=0))
    return _move(step, marks, 0)


def _move(step: steps.AnyStep, operands: Sequence[np.ndarray], fill: int) -> np.ndarray:
    x = operands[0]
    match step:
        case steps.Slice():
            return x[(*_subscript(step.index), ...)]
        case steps.Insert():
            x = x.copy()
            x[_subscript(step.index)] = operands[1]
            return x
        case steps.Transpose():
            return x.transpose(step.permutation)
        case steps.Reverse():
            return np.flip(x, step.axes)
        case steps.Reshape():
            sizes = np.empty(prod(x.shape[step.start : step.stop]), bool).reshape(step.sizes).shape
            return x.reshape(x.shape[: step.start] + sizes + x.shape[step.stop :])
        case steps.Broadcast():
            new = [axis for axis in range(len(step.sizes)) if axis not in step.axes]
            x = np.expand_dims(x.transpose(np.argsort(step.axes).tolist()), new)
            return np.broadcast_to(
                x, [old if size < 0 else size for old, size in zip(x.shape, step.sizes, strict=True)]
            )
        case steps.Pad() if step.mode != "constant":
            return np.pad(x, list(zip(step.low, step.high, strict=True)), step.mode)
        case steps.Pad():
            return _pad(x, step.low, step.high, step.interior, fill)
        case steps.Concat():
            return np.concatenate(operands, step.axis)
        case steps.Split():
            return np.split(x, step.cuts, step.axis)[step.part]
        case steps.Pack():
            return _pack(step, x, fill)
        case steps.Unpack():
            return _unpack(step, x)
        case steps.Repeat() if step.tiles:
            return np.tile(x, [step.times if axis == step.axis else 1 for axis in range(x.ndim)])
        case steps.Repeat():
            return np.repeat(x, step.times, step.axis)
        case Gather():
            return _gather(step, *operands)
        case Scatter():
            return _scatter(step, *operands)
    raise TypeError(f"{step} is no move")


def _subscript(index: tuple[Index, ...]) -> tuple[int | slice, ...]:
    return tuple(entry if isinstance(entry, int) else slice(entry.start, entry.stop, entry.step) for entry in index)


def _gather(step: Gather, table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    given, size = indices.view(f"i{indices.itemsize}"), table.shape[step.axis]
    places = given % size if step.wraps else given.clip(0, size - 1)
    in_range = step.clamps or step.wraps or np.array_equal(places, given)
    require(in_range, "a gather that does not clamp has an index out of range")
    return (
        np.take_along_axis(table, places, step.axis) if step.per_element else np.asarray(table.take(places, step.axis))
    )


def _scatter(step: Scatter, table: np.ndarray, indices: np.ndarray, updates: np.ndarray) -> np.ndarray:
    if not step.per_element:
        indices = np.expand_dims(indices, [axis for axis in range(table.ndim) if axis != step.axis])
    require(bool(np.all(indices < table.shape[step.axis])), "a scatter has an index out of range")
    require(bool(np.diff(np.sort(indices, step.axis), axis=step.axis).all()), "a scatter has an index twice")
    table = table.copy()
    np.put_along_axis(table, indices.astype(np.intp), updates, step.axis)
    return table


def _pad(x: np.ndarray, low: Sequence[int], high: Sequence[int], interior: Sequence[int], fill: int) -> np.ndarray:
    shape, placed, kept = [], [], []
    for size, before, after, gap in zip(x.shape, low, high, interior, strict=True):
        end = max(before, 0) + size + max(size - 1, 0) * gap
        shape.append(end + max(after, 0))
        placed.append(slice(max(before, 0), end, gap + 1))
        kept.append(slice(max(-before, 0), end + after))
    padded = np.full(shape, fill, x.dtype)
    padded[tuple(placed)] = x
    return padded[tuple(kept)]


def _pack(step: steps.Pack, x: np.ndarray, fill: int) -> np.ndarray:
    tiles, none = dict(zip(step.axes, step.tiles, strict=True)), [0] * x.ndim
    x = _pad(x, none, [-size % tiles.get(axis, 1) for axis, size in enumerate(x.shape)], none, fill)
    for axis, tile in tiles.items():
        x = x.reshape(*x.shape[:axis], x.shape[axis] // tile, tile, *x.shape[axis + 1 :])
        x = np.moveaxis(x, axis + 1, -1)
    return x.transpose(*step.outer, *range(len(step.outer), x.ndim))


def _unpack(step: steps.Unpack, x: np.ndarray) -> np.ndarray:
    x = x.transpose(*np.argsort(step.outer), *range(len(step.outer), x.ndim))
    for axis, trim in zip(step.axes[::-1], step.trims[::-1], strict=True):
        size = x.shape[axis] * x.shape[-1]
        x = np.moveaxis(x, -1, axis + 1).reshape(*x.shape[:axis], size, *x.shape[axis + 1 : -1])
        x = x[(slice(None),) * axis + (slice(size - trim),)]
    return x
