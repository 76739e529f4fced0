"""The types of a program's values, and what an index selects of a value."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from stridefuzz.oracles.case.dtypes import COMMON_DTYPES, DTYPES
from stridefuzz.oracles.case.errors import BadInput, unknown
from stridefuzz.oracles.case.program.sizes import (
    Size,
    as_symbol,
    ceil_divide,
    common_factor,
    evaluate,
    larger,
    least,
    smaller,
)


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise BadInput(complaint)


def are_axes(axes: tuple[int, ...], rank: int) -> bool:
    return len(set(axes)) == len(axes) and all(0 <= axis < rank for axis in axes)


def is_pattern(value: int, dtype: str) -> bool:
    return 0 <= value < 1 << DTYPES[dtype].bits


def is_narrow(dtype: str) -> bool:
    """Whether CPUs have no such type, so that compilers emulate it."""
    return DTYPES[dtype].bits <= (8 if DTYPES[dtype].is_float else 4)


class Type(Struct, frozen=True):
    dtype: str
    shape: tuple[Size, ...]

    def __post_init__(self) -> None:
        if self.dtype not in COMMON_DTYPES:
            raise unknown("dtype", self.dtype, COMMON_DTYPES)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def bits(self) -> int:
        return DTYPES[self.dtype].bits

    @property
    def is_static(self) -> bool:
        return all(isinstance(size, int) for size in self.shape)

    @property
    def is_plain(self) -> bool:
        """Each size is a number or a symbol, as those of an input must be."""
        return all(isinstance(size, int) or as_symbol(size) for size in self.shape)

    @property
    def has_split_bytes(self) -> bool:
        """Whether a row may end in the middle of a byte."""
        return self.bits == 4 and (not self.shape or common_factor(self.shape[-1]) % 2 == 1)

    def shaped(self, shape: Iterable[Size]) -> "Type":
        return Type(self.dtype, tuple(shape))

    def resized(self, axis: int, size: Size) -> "Type":
        return self.shaped([*self.shape[:axis], size, *self.shape[axis + 1 :]])

    def at(self, values: Mapping[str, int]) -> tuple[int, ...]:
        """The shape where the symbols have these values."""
        return tuple([evaluate(size, values) for size in self.shape])

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


class Range(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Python's `start:stop:step`: negative bounds count from the end, and all are clamped."""

    start: int | None = None
    stop: int | None = None
    step: int = 1

    def __repr__(self) -> str:
        bounds = ":".join("" if bound is None else str(bound) for bound in (self.start, self.stop))
        return bounds if self.step == 1 else f"{bounds}:{self.step}"


#: A number picks one element and drops its axis.
Index = int | Range


class Selection(Struct, frozen=True):
    """The `count` positions `lowest + i * stride` of an axis, in that order or backwards."""

    lowest: Size
    count: Size
    stride: int = 1
    is_backwards: bool = False
    is_kept: bool = True

    @property
    def highest(self) -> Size:
        return self.lowest + (self.count - 1) * self.stride


def select(index: tuple[Index, ...], operand: Type) -> list[Selection]:
    require(len(index) == operand.rank > 0, "each axis needs one index")
    return list(map(_select, index, operand.shape))


def _select(index: Index, size: Size) -> Selection:
    if isinstance(index, int):
        require(-least(size) <= index < least(size), f"the index {index} is out of range")
        return Selection(index if index >= 0 else size + index, 1, is_kept=False)
    require(index.step != 0, "a step is zero")
    stride, backwards = abs(index.step), index.step < 0

    def edge(bound: int | None, default: Size) -> Size:
        """The gap between two elements at which a bound cuts the axis."""
        if bound is None:
            return default
        return smaller(bound + backwards, size) if bound >= 0 else larger(size + (bound + backwards), 0)

    low, high = (index.stop, index.start) if backwards else (index.start, index.stop)
    first, end = edge(low, 0), edge(high, size)
    count = ceil_divide(larger(end - first, 0), stride)
    if backwards and stride > 1:
        first = smaller(end - 1 - (count - 1) * stride, size)
    return Selection(first, count, stride, backwards)
