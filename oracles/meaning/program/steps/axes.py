"""What the steps mean that reorder, merge, add or stretch axes."""

from math import prod

import numpy as np

from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.meaning.program.steps.base import move


@move.register
def _transpose(step: steps.Transpose, x: np.ndarray) -> np.ndarray:
    return x.transpose(step.permutation)


@move.register
def _reverse(step: steps.Reverse, x: np.ndarray) -> np.ndarray:
    return np.flip(x, step.axes)


@move.register
def _reshape(step: steps.Reshape, x: np.ndarray) -> np.ndarray:
    sizes = np.empty(prod(x.shape[step.start : step.stop]), bool).reshape(step.sizes).shape
    return x.reshape(x.shape[: step.start] + sizes + x.shape[step.stop :])


@move.register
def _broadcast(step: steps.Broadcast, x: np.ndarray) -> np.ndarray:
    new = [axis for axis in range(len(step.sizes)) if axis not in step.axes]
    x = np.expand_dims(x.transpose(np.argsort(step.axes).tolist()), new)
    return np.broadcast_to(x, [old if size < 0 else size for old, size in zip(x.shape, step.sizes, strict=True)])


@move.register
def _repeat(step: steps.Repeat, x: np.ndarray) -> np.ndarray:
    if step.tiles:
        return np.tile(x, [step.times if axis == step.axis else 1 for axis in range(x.ndim)])
    return np.repeat(x, step.times, step.axis)
