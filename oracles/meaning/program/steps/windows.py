"""What the steps mean that take or fill a window of a tensor."""

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.types import Index
from stridefuzz.oracles.meaning.program.steps.base import UNDEFINED, Arrays, carry, leeway, move


def _subscript(index: tuple[Index, ...]) -> tuple[int | slice, ...]:
    return tuple(entry if isinstance(entry, int) else slice(entry.start, entry.stop, entry.step) for entry in index)


@move.register
def _slice(step: steps.Slice, x: np.ndarray) -> np.ndarray:
    return x[(*_subscript(step.index), ...)]


@move.register
def _insert(step: steps.Insert, whole: np.ndarray, part: np.ndarray) -> np.ndarray:
    whole = whole.copy()
    whole[_subscript(step.index)] = part
    return whole


@move.register
def _pad(step: steps.Pad, x: np.ndarray) -> np.ndarray:
    if step.mode != "constant":
        return np.pad(x, list(zip(step.low, step.high, strict=True)), step.mode)
    shape, placed, kept = [], [], []
    for size, before, after, gap in zip(x.shape, step.low, step.high, step.interior, strict=True):
        end = max(before, 0) + size + max(size - 1, 0) * gap
        shape.append(end + max(after, 0))
        placed.append(slice(max(before, 0), end, gap + 1))
        kept.append(slice(max(-before, 0), end + after))
    padded = np.full(shape, step.value, x.dtype)
    padded[tuple(placed)] = x
    return padded[tuple(kept)]


@carry.register
def _carry_pad(step: steps.Pad, dtype: DType, operands: Arrays, marks: Arrays) -> np.ndarray:
    return move(replace(step, value=0), *marks)


@leeway.register
def _leeway_of_pad(step: steps.Pad, operands: Arrays) -> np.ndarray | None:
    if step.mode != "reflect":
        return None
    shape = operands[0].shape
    once = [
        (min(low, size - 1), min(high, size - 1)) for low, high, size in zip(step.low, step.high, shape, strict=True)
    ]
    rest = np.array([step.low, step.high]).T - once
    return np.pad(np.pad(np.zeros(shape, np.uint8), once), rest, constant_values=UNDEFINED)


@move.register
def _concat(step: steps.Concat, *operands: np.ndarray) -> np.ndarray:
    return np.concatenate(operands, step.axis)


@move.register
def _split(step: steps.Split, x: np.ndarray) -> np.ndarray:
    cuts = step.cuts
    if isinstance(cuts, int):
        cuts = tuple(-(-x.shape[step.axis] // cuts) * part for part in range(1, cuts))
    return np.split(x, cuts, step.axis)[step.part]
