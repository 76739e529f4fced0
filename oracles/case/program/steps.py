"""The operations of a program, each with its shape rule. `oracles/program_meaning.py` says what they compute."""

from math import prod
from typing import Literal

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.program.indexed import Gather, Scatter
from stridefuzz.oracles.case.program.sizes import Size, ceil_divide, common_factor, larger, least, product, smaller
from stridefuzz.oracles.case.program.types import Index, Step, Type, are_axes, is_pattern, require, select

PadMode = Literal["constant", "edge", "reflect", "wrap"]
Function = Literal["add", "sub", "xor", "and", "or", "mul", "min", "max"]


class _Unary(Step, frozen=True):
    def result(self, *operands: Type) -> Type:
        require(len(operands) == 1, "it takes one operand")
        return self.rule(operands[0])

    def rule(self, operand: Type) -> Type:
        raise NotImplementedError


class Slice(_Unary, frozen=True):
    """`x[index]`, by Python's rules."""

    index: tuple[Index, ...]
    #: The compiler is not told where the slice starts.
    hides_offsets: bool = False

    def rule(self, operand: Type) -> Type:
        return operand.shaped([axis.count for axis in select(self.index, operand) if axis.is_kept])


class Insert(Step, frozen=True):
    """A copy of the first operand, after `copy[index] = second`."""

    index: tuple[Index, ...]
    hides_offsets: bool = False

    def result(self, *operands: Type) -> Type:
        require(len(operands) == 2, "it takes two operands")
        require(Slice((), self.index).rule(operands[0]) == operands[1], "the second operand does not fit the slice")
        return operands[0]


class Transpose(_Unary, frozen=True):
    #: For each axis of the result, the axis of the operand.
    permutation: tuple[int, ...]

    def rule(self, operand: Type) -> Type:
        require(sorted(self.permutation) == list(range(operand.rank)), "that is no permutation of the axes")
        return operand.shaped([operand.shape[axis] for axis in self.permutation])


class Reverse(_Unary, frozen=True):
    axes: tuple[int, ...]

    def rule(self, operand: Type) -> Type:
        require(bool(self.axes) and are_axes(self.axes, operand.rank), "it needs distinct axes of the operand")
        return operand


