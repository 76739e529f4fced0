"""The values that are worth casting from one type to another."""

from functools import lru_cache

import ml_dtypes
import numpy as np

from stridefuzz.oracles.case.data import special_values
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.meaning.casts import cast, wrap
from stridefuzz.oracles.meaning.numbers import values

#: Sources of up to this many bits are cast from every bit pattern.
EXHAUSTIVE_BITS = 16


def cast_inputs(source: DType, target: DType) -> tuple[int, ...]:
    """Bit patterns of `source` in rising order: all of them, or the ties, subnormal edges and extremes."""
    return _every_pattern(source.bits) if source.bits <= EXHAUSTIVE_BITS else _edges(source, target)


@lru_cache
def _every_pattern(bits: int) -> tuple[int, ...]:
    return tuple(range(1 << bits))


@lru_cache
def _edges(source: DType, target: DType) -> tuple[int, ...]:
    if source.is_float:
        landmarks = _float_landmarks(target) if target.is_float else _integer_landmarks(target)
        centres = cast(DTYPES["f64"], source, np.concatenate([landmarks, -landmarks]).view(np.uint64))
    else:
        landmarks = _integer_ties(source, target)
        centres = wrap(source, np.concatenate([landmarks, -landmarks]))
    one = source.pattern.type(1)
    return tuple(np.unique(np.concatenate([centres - one, centres, centres + one, special_values(source)])).tolist())


def _float_landmarks(target: DType) -> np.ndarray:
    """Values of `target` at both ends of each binade, and the points a quarter, half and three quarters on."""
    target = DTYPES["f32"] if target.bits == 64 else target
    binade = 1 << ml_dtypes.finfo(target.numpy).nmant
    starts = np.arange(0, 1 << target.bits - 1, binade)
    patterns = (starts[:, None] + np.array([0, 1, 2, binade // 2, binade - 2, binade - 1])).ravel()
    if target.bits <= 8:
        patterns = np.arange(1 << target.bits - 1)
    points = values(target, patterns.astype(target.pattern))
    points = points[np.isfinite(points)]
    info = ml_dtypes.finfo(target.numpy)
    exponents = np.where(points == 0, info.minexp, np.maximum(np.frexp(points)[1] - 1, info.minexp))
    return (points + np.ldexp(np.arange(5)[:, None] / 4, exponents - info.nmant)).ravel()


def _integer_landmarks(target: DType) -> np.ndarray:
    powers = np.ldexp(1.0, np.arange(-1, target.bits + 1))
    return (powers + np.array([-1, -0.5, 0, 0.5, 1.5])[:, None]).ravel()


def _integer_ties(source: DType, target: DType) -> np.ndarray:
    """Powers of two, and the first two ties and the last one above each."""
    precision = ml_dtypes.finfo(target.numpy).nmant + 1 if target.is_float else target.bits
    powers = np.uint64(1) << np.arange(source.bits, dtype=np.uint64)
    halves = powers >> np.uint64(min(precision, 63))
    return np.concatenate([powers, powers + halves, powers + 3 * halves, 2 * powers - halves])
