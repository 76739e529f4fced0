"""Loads and stores of a tile, and the steps that rearrange it between them."""

from math import prod

from msgspec import Struct

from stridefuzz.oracles.case.program.types import require
from stridefuzz.oracles.case.tile.index import Comparison, Index, bracketed

Shape = tuple[int, ...]


class Addressing(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Where each lane of a tile loads or stores."""

    #: In elements. They are added to the pointer one after another.
    offsets: tuple[Index, ...]
    #: A lane takes part if all of these hold, or with `either` if one does.
    mask: tuple[Comparison, ...] = ()
    either: bool = False
    #: The number that a load gives in the other lanes.
    other: int = 0

    @property
    def indices(self) -> tuple[Index, ...]:
        return (*self.offsets, *(side for each in self.mask for side in (each.left, each.right)))

    def pointers(self, buffer: str) -> str:
        return " + ".join([buffer, *map(bracketed, self.offsets)])

    @property
    def condition(self) -> str:
        if len(self.mask) == 1:
            return str(self.mask[0])
        return (" | " if self.either else " & ").join(f"({each})" for each in self.mask)

    def describe(self, buffer: str) -> str:
        return self.pointers(buffer) + (f" where {self.condition}" if self.mask else "")


class Step(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="op", tag=str.lower):
    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def result(self, shape: Shape) -> Shape:
        """Raises `BadInput` unless the step suits a tile of this shape."""
        raise NotImplementedError


class Reshape(Step, frozen=True):
    shape: Shape

    def result(self, shape: Shape) -> Shape:
        require(prod(shape) == prod(self.shape), f"a tile of shape {shape} cannot take the shape {self.shape}")
        return self.shape

    def __str__(self) -> str:
        return f"reshape to {self.shape}"


class Permute(Step, frozen=True):
    #: For each axis of the result, the axis of the operand.
    axes: tuple[int, ...]

    def result(self, shape: Shape) -> Shape:
        require(sorted(self.axes) == list(range(len(shape))), f"{self.axes} is no order of {len(shape)} axes")
        return tuple(shape[axis] for axis in self.axes)

    def __str__(self) -> str:
        return f"permute to {self.axes}"


class Flip(Step, frozen=True):
    axis: int

    def result(self, shape: Shape) -> Shape:
        _require_axis(self.axis, len(shape))
        return shape

    def __str__(self) -> str:
        return f"flip axis {self.axis}"


class Broadcast(Step, frozen=True):
    """Repeats the tile along a new axis."""

    axis: int
    size: int

    def result(self, shape: Shape) -> Shape:
        _require_axis(self.axis, len(shape) + 1)
        return (*shape[: self.axis], self.size, *shape[self.axis :])

    def __str__(self) -> str:
        return f"broadcast to {self.size} along a new axis {self.axis}"


class Gather(Step, frozen=True):
    """`numpy.take_along_axis`. The ranges of `index` are those of the result, which has `size` along the axis."""

    axis: int
    size: int
    index: Index

    def result(self, shape: Shape) -> Shape:
        _require_axis(self.axis, len(shape))
        return (*shape[: self.axis], self.size, *shape[self.axis + 1 :])

    def __str__(self) -> str:
        return f"gather {self.size} along axis {self.axis}, from {self.index}"


class Join(Step, frozen=True):
    """Stacks the tile and one that is loaded now, along a new last axis."""

    load: Addressing

    def result(self, shape: Shape) -> Shape:
        return (*shape, 2)

    def __str__(self) -> str:
        return f"join with {self.load.describe('src')}"


class Split(Step, frozen=True):
    """Keeps one half of a last axis of 2."""

    half: int

    def result(self, shape: Shape) -> Shape:
        require(shape[-1] == 2 and self.half in (0, 1), "a split takes half 0 or 1 of a last axis of 2")
        return shape[:-1]

    def __str__(self) -> str:
        return f"split, and keep half {self.half}"


AnyStep = Reshape | Permute | Flip | Broadcast | Gather | Join | Split


def _require_axis(axis: int, count: int) -> None:
    require(0 <= axis < count, f"a step names axis {axis}, where there are {count}")
