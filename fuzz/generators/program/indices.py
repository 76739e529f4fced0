"""The values of a tensor of indices. Each run has its own, so that they reach the ends of a dynamic axis."""

from collections.abc import Mapping
from functools import lru_cache
from math import prod

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.program.sizes import Size, evaluate
from stridefuzz.oracles.case.program.steps import Gather, Scatter

# Indices that need not be distinct repeat after this many, which keeps case files short.
_PERIOD = 83
# With a seed from here on, some indices that are out of range lie near the ends of their type.
_FAR = 12


class Indices(Struct, frozen=True):
    step: Gather | Scatter
    dtype: str
    #: Of the axes that they address.
    sizes: tuple[Size, ...]
    seed: int

    def patterns(self, shape: tuple[int, ...], bindings: Mapping[str, int]) -> tuple[int, ...]:
        return _patterns(replace(self, sizes=tuple(evaluate(size, bindings) for size in self.sizes)), shape)

    def dice(self, use: int, shape: tuple[int, ...]) -> np.ndarray:
        words = data.elements(DTYPES["u32"], data.plain_seed(data.mix(self.seed)), use, prod(shape))
        return words.astype(np.int64).reshape(shape)


@lru_cache(maxsize=64)
def _patterns(indices: Indices, shape: tuple[int, ...]) -> tuple[int, ...]:
    step, sizes, bits = indices.step, np.array(indices.sizes), DTYPES[indices.dtype].bits
    if not prod(shape):
        return (0,)
    if isinstance(step, Scatter) and step.combine == "none":
        numbers = _distinct(indices, shape)
    else:
        # An axis may be longer than the type can count.
        starts = np.minimum(sizes - max(step.window - 1, 0), 1 << min(bits - (not step.unsigned), 62))
        numbers = indices.dice(0, (min(prod(shape) // sizes.size, _PERIOD), sizes.size)) % starts
    dice = indices.dice(1, numbers.shape)
    # The first always leaves its axis, so that the smallest case still has one that does.
    leaves = (dice % 3 == 0) | (np.arange(dice.size).reshape(dice.shape) == 0)
    if step.outside == "from end":
        numbers = numbers - leaves * sizes
    elif step.outside != "none" or step.takes_any_index:
        is_far = indices.seed >= _FAR and step.outside != "unspecified"
        # By whole axes, so that distinct indices stay so.
        distance = ((1 << bits - 1) - 1 - sizes) // sizes * sizes if is_far else sizes
        numbers = numbers + leaves * np.where(dice // 3 % 2, -distance, distance)
    return tuple(number % (1 << bits) for number in numbers.ravel().tolist())


def _distinct(indices: Indices, shape: tuple[int, ...]) -> np.ndarray:
    """One row of coordinates for each update."""
    step, sizes = indices.step, tuple(evaluate(size, {}) for size in indices.sizes)
    if step.per_element:
        ranks = indices.dice(0, (*shape[: step.axis], *sizes, *shape[step.axis + 1 :]))
        return ranks.argsort(step.axis, "stable").take(range(shape[step.axis]), step.axis).reshape(-1, 1)
    if step.window:
        count, spare = divmod(sizes[0], step.window)
        starts = indices.dice(0, (count,)).argsort(kind="stable")[: prod(shape), None] * step.window
        return starts + indices.seed % (spare + 1)
    places = indices.dice(0, (prod(sizes),)).argsort(kind="stable")[: prod(shape) // len(sizes)]
    return np.stack(np.unravel_index(places, sizes), -1)
