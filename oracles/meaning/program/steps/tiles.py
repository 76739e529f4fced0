"""What the steps mean that cut a tensor into tiles, and undo that."""

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.meaning.program.steps.base import Arrays, carry, move


@move.register
def _pack(step: steps.Pack, x: np.ndarray) -> np.ndarray:
    tiles, none = dict(zip(step.axes, step.tiles, strict=True)), (0,) * x.ndim
    missing = tuple(-size % tiles.get(axis, 1) for axis, size in enumerate(x.shape))
    x = move(steps.Pad((), none, missing, none, value=step.padding or 0), x)
    for axis, tile in tiles.items():
        x = x.reshape(*x.shape[:axis], x.shape[axis] // tile, tile, *x.shape[axis + 1 :])
        x = np.moveaxis(x, axis + 1, -1)
    return x.transpose(*step.outer, *range(len(step.outer), x.ndim))


@carry.register
def _carry_pack(step: steps.Pack, dtype: DType, operands: Arrays, marks: Arrays) -> np.ndarray:
    return move(replace(step, padding=0), *marks)


@move.register
def _unpack(step: steps.Unpack, x: np.ndarray) -> np.ndarray:
    x = x.transpose(*np.argsort(step.outer), *range(len(step.outer), x.ndim))
    for axis, trim in zip(step.axes[::-1], step.trims[::-1], strict=True):
        size = x.shape[axis] * x.shape[-1]
        x = np.moveaxis(x, -1, axis + 1).reshape(*x.shape[:axis], size, *x.shape[axis + 1 : -1])
        x = x[(slice(None),) * axis + (slice(size - trim),)]
    return x
