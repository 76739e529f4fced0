"""The steps that reorder, merge, add or stretch axes."""

from collections.abc import Iterator
from math import prod

from stridefuzz.oracles.case.program.sizes import common_factor, product
from stridefuzz.oracles.case.program.steps.base import Unary
from stridefuzz.oracles.case.program.types import Type, are_axes, require


class Transpose(Unary, frozen=True):
    #: For each axis of the result, the axis of the operand.
    permutation: tuple[int, ...]

    def rule(self, operand: Type) -> Type:
        require(sorted(self.permutation) == list(range(operand.rank)), "that is no permutation of the axes")
        return operand.shaped([operand.shape[axis] for axis in self.permutation])


class Reverse(Unary, frozen=True):
    axes: tuple[int, ...]

    def rule(self, operand: Type) -> Type:
        require(bool(self.axes) and are_axes(self.axes, operand.rank), "it needs distinct axes of the operand")
        return operand


class Reshape(Unary, frozen=True):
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


class Broadcast(Unary, frozen=True):
    """Axis i becomes axis `axes[i]`. A size of -1 keeps it; any other is for a new axis, or stretches a unit one."""

    axes: tuple[int, ...]
    sizes: tuple[int, ...]

    def rule(self, operand: Type) -> Type:
        require(len(self.axes) == operand.rank and are_axes(self.axes, len(self.sizes)), "each axis needs a place")
        old = dict(zip(self.axes, operand.shape, strict=True))
        for axis, size in enumerate(self.sizes):
            require(axis in old if size == -1 else size >= 0 and old.get(axis, 1) == 1, "only unit axes stretch")
        return operand.shaped([old[axis] if size == -1 else size for axis, size in enumerate(self.sizes)])


class Repeat(Unary, frozen=True):
    """`numpy.repeat` along an axis, or `numpy.tile`."""

    axis: int
    times: int
    tiles: bool = False

    def rule(self, operand: Type) -> Type:
        require(0 <= self.axis < operand.rank and self.times >= 0, "it needs an axis and a count")
        return operand.resized(self.axis, operand.shape[self.axis] * self.times)

    def features(self) -> Iterator[str]:
        yield from (self.kind, "broadcast", "reshape")
