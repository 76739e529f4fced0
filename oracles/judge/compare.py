"""Compares elements by value."""

from decimal import ROUND_CEILING, Context

import numpy as np

from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.exchange import Image, Tolerance
from stridefuzz.oracles.meaning.numbers import ranks, values


def within(dtype: DType, actual: np.ndarray, expected: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    """Which of the patterns `actual` are right.

    An infinity is one step from the largest number, since rounding may go either way. No other bound reaches it.
    """
    got, want = values(dtype, actual), values(dtype, expected)
    right = (actual == expected) | (np.isnan(got) & np.isnan(want))
    if tolerance.ulps:
        right |= (_steps(dtype, actual, expected) <= np.uint64(tolerance.ulps)) & ~np.isnan(got) & ~np.isnan(want)
    if tolerance.atol or tolerance.rtol:
        with np.errstate(invalid="ignore", over="ignore"):
            close = np.abs(got - want) <= tolerance.atol + tolerance.rtol * np.abs(want)
        right |= close & np.isfinite(got) & np.isfinite(want)
    return right


def least_tolerances(image: Image, actual: np.ndarray, expected: np.ndarray) -> str:
    """A clause with the least value of each bound at which wrong floats would pass, while the others stay."""
    dtype, given = image.dtype, image.tolerance or Tolerance()
    got, want = values(dtype, actual), values(dtype, expected)
    if not dtype.is_float or np.isnan(got).any() or np.isnan(want).any():
        return ""
    with np.errstate(all="ignore"):
        error = np.abs(got - want)
        atol, rtol = np.max(error - given.rtol * np.abs(want)), np.max((error - given.atol) / np.abs(want))
    bounds = [
        f"{name}={_rounded_up(bound):g}" + (f" with {other}={kept:g}" if kept else "")
        for name, bound, other, kept in (("atol", atol, "rtol", given.rtol), ("rtol", rtol, "atol", given.atol))
        if 0 < bound < 1 << 62 and np.isfinite(error).all()
    ]
    bounds.append(f"ulps={max(int(_steps(dtype, actual, expected).max()), 1)}")
    return f"; the least tolerance that passes is {', or '.join(bounds)}"


def _steps(dtype: DType, actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    one, other = ranks(dtype, actual), ranks(dtype, expected)
    return np.maximum(one, other) - np.minimum(one, other)


def _rounded_up(bound: float) -> float:
    """To two digits, and clear of the rounding in `within`."""
    return float(Context(2, ROUND_CEILING).create_decimal(float(bound) * (1 + 1e-9)))
