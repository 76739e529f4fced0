"""What a cast means. All arrays hold bit patterns.

Floats round to nearest even, in one step. Floats become integers by dropping the fraction, and integers wrap.
"""

from enum import IntEnum

import ml_dtypes
import numpy as np
from msgspec import Struct

from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.meaning.numbers import values

_F16, _F32, _F64 = DTYPES["f16"], DTYPES["f32"], DTYPES["f64"]


class Latitude(Struct, frozen=True):
    """What a target leaves open, beyond what every target does. See `undefined`."""

    #: It may take subnormals of f32, f64 and bf16 for zero, as a CPU does in flush-to-zero mode.
    flushes_subnormals: bool = False
    #: It may saturate on the way to f8e5m2, although that type has infinities.
    saturates: bool = False
    #: The types whose casts, either way, need be right only for finite values and results.
    finite_only: tuple[str, ...] = ()


class ValueClass(IntEnum):
    """Why a value may be hard to cast, from the plainest to the most special."""

    EXACT = 0
    INEXACT = 1
    NEAR_TIE = 2
    TINY = 3
    HUGE = 4
    NAN = 5

    def __str__(self) -> str:
        return (
            "a value that both types hold",
            "a value that must be rounded or cut",
            "a value next to a tie",
            "a value below the smallest normal",
            "an infinite or overflowing value",
            "NaN",
        )[self]


def wrap(dtype: DType, numbers: np.ndarray) -> np.ndarray:
    """The low bits of integers, as patterns."""
    return np.asarray(numbers.astype(dtype.pattern) & dtype.pattern.type((1 << dtype.bits) - 1))


def cast(source: DType, target: DType, patterns: np.ndarray) -> np.ndarray:
    """The result is arbitrary where it is `undefined`, and any NaN may stand for another."""
    with np.errstate(all="ignore"):
        if not target.is_float:
            if not source.is_float:
                return wrap(target, source.numbers(patterns))
            whole = np.where(_fits(target, values(source, patterns)), values(source, patterns), 0)
            return wrap(target, whole.astype(np.uint64 if target.name == "u64" else np.int64))
        if target is _F64:
            return values(source, patterns).view(target.pattern)
        rounded = _round(target, _real(source, patterns))
        return np.asarray(rounded).astype(target.numpy).view(target.pattern)


def undefined(source: DType, target: DType, patterns: np.ndarray, latitude: Latitude) -> np.ndarray:
    """Which elements have no one right result: those that the target type has no value for."""
    with np.errstate(all="ignore"):
        real = _real(source, patterns)
        if not target.is_float:
            return ~_fits(target, real) if source.is_float else np.zeros(patterns.shape, bool)
        mask = np.zeros(patterns.shape, bool)
        if target.bits <= 8 and (target.name != "f8e5m2" or latitude.saturates):
            mask |= _overflows(target, real)
        if target.bits == 4:
            mask |= np.isnan(real)
        if source.name in latitude.finite_only or target.name in latitude.finite_only:
            mask |= np.isnan(real) | _overflows(target, real)
        if latitude.flushes_subnormals:
            for dtype in (source, target):
                if dtype.name in ("f32", "f64", "bf16"):
                    mask |= is_tiny(dtype, real)
        return mask


def value_classes(source: DType, target: DType, patterns: np.ndarray) -> np.ndarray:
    """The `ValueClass` of each element."""
    with np.errstate(all="ignore"):
        real, result = _real(source, patterns), cast(source, target, patterns)
        none = np.zeros(patterns.shape, bool)
        conditions = {
            ValueClass.NAN: np.isnan(real),
            ValueClass.HUGE: _overflows(target, real) if target.is_float else np.isinf(real),
            ValueClass.TINY: is_tiny(source, real) | is_tiny(target, real) | (real == 0) & source.is_float,
            ValueClass.NEAR_TIE: np.any(
                [none, *(r != result for r in rounded_twice(source, target, patterns).values())], 0
            ),
            ValueClass.INEXACT: _real(target, result) != real,
        }
        return np.select(list(conditions.values()), list(conditions), ValueClass.EXACT)


def rounded_twice(source: DType, target: DType, patterns: np.ndarray) -> dict[DType, np.ndarray]:
    """What a detour through each common type of a width in between would give."""
    stops = [stop for stop in (_F64, _F32, _F16) if target.is_float and target.bits < stop.bits <= source.bits]
    return {stop: cast(stop, target, cast(source, stop, patterns)) for stop in stops}


def _real(dtype: DType, patterns: np.ndarray) -> np.ndarray:
    """Values in f64. A long integer is rounded to odd, after which rounding it again does no harm."""
    if dtype.is_float or dtype.bits < 64:
        return values(dtype, patterns)
    negative = dtype.numbers(patterns) < 0
    magnitude, low = np.where(negative, -patterns, patterns), np.uint64(0x7FF)
    sticky = magnitude & ~low | ((magnitude & low) + low) & np.uint64(0x800)
    real = np.where(magnitude >> np.uint64(53), sticky, magnitude).astype(np.float64)
    return np.where(negative, -real, real)


def _round(target: DType, real: np.ndarray) -> np.ndarray:
    """To the target's precision, as if its exponent had no upper end."""
    info = ml_dtypes.finfo(target.numpy)
    last_place = np.maximum(np.frexp(real)[1] - 1, info.minexp) - info.nmant
    return np.ldexp(np.rint(np.ldexp(real, -last_place)), last_place)


def _overflows(target: DType, real: np.ndarray) -> np.ndarray:
    return np.abs(_round(target, real)) > float(ml_dtypes.finfo(target.numpy).max)


def is_tiny(dtype: DType, real: np.ndarray) -> np.ndarray:
    smallest = float(ml_dtypes.finfo(dtype.numpy).smallest_normal) if dtype.is_float else 0.0
    return (real != 0) & (np.abs(real) < smallest)


def _fits(target: DType, real: np.ndarray) -> np.ndarray:
    info, whole = ml_dtypes.iinfo(target.numpy), np.trunc(real)
    return (whole >= float(info.min)) & (whole < float(int(info.max) + 1))
