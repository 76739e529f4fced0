"""The steps that take or fill a window of a tensor."""

from collections.abc import Iterator
from typing import Literal

from stridefuzz.oracles.case.program.sizes import Size, ceil_divide, common_factor, larger, least, smaller
from stridefuzz.oracles.case.program.steps.base import Step, Unary
from stridefuzz.oracles.case.program.types import Index, Range, Type, is_pattern, require, select

PadMode = Literal["constant", "edge", "reflect", "wrap"]


class _Window(Step, frozen=True):
    index: tuple[Index, ...]
    #: The compiler is not told where the window starts.
    hides_offsets: bool = False

    def part(self, whole: Type) -> Type:
        return whole.shaped([axis.count for axis in select(self.index, whole) if axis.is_kept])

    def features(self) -> Iterator[str]:
        yield self.kind
        for entry in self.index:
            if not isinstance(entry, Range):
                yield "unit axis"
                continue
            if entry.step < 0:
                yield "reverse"
            if abs(entry.step) > 1:
                yield "strided"

    def starts_within_a_byte(self, operand: Type) -> bool:
        last = select(self.index, operand)[-1]
        return common_factor(last.lowest) % 2 == 1 or last.stride > 1


class Slice(_Window, frozen=True):
    """`x[index]`, by Python's rules."""

    def result(self, *operands: Type) -> Type:
        require(len(operands) == 1, "it takes one operand")
        return self.part(operands[0])


class Insert(_Window, frozen=True):
    """A copy of the first operand, after `copy[index] = second`."""

    def result(self, *operands: Type) -> Type:
        require(len(operands) == 2, "it takes two operands")
        require(self.part(operands[0]) == operands[1], "the second operand does not fit the slice")
        return operands[0]


class Pad(Unary, frozen=True):
    """Pads between the elements of each axis, and then at its ends, where a negative amount cuts."""

    low: tuple[int, ...]
    high: tuple[int, ...]
    interior: tuple[int, ...]
    #: As in `numpy.pad`.
    mode: PadMode = "constant"
    #: A bit pattern.
    value: int = 0
    #: The compiler is not told the amounts at the ends.
    hides_amounts: bool = False

    def rule(self, operand: Type) -> Type:
        require(0 < operand.rank == len(self.low) == len(self.high) == len(self.interior), "each axis needs amounts")
        require(is_pattern(self.value, operand.dtype), "the value is no bit pattern of the type")
        shape = []
        for size, low, high, gap in zip(operand.shape, self.low, self.high, self.interior, strict=True):
            shape.append(size + larger(size - 1, 0) * gap + (low + high))
            require(gap >= 0 and least(shape[-1]) >= 0, "it cuts more than there is")
            if self.mode != "constant":
                require(gap == 0 <= min(low, high) and least(size) > 0, "the mode needs elements, and cuts none")
        return operand.shaped(shape)

    def reflects_twice(self, operand: Type) -> bool:
        """Whether it may mirror more elements than there are. What those hold is unspecified."""
        amounts = zip(self.low, self.high, operand.shape, strict=True)
        return self.mode == "reflect" and any(max(low, high) >= least(size) for low, high, size in amounts)

    def features(self) -> Iterator[str]:
        yield self.kind
        if min(self.low + self.high) < 0:
            yield "slice"
        if any(self.interior):
            yield from ("insert", "strided")
        if self.mode != "constant":
            yield f"{self.mode} pad"

    def starts_within_a_byte(self, operand: Type) -> bool:
        return self.low[-1] % 2 == 1 or self.interior[-1] > 0


class Concat(Step, frozen=True):
    axis: int

    def result(self, *operands: Type) -> Type:
        require(bool(operands) and all(0 <= self.axis < other.rank for other in operands), "there is no such axis")
        require(len({other.resized(self.axis, 0) for other in operands}) == 1, "the operands differ off the axis")
        return operands[0].resized(self.axis, sum(other.shape[self.axis] for other in operands))


class Split(Unary, frozen=True):
    """One part of `numpy.split`, at some places or into a number of parts, of which the last may be short."""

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
            require(0 <= self.part < self.cuts <= 64, "there is no such part")
            length = ceil_divide(size, self.cuts)
            require(least(size - length * (self.cuts - 1)) >= 0, "there may be too little for the last part")
            return length * self.part, size if self.part == self.cuts - 1 else length * (self.part + 1)
        require(0 <= self.part <= len(self.cuts), "there is no such part")
        require([0, *self.cuts] == sorted([0, *self.cuts]), "the cuts must rise")
        edges = [0, *(smaller(cut, size) for cut in self.cuts), size]
        require(all(isinstance(edge, int) for edge in edges[:-1]), "a cut may lie past the end")
        return edges[self.part], edges[self.part + 1]

    def features(self) -> Iterator[str]:
        yield "slice"

    def starts_within_a_byte(self, operand: Type) -> bool:
        return self.axis == operand.rank - 1 and common_factor(self.span(operand)[0]) % 2 == 1
