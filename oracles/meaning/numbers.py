"""The numbers that bit patterns stand for, and their order."""

import numpy as np

from stridefuzz.oracles.case.dtypes import DType


def values(dtype: DType, patterns: np.ndarray) -> np.ndarray:
    """As doubles, which round the largest integers."""
    return dtype.numbers(patterns).astype(np.float64, copy=False)


def ranks(dtype: DType, patterns: np.ndarray) -> np.ndarray:
    """Numbers the patterns in the order of their values, so that neighbours are one apart."""
    wide, sign = patterns.astype(np.uint64), np.uint64(1 << dtype.bits - 1)
    if not dtype.is_signed:
        return wide
    return np.where(wide & sign, sign - (wide ^ sign), sign + wide) if dtype.is_float else wide ^ sign


def is_nan(dtype: DType, patterns: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.isnan(patterns.view(dtype.numpy))


def far_from(dtype: DType, expected: np.ndarray, variant: int) -> np.ndarray:
    """Patterns that no sensible tolerance takes for `expected`: an extreme at the other end of the range."""
    sign = 1 << dtype.bits - 1
    want = values(dtype, expected)
    if dtype.name == "bool":
        return np.where(want == 0, np.uint8(255 - variant), np.uint8(0))
    if dtype.is_float and dtype.is_signed:
        # The two patterns below the sign bit are NaNs, or else the largest values.
        high, low, tiny = map(dtype.pattern.type, (sign - 1 - variant, 2 * sign - 1 - variant, 1 + variant))
        return np.where(np.isnan(want), tiny, np.where(want < 0, high, low))
    lowest = sign if dtype.is_signed else 0
    low, high = map(dtype.pattern.type, (lowest + variant, (lowest - 1 - variant) % (2 * sign)))
    return np.where(ranks(dtype, expected) >= np.uint64(sign), low, high)
