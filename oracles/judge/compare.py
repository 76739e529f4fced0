"""Compares elements by value."""

import numpy as np

from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.exchange import Tolerance


def values(dtype: DType, patterns: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return patterns.view(dtype.numpy).astype(np.float64)


def _ranks(dtype: DType, patterns: np.ndarray) -> np.ndarray:
    """Numbers the patterns in the order of their values, so that neighbours are one apart."""
    wide, sign = patterns.astype(np.uint64), np.uint64(1 << dtype.bits - 1)
    if dtype.is_float:
        return np.where(wide & sign, sign - (wide ^ sign), sign + wide)
    return wide if dtype.name.startswith("u") else wide ^ sign


def within(dtype: DType, actual: np.ndarray, expected: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    """Which of the patterns `actual` are right. No bound lets a finite value stand for an infinite one."""
    got, want = values(dtype, actual), values(dtype, expected)
    close = np.zeros(actual.shape, bool)
    if tolerance.ulps:
        left, right = _ranks(dtype, actual), _ranks(dtype, expected)
        close |= np.maximum(left, right) - np.minimum(left, right) <= np.uint64(tolerance.ulps)
    if tolerance.atol or tolerance.rtol:
        with np.errstate(invalid="ignore", over="ignore"):
            close |= np.abs(got - want) <= tolerance.atol + tolerance.rtol * np.abs(want)
    return (actual == expected) | (np.isnan(got) & np.isnan(want)) | (close & np.isfinite(got) & np.isfinite(want))


def far_from(dtype: DType, expected: np.ndarray, variant: int) -> np.ndarray:
    """Patterns that no sensible tolerance takes for `expected`: an extreme at the other end of the range."""
    sign = 1 << dtype.bits - 1
    want = values(dtype, expected)
    if dtype.is_float:
        # The two patterns below the sign bit are NaNs, or else the largest values.
        high, low, tiny = map(dtype.pattern.type, (sign - 1 - variant, 2 * sign - 1 - variant, 1 + variant))
        return np.where(np.isnan(want), tiny, np.where(want < 0, high, low))
    lowest = 0 if dtype.name.startswith("u") else sign
    low, high = map(dtype.pattern.type, (lowest + variant, (lowest - 1 - variant) % (2 * sign)))
    return np.where(_ranks(dtype, expected) >= np.uint64(sign), low, high)
