"""Compares elements by value."""

import numpy as np

from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.exchange import Tolerance
from stridefuzz.oracles.meaning.numbers import ranks, values


def within(dtype: DType, actual: np.ndarray, expected: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    """Which of the patterns `actual` are right.

    An infinity is one step from the largest number, since rounding may go either way. No other bound reaches it.
    """
    got, want = values(dtype, actual), values(dtype, expected)
    right = (actual == expected) | (np.isnan(got) & np.isnan(want))
    if tolerance.ulps:
        one, other = ranks(dtype, actual), ranks(dtype, expected)
        steps = np.maximum(one, other) - np.minimum(one, other)
        right |= (steps <= np.uint64(tolerance.ulps)) & ~np.isnan(got) & ~np.isnan(want)
    if tolerance.atol or tolerance.rtol:
        with np.errstate(invalid="ignore", over="ignore"):
            close = np.abs(got - want) <= tolerance.atol + tolerance.rtol * np.abs(want)
        right |= close & np.isfinite(got) & np.isfinite(want)
    return right
