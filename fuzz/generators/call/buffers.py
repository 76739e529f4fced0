"""The buffers that a draw function declares, and the slices of them that it passes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from operator import index
from types import EllipsisType
from typing import Literal

import ml_dtypes
import numpy as np

from stridefuzz.oracles.case.buffer import Between, Buffer, Role
from stridefuzz.oracles.case.call import Contract
from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Tolerance
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.meaning.layouts import offsets, overlaps

Shape = int | Sequence[int]
Values = range | tuple[float, float] | Literal["finite"] | Callable[[np.random.Generator], object] | None
#: Bytes after the elements, or (before, after).
Allowance = int | tuple[int, int]
Index = int | slice | EllipsisType


@dataclass(eq=False)
class Declared:
    """A buffer that has no name yet: that comes from the reference's parameter."""

    dtype: DType
    role: Role
    layout: Layout
    align: int
    tolerance: Tolerance | None
    overread: tuple[int, int]
    overwrite: tuple[int, int]
    values: tuple[int, ...] = ()
    domain: Between | Literal["finite"] | None = None

    def __post_init__(self) -> None:
        self.layout.validate()
        if self.role != "input" and overlaps(self.layout):
            raise BadInput(f"with shape and strides {self.layout}, elements of an {self.role} overlap")
        # The allowances lie inside the buffer, and its lead keeps the first element as aligned as the buffer.
        bits, (low, high) = self.dtype.bits, self.layout.reach()
        before, after = [-(-count * 8 // bits) for count in map(max, self.overread, self.overwrite)]
        unit = max(self.align * 8 // bits, 1)
        self.lead = -((low - before) // unit) * unit
        self.length = self.lead + high + after
        # A buffer beyond the limits is refused while the user's line is still on the stack.
        self.buffer(self.role).validate()

    def buffer(self, name: str) -> Buffer:
        return Buffer(name, self.dtype.name, self.length, self.role, self.align, "global", self.values, self.domain)

    def contract(self, name: str) -> Contract:
        return Contract(View(name, self.layout, self.lead), self.tolerance, self.overread, self.overwrite)

    def hold(self, given: object) -> None:
        """Makes `given`, an array of the declared shape or one that broadcasts to it, the buffer's data."""
        array = np.asarray(given)
        with np.errstate(all="ignore"):
            typed = array.astype(self.dtype.numpy)
        if not self.dtype.is_float and (typed.astype(array.dtype) != array).any():
            raise BadInput(f"values= gave numbers that {self.dtype.name} cannot hold")
        patterns = np.zeros(self.length, self.dtype.pattern)
        if self.layout.size:
            at = offsets(View("", self.layout, self.lead))
            patterns[at] = np.broadcast_to(typed, self.layout.sizes).view(self.dtype.pattern)
        self.values = tuple(patterns.tolist())
        self.buffer(self.role).validate()


class DrawnView:
    """A buffer, or part of one, as an argument. It slices like a numpy array, but has no data yet."""

    __slots__ = ("declared", "offset", "shape", "strides")

    def __init__(self, declared: Declared, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> None:
        self.declared, self.offset, self.shape = declared, offset, shape
        #: In elements.
        self.strides = strides

    @property
    def dtype(self) -> np.dtype:
        return self.declared.dtype.numpy

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.declared.dtype.nbytes(self.size)

    @property
    def T(self) -> "DrawnView":
        return DrawnView(self.declared, self.offset, self.shape[::-1], self.strides[::-1])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Index | tuple[Index, ...]) -> "DrawnView":
        keys = list(key) if isinstance(key, tuple) else [key]
        at = keys.index(...) if ... in keys else len(keys)
        keys[at : at + 1] = [slice(None)] * (len(self.shape) - len(keys) + (... in keys))
        if len(keys) != len(self.shape):
            raise BadInput(f"too many indices for a buffer of shape {self.shape}")
        offset, shape, strides = self.offset, list[int](), list[int]()
        for part, size, stride in zip(keys, self.shape, self.strides, strict=True):
            chosen = range(size)[part]  # type: ignore[index]
            if isinstance(chosen, range):
                shape.append(len(chosen))
                strides.append(stride * chosen.step)
            offset += stride * (max(chosen.start, 0) if isinstance(chosen, range) else chosen)
        if 0 in shape:
            offset = min(max(offset, 0), self.declared.length)
        if offset * self.declared.dtype.bits % 8:
            raise BadInput("a slice of 4-bit elements must start on a whole byte")
        return DrawnView(self.declared, offset, tuple(shape), tuple(strides))


def integers(what: str, numbers: Shape) -> tuple[int, ...]:
    try:
        return tuple(map(index, numbers)) if isinstance(numbers, (tuple, list)) else (index(numbers),)  # type: ignore[arg-type]
    except TypeError:
        raise BadInput(f"{what} must be an integer or a tuple of them, not {numbers!r}") from None


def row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (1,) if len(shape) == 1 else tuple([prod(shape[axis + 1 :]) for axis in range(len(shape))])


def allowance(given: Allowance) -> tuple[int, int]:
    if given == 0:
        return 0, 0
    *before, after = integers("an allowance", given)
    if len(before) > 1 or min([*before, after]) < 0:
        raise BadInput(f"an allowance is a number of bytes, or a pair (before, after), not {given!r}")
    return sum(before), after


def limits(dtype: DType) -> tuple[int, int] | tuple[float, float]:
    """The lowest and the highest finite value."""
    if dtype.is_float:
        return float(ml_dtypes.finfo(dtype.numpy).min), float(ml_dtypes.finfo(dtype.numpy).max)
    if dtype.name == "bool":
        return 0, 1
    return int(ml_dtypes.iinfo(dtype.numpy).min), int(ml_dtypes.iinfo(dtype.numpy).max)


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
