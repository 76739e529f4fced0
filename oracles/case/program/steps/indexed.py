"""The steps that take indices from an operand."""

from collections.abc import Iterator

from stridefuzz.oracles.case.program.sizes import least
from stridefuzz.oracles.case.program.steps.base import Step
from stridefuzz.oracles.case.program.types import Type, require


class Indexed(Step, frozen=True):
    axis: int
    #: Each index stands for one element, as in `numpy.take_along_axis`, and not for a whole slice.
    per_element: bool = False

    def selection(self, table: Type, indices: Type) -> Type:
        """The type of what the indices pick out of the table."""
        require(indices.dtype in ("i32", "i64"), "the indices must be i32 or i64")
        require(0 <= self.axis < table.rank and least(table.shape[self.axis]) > 0, "the axis is missing or empty")
        if not self.per_element:
            return table.shaped([*table.shape[: self.axis], *indices.shape, *table.shape[self.axis + 1 :]])
        fits = indices.rank == table.rank and indices.resized(self.axis, 0).shape == table.resized(self.axis, 0).shape
        require(fits, "the indices and the table differ off the axis")
        return table.shaped(indices.shape)

    def features(self) -> Iterator[str]:
        yield self.kind
        if self.per_element:
            yield "per element"


class Gather(Indexed, frozen=True):
    """`numpy.take` from the first operand, at the indices in the second."""

    #: Indices out of range stand for the nearest end, or go round. Otherwise there may be none.
    clamps: bool = False
    wraps: bool = False

    def result(self, *operands: Type) -> Type:
        require(len(operands) == 2, "it takes a table and indices")
        require(not (self.clamps and self.wraps), "it cannot both clamp and wrap")
        return self.selection(*operands)

    def features(self) -> Iterator[str]:
        yield from super().features()
        if self.clamps or self.wraps:
            yield "out of range"


class Scatter(Indexed, frozen=True):
    """A copy of the first operand, with the third put where a gather would take it from. No place comes twice."""

    def result(self, *operands: Type) -> Type:
        require(len(operands) == 3, "it takes a table, indices and updates")
        table, indices, updates = operands
        require(self.per_element or indices.rank == 1, "the indices of whole slices must have one axis")
        require(self.selection(table, indices) == updates, "the updates do not fit the indices")
        return table

    def features(self) -> Iterator[str]:
        yield from (*super().features(), "insert")
        if self.axis > 0:
            yield "transpose"
