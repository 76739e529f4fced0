"""Checks what a kernel tells the compiler of its values. Triton's interpreter ignores that, and a GPU relies on it.

Common matmuls give hints that are false for lanes which they clamp or wrap, and along an axis that is not
vectorised. No harm comes of that, so those lanes pass.
"""

from collections.abc import Callable
from math import gcd
from typing import Any

import numpy as np
import triton.language as tl

from stridefuzz.backends.triton.accesses import Stop
from stridefuzz.oracles.case.exchange import Kind

# No access is wider than 16 bytes, so a hint of more than that is used as one of 16.
_WIDEST = 16


def _is_multiple(numbers: np.ndarray, unit: int, factors: list[int]) -> bool:
    """The hint is about the first value of each run of neighbours."""
    starts = np.ones(numbers.shape, bool)
    for axis in range(numbers.ndim):
        steps = np.diff(numbers, axis=axis, prepend=numbers.take([0], axis) + 1)
        starts &= (steps != unit) & (steps != 0)
    return not (numbers[starts] % gcd(*factors, _WIDEST)).any()


def _steps_in_groups(numbers: np.ndarray, lengths: list[int]) -> np.ndarray:
    """The differences between neighbours that the hint puts in one group."""
    steps = [
        np.diff(numbers, axis=axis).compress(np.arange(1, size) % length, axis).ravel()
        for axis, (size, length) in enumerate(zip(numbers.shape, lengths, strict=True))
    ]
    return np.concatenate(steps)


def _checked(name: str, holds: Callable[[np.ndarray, int, list[int]], Any]) -> tuple[Any, str, Any]:
    def hint(input: Any, values: Any) -> Any:
        if isinstance(input, tl.tensor) and not input.dtype.is_floating():
            unit = max(input.dtype.element_ty.primitive_bitwidth // 8, 1) if input.dtype.is_ptr() else 1
            given = [int(each) for each in (values if isinstance(values, list | tuple | tl.tuple) else [values])]
            if not holds(np.atleast_1d(input.handle.data).astype(np.int64), unit, given):
                raise Stop(Kind.PROMISE, f"what the kernel says with tl.{name} is false")
        return input

    return tl, name, hint


PATCHES = [
    _checked("multiple_of", _is_multiple),
    _checked("max_contiguous", lambda numbers, unit, lengths: (_steps_in_groups(numbers, lengths) <= unit).all()),
    _checked("max_constancy", lambda numbers, unit, lengths: not _steps_in_groups(numbers, lengths).any()),
]
