"""What may differ from the expected bits, as ranges of bit patterns. So a harness needs to know nothing of numbers."""

from collections.abc import Callable, Iterator
from functools import cache

import ml_dtypes
import numpy as np

from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.exchange import Image, Returned, Tolerance
from stridefuzz.oracles.case.model import Case

#: (start, stop, low, high): the elements from `start` up to `stop` may hold any pattern from `low` to `high`.
Span = tuple[int, int, int, int]
#: Says which patterns are right, given one for each expected element.
_Test = Callable[[np.ndarray], np.ndarray]


def spans_of(case: Case, image: Image) -> dict[str, list[Span]]:
    """By their names in both harnesses. A kernel that refuses a case may leave its outputs unfinished."""
    unfinished = _anything(image.dtype, np.unique(image.output_offsets())) if case.may_refuse else []
    both = {"also_right": _also_right(image), "right_after_refusal": unfinished}
    return {name: spans for name, spans in both.items() if spans}


def nans_that_may_differ(image: Image) -> np.ndarray:
    """The outputs at which any NaN will do for the expected one."""
    is_nan = _are_nans(image.dtype, image.dtype.unpack(image.expected))
    at = np.unique(image.output_offsets()) if is_nan.any() else np.zeros(0, int)
    at = at[is_nan[at]]
    if image.tolerance is not None or not at.size:
        return at
    return at[:0] if image.any_nan is None else at[image.any_nan[at]]


def _also_right(image: Image) -> list[Span]:
    dtype, tolerance, expected = image.dtype, image.tolerance, image.dtype.unpack(image.expected)
    spans = [] if image.unjudged is None else _anything(dtype, np.flatnonzero(image.unjudged))
    if (at := nans_that_may_differ(image)).size:
        spans += [span for nans in _nans(dtype) for span in _joined(at, *nans)]
    if tolerance is not None and tolerance != Tolerance():
        want = expected[at := np.flatnonzero(image.output_mask(expected.size) & ~_are_nans(dtype, expected))]
        for found, low, high in _near(dtype, want, lambda got: _is_close(dtype, got, want, tolerance)):
            spans += _joined(at[found], low[found], high[found])
    return sorted(spans)


def right_returns(returned: Returned, dtype: DType) -> list[tuple[int, int]]:
    """The ranges of a value that is compared in `dtype`: patterns of a double for a float, or else its low bits."""

    def narrow(numbers: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return numbers.astype(dtype.numpy).view(dtype.pattern)

    wide, want = DTYPES["f64"] if dtype.is_float else dtype, narrow(np.array([returned.value]))
    if np.isnan(value := dtype.numbers(want)):
        return _nans(wide)
    near = _near(
        wide,
        value.view(wide.pattern) if dtype.is_float else want,
        lambda got: _is_close(dtype, narrow(got.view(wide.numpy)), want, returned.tolerance),
    )
    return [(int(low[0]), int(high[0])) for found, low, high in near if found[0]]


def runs(ascending: np.ndarray) -> list[tuple[int, int]]:
    """The start and the stop of each run of consecutive numbers."""
    return [span[:2] for span in _joined(ascending, 0, 0)]


def _anything(dtype: DType, elements: np.ndarray) -> list[Span]:
    return _joined(elements, 0, (1 << dtype.bits) - 1)


def _joined(elements: np.ndarray, low: np.ndarray | int, high: np.ndarray | int) -> list[Span]:
    """Neighbours with one range make one span."""
    low, high = (np.broadcast_to(np.asarray(each, np.uint64), elements.shape) for each in (low, high))
    cuts = np.ones(elements.size + 1, bool)
    cuts[1:-1] = (np.diff(elements) > 1) | (low[1:] != low[:-1]) | (high[1:] != high[:-1])
    columns = elements[cuts[:-1]], elements[cuts[1:]] + 1, low[cuts[:-1]], high[cuts[:-1]]
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _are_nans(dtype: DType, patterns: np.ndarray) -> np.ndarray:
    """In their own type, since doubles would take eight bytes for each element of a large buffer."""
    with np.errstate(invalid="ignore"):
        return np.isnan(patterns.view(dtype.numpy)) if dtype.is_float else np.zeros(patterns.shape, bool)


@cache
def _numbers(dtype: DType) -> list[tuple[int, int]]:
    """The ranges of patterns that are numbers, without the sign bit and with it. Within each they are in order."""
    sign = 1 << dtype.bits - 1
    if not dtype.is_float:
        return [(0, sign - 1), (sign, 2 * sign - 1)]
    top = int(np.array(ml_dtypes.finfo(dtype.numpy).max).view(dtype.pattern))
    if not dtype.is_signed:
        return [(0, sign - 1), (sign, top)]
    beyond, minus_zero = dtype.numbers(np.array([top + 1, sign], dtype.pattern))
    top += int(np.isinf(beyond))
    return [(0, top), (sign + int(np.isnan(minus_zero)), sign + top)]


def _nans(dtype: DType) -> list[tuple[int, int]]:
    (_, top), (first, last) = _numbers(dtype)
    return [(low, high) for low, high in ((top + 1, first - 1), (last + 1, (1 << dtype.bits) - 1)) if low <= high]


def _is_close(dtype: DType, got: np.ndarray, want: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    """For a `want` that is no NaN. An infinity is one step from the largest number; no other bound reaches it."""
    sign = dtype.pattern.type(1 << dtype.bits - 1)
    left, right = (dtype.numbers(side).astype(np.float64, copy=False) for side in (got, want))
    if dtype.is_float and dtype.is_signed:
        one, other = (np.where(side & sign, sign - (side ^ sign), sign + side) for side in (got, want))
    else:
        one, other = (got ^ sign, want ^ sign) if dtype.is_signed else (got, want)
    close = got == want
    if tolerance.ulps:
        close |= (np.maximum(one, other) - np.minimum(one, other) <= np.uint64(tolerance.ulps)) & ~np.isnan(left)
    if tolerance.atol or tolerance.rtol:
        with np.errstate(all="ignore"):
            is_within = abs(left - right) <= tolerance.atol + tolerance.rtol * abs(right)
        close |= is_within & np.isfinite(left) & np.isfinite(right)
    return close


def _near(dtype: DType, want: np.ndarray, is_right: _Test) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each sign: which elements have right patterns of that sign, and the lowest and the highest of those."""
    for ends in _numbers(dtype):
        first, last = (np.full_like(want, end) for end in ends)
        nearest = np.where((first <= want) & (want <= last), want, np.where(is_right(first), first, last))
        low = high = nearest
        for step in (dtype.pattern.type(1 << bit) for bit in reversed(range(dtype.bits - 1))):
            lower, higher = low - np.minimum(step, low - first), high + np.minimum(step, last - high)
            low, high = np.where(is_right(lower), lower, low), np.where(is_right(higher), higher, high)
        yield is_right(nearest), low, high