class Reshape(_Unary, frozen=True):
    """Replaces the axes from `start` up to `stop` by `sizes`, of which one may be -1: whatever is left."""

    start: int
    stop: int
    sizes: tuple[int, ...]

    def rule(self, operand: Type) -> Type:
        require(0 <= self.start <= self.stop <= operand.rank, "the axes are out of range")
        require(self.sizes.count(-1) <= 1 and min(self.sizes, default=0) >= -1, "a size is negative")
        count, given = product(operand.shape[self.start : self.stop]), prod(size for size in self.sizes if size >= 0)
        fits = given > 0 and common_factor(count) % given == 0 if -1 in self.sizes else count == given
        require(fits, "the sizes do not hold the same elements")
        sizes = [count // given if size < 0 else size for size in self.sizes]
        return operand.shaped([*operand.shape[: self.start], *sizes, *operand.shape[self.stop :]])


class Broadcast(_Unary, frozen=True):
    """Axis i becomes axis `axes[i]`. A size of -1 keeps it; any other is for a new axis, or stretches a unit one."""

    axes: tuple[int, ...]
    sizes: tuple[int, ...]

    def rule(self, operand: Type) -> Type:
        require(len(self.axes) == operand.rank and are_axes(self.axes, len(self.sizes)), "each axis needs a place")
        old = dict(zip(self.axes, operand.shape, strict=True))
        for axis, size in enumerate(self.sizes):
            require(axis in old if size == -1 else size >= 0 and old.get(axis, 1) == 1, "only unit axes stretch")
        return operand.shaped([old[axis] if size == -1 else size for axis, size in enumerate(self.sizes)])


class Pad(_Unary, frozen=True):
    """Pads between the elements of each axis, and then at its ends, where a negative amount cuts."""

    low: tuple[int, ...]
    high: tuple[int, ...]
    interior: tuple[int, ...]
    #: As in `numpy.pad`.
    mode: PadMode = "constant"
    #: A bit pattern.
    value: int = 0

    def rule(self, operand: Type) -> Type:
        require(0 < operand.rank == len(self.low) == len(self.high) == len(self.interior), "each axis needs amounts")
        require(is_pattern(self.value, operand.dtype), "the value is no bit pattern of the type")
        shape = []
        for size, low, high, gap in zip(operand.shape, self.low, self.high, self.interior, strict=True):
            require(gap >= 0 and least(size) >= max(-low, 0) + max(-high, 0), "it cuts more than there is")
            if self.mode != "constant":
                require(gap == 0 <= min(low, high) and max(low, high) < least(size), "the mode needs more elements")
            shape.append(size + larger(size - 1, 0) * gap + (low + high))
        return operand.shaped(shape)


class Concat(Step, frozen=True):
    axis: int

    def result(self, *operands: Type) -> Type:
        require(bool(operands) and all(0 <= self.axis < other.rank for other in operands), "there is no such axis")
        require(len({other.resized(self.axis, 0) for other in operands}) == 1, "the operands differ off the axis")
        return operands[0].resized(self.axis, sum(other.shape[self.axis] for other in operands))


class Split(_Unary, frozen=True):
    """One part of `numpy.split`, at some places or into a number of equal parts."""

    axis: int
    cuts: tuple[int, ...] | int
    part: int

    def rule(self, operand: Type) -> Type:
        start, stop = self.span(operand)
        return operand.resized(self.axis, stop - start)

    def span(self, operand: Type) -> tuple[Size, Size]:
        require(0 <= self.axis < operand.rank, "there is no such axis")
        size = operand.shape[self.axis]
        if isinstance(self.cuts, int):
            require(0 <= self.part < self.cuts <= 64 and common_factor(size) % self.cuts == 0, "the parts are unequal")
            return size // self.cuts * self.part, size // self.cuts * (self.part + 1)
        require(0 <= self.part <= len(self.cuts), "there is no such part")
        require([0, *self.cuts] == sorted([0, *self.cuts]), "the cuts must rise")
        edges = [0, *(smaller(cut, size) for cut in self.cuts), size]
        require(all(isinstance(edge, int) for edge in edges[:-1]), "a cut may lie past the end")
        return edges[self.part], edges[self.part + 1]


class Pack(_Unary, frozen=True):
    """Cuts `axes` into tiles, which become the last axes, and permutes the outer ones, as `linalg.pack` does."""

    axes: tuple[int, ...]
    tiles: tuple[int, ...]
    outer: tuple[int, ...]
    #: The bit pattern that fills partial tiles. With none, there may be none.
    padding: int | None = None

    def rule(self, operand: Type) -> Type:
        require(0 < len(self.axes) == len(self.tiles) and are_axes(self.axes, operand.rank), "each tile needs an axis")
        require(is_pattern(self.padding or 0, operand.dtype), "the padding is no bit pattern of the type")
        for axis, tile in zip(self.axes, self.tiles, strict=True):
            size = operand.shape[axis]
            require(tile > 0 and (self.padding is not None or common_factor(size) % tile == 0), "a tile does not fit")
            operand = operand.resized(axis, ceil_divide(size, tile))
        return operand.shaped([*Transpose((), self.outer).rule(operand).shape, *self.tiles])


class Unpack(_Unary, frozen=True):
    """Undoes a pack, and drops `trims[i]` elements of padding from the end of `axes[i]`."""

    axes: tuple[int, ...]
    trims: tuple[int, ...]
    outer: tuple[int, ...]

    def rule(self, operand: Type) -> Type:
        rank = operand.rank - len(self.axes)
        require(0 < len(self.axes) == len(self.trims) and are_axes(self.axes, rank), "each tile needs an axis")
        require(sorted(self.outer) == list(range(rank)), "that is no permutation of the outer axes")
        shape = [operand.shape[self.outer.index(axis)] for axis in range(rank)]
        for axis, tile, trim in zip(self.axes, operand.shape[rank:], self.trims, strict=True):
            require(isinstance(tile, int) and 0 <= trim < tile, "a tile must be static, and larger than its trim")
            shape[axis] = shape[axis] * tile - trim
            require(least(shape[axis]) >= 0, "there is no tile to trim")
        return operand.shaped(shape)


class Repeat(_Unary, frozen=True):
    """`numpy.repeat` along an axis, or `numpy.tile`."""

    axis: int
    times: int
    tiles: bool = False

    def rule(self, operand: Type) -> Type:
        require(0 <= self.axis < operand.rank and self.times > 0, "it needs an axis and a count")
        return operand.resized(self.axis, operand.shape[self.axis] * self.times)


class Bitcast(_Unary, frozen=True):
    """The same bits as another type. A narrower one adds a last axis, lowest bits first; a wider one takes it."""

    dtype: str

    def rule(self, operand: Type) -> Type:
        old, new = operand.bits, Type(self.dtype, ()).bits
        if new <= old:
            return Type(self.dtype, operand.shape + (old // new,) * (new < old))
        require(operand.shape[-1:] == (new // old,), "the last axis must hold one element of the new type")
        return Type(self.dtype, operand.shape[:-1])


class Cast(_Unary, frozen=True):
    dtype: str

    def rule(self, operand: Type) -> Type:
        require(self.dtype != operand.dtype, "the operand already has that type")
        return Type(self.dtype, operand.shape)


class Elementwise(Step, frozen=True):
    """Integer arithmetic, which wraps."""

    function: Function

    def result(self, *operands: Type) -> Type:
        require(len(operands) == 2 and operands[0] == operands[1], "it takes two operands of one type")
        require(not DTYPES[operands[0].dtype].is_float, "it takes integers")
        return operands[0]


class Constant(_Unary, frozen=True):
    """A tensor of the operand's type, which repeats some bit patterns. A dynamic one has just one."""

    values: tuple[int, ...]

    def rule(self, operand: Type) -> Type:
        require(bool(self.values) and all(is_pattern(value, operand.dtype) for value in self.values), "bad values")
        require(operand.is_static or len(self.values) == 1, "a dynamic constant has one value")
        return operand


class Iota(_Unary, frozen=True):
    """A tensor of the operand's integer type, where each element is its own position along `axis`."""

    axis: int

    def rule(self, operand: Type) -> Type:
        require(0 <= self.axis < operand.rank and not DTYPES[operand.dtype].is_float, "it needs an axis of integers")
        return operand


AnyStep = (
    Slice | Insert | Transpose | Reverse | Reshape | Broadcast | Pad | Concat | Split | Pack | Unpack | Gather
    | Scatter | Repeat | Bitcast | Cast | Elementwise | Constant | Iota
)  # fmt: skip
