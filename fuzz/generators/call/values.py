"""What the data of a buffer is held to."""

from collections.abc import Sequence
from operator import index
from typing import Any, Literal

import numpy as np

from stridefuzz.oracles.case.buffer import Between
from stridefuzz.oracles.case.dtypes import DType, limits
from stridefuzz.oracles.case.errors import BadInput


def domain(dtype: DType, values: Any) -> Between | Literal["finite"] | None:
    if values is not None and not (isinstance(values, str) and values == "finite"):
        return between(dtype, values)
    if dtype.name == "bool":
        return Between(0, 1)
    return "finite" if values and dtype.is_float else None


def exactly(dtype: DType, given: object) -> np.ndarray:
    """Floats are rounded, but integers must fit."""
    array = np.asarray(given)
    with np.errstate(all="ignore"):
        typed = array.astype(dtype.numpy)
    if not dtype.is_float and (typed.astype(array.dtype) != array).any():
        raise BadInput(f"values= gave numbers that {dtype.name} cannot hold")
    return typed


def between(dtype: DType, bounds: range | Sequence[float]) -> Between:
    """The values of `dtype` within a `range`, or within (lo, hi) with both ends included."""
    lowest, highest = limits(dtype)
    lo: float
    hi: float
    if isinstance(bounds, range):
        lo, hi = sorted((bounds[0], bounds[-1])) if bounds else (1, 0)
    elif isinstance(bounds, tuple | list) and len(bounds) == 2:
        lo, hi = bounds
    else:
        raise BadInput(f'values= takes (lo, hi), a range, "finite" or a function of a random generator, not {bounds!r}')
    if dtype.is_float:
        if lo <= hi and lo <= highest and hi >= lowest:
            inner = _inwards(dtype, max(lo, lowest), highest), _inwards(dtype, min(hi, highest), lowest)
            if inner[0] <= inner[1]:
                return Between(*inner)
    elif lo <= hi:
        if lo < lowest or hi > highest:
            raise BadInput(f"the range from {lo} to {hi} does not fit in {dtype.name}")
        return Between(index(lo), index(hi), abs(bounds.step) if isinstance(bounds, range) else 1)  # type: ignore[arg-type]
    raise BadInput(f"the range {bounds!r} is empty: it holds no {dtype.name}")


def _inwards(dtype: DType, bound: float, towards: float) -> float:
    """The value of `dtype` that is nearest to `bound` on the side of `towards`."""
    nearest = np.array(bound).astype(dtype.numpy)
    if (float(nearest) < bound <= towards) or (towards <= bound < float(nearest)):
        nearest = np.nextafter(nearest, np.array(towards).astype(dtype.numpy))
    return float(nearest)
