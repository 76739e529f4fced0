"""The steps that take indices from an operand."""

from collections.abc import Iterator
from typing import Literal

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.program.sizes import Size, least
from stridefuzz.oracles.case.program.steps.base import Step
from stridefuzz.oracles.case.program.types import Type, require

INDEX_TYPES = ("i32", "i64", "i16", "i8", "u32", "u16", "u8")
#: What an index outside its axis means. "from end" is numpy's rule for negative ones. "skipped" ones write nothing, or
#: read a NaN. "unspecified" ones are constants: the result may be anything, but memory outside it may not be touched.
Outside = Literal["none", "from end", "skipped", "unspecified"]
#: What becomes of updates that share a place. With "any", one of them stays.
Combine = Literal["none", "any", "add", "mul", "min", "max"]


class Indexed(Step, frozen=True):
    axis: int
    #: Each index stands for one element, as in ONNX's `GatherElements`, and not for a whole slice.
    per_element: bool = False
    #: The last axis of the indices holds this many coordinates, for the axes from `axis` on. With 0 there is none.
    depth: int = 0
    outside: Outside = "none"
    #: Each index starts this many neighbouring slices, which get an axis of their own. With 0 it stands for one.
    window: int = 0
    #: Whether the type of the indices is.
    unsigned: bool = False

    @property
    def axes(self) -> range:
        """Those of the table that the indices address."""
        return range(self.axis, self.axis + max(self.depth, 1))

    def batch(self, indices: Type) -> tuple[Size, ...]:
        """The shape of the indices, less their coordinates."""
        return indices.shape[:-1] if self.depth else indices.shape

    def selection(self, table: Type, indices: Type) -> Type:
        """The type of what the indices pick out of the table."""
        require(indices.dtype in INDEX_TYPES, f"the indices must be of {', '.join(INDEX_TYPES)}")
        require(self.unsigned == indices.dtype.startswith("u"), "`unsigned` must say whether the indices are")
        has_axes = self.axis >= 0 and 0 <= self.depth <= table.rank and self.axes.stop <= table.rank
        require(has_axes and all(least(table.shape[axis]) > 0 for axis in self.axes), "the axis is missing or empty")
        if self.window:
            is_plain = not (self.per_element or self.depth) and self.outside == "none"
            require(is_plain and 0 < self.window <= least(table.shape[self.axis]), "the window does not fit")
        if not self.per_element:
            require(not self.depth or indices.shape[-1:] == (self.depth,), "the indices have another depth")
            picked = [*self.batch(indices), *([self.window] if self.window else [])]
            return table.shaped([*table.shape[: self.axis], *picked, *table.shape[self.axes.stop :]])
        require(not self.depth and indices.rank == table.rank, "the indices and the table differ in rank")
        spare = (table.shape[axis] - indices.shape[axis] for axis in range(table.rank) if axis != self.axis)
        require(all(least(size) >= 0 for size in spare), "the indices are larger than the table off the axis")
        return table.shaped(indices.shape)

    @property
    def takes_any_index(self) -> bool:
        return self.outside == "skipped"

    def covers(self, table: Type, indices: Type) -> bool:
        """Whether the indices reach all of the table along the axes that they do not address."""
        return not self.per_element or indices.resized(self.axis, 0).shape == table.resized(self.axis, 0).shape

    def features(self) -> Iterator[str]:
        yield self.kind
        if self.per_element:
            yield "per element"
        if self.depth > 1:
            yield "coordinates"
        if self.outside != "none":
            yield f"{self.kind} outside={self.outside}"
        if self.window:
            yield "window"
        if self.unsigned:
            yield "unsigned indices"

    def starts_within_a_byte(self, operand: Type) -> bool:
        return bool(self.window) and self.axis == operand.rank - 1


class Gather(Indexed, frozen=True):
    """`numpy.take` from the first operand, at the indices in the second."""

    #: Indices out of range stand for the nearest end, or go round.
    clamps: bool = False
    wraps: bool = False

    @property
    def takes_any_index(self) -> bool:
        return self.clamps or self.wraps or self.outside == "skipped"

    def result(self, *operands: Type) -> Type:
        require(len(operands) == 2, "it takes a table and indices")
        require(self.clamps + self.wraps + (self.outside != "none") <= 1, "it has two rules for indices out of range")
        require(not (self.wraps and self.window), "a window cannot go round")
        require(self.outside != "skipped" or operands[0].dtype in ("f16", "f32", "f64"), "only floats can be NaN")
        return self.selection(*operands)

    def features(self) -> Iterator[str]:
        yield from super().features()
        if self.clamps or self.wraps:
            yield "out of range"


class Scatter(Indexed, frozen=True):
    """A copy of the first operand, with the third put where a gather would take it from."""

    combine: Combine = "none"

    def result(self, *operands: Type) -> Type:
        require(len(operands) == 3, "it takes a table, indices and updates")
        table, indices, updates = operands
        require(self.selection(table, indices) == updates, "the updates do not fit the indices")
        is_exact = self.combine in ("none", "any") or not DTYPES[table.dtype].is_float
        require(is_exact, "only integers combine to the same in any order")
        return table

    def features(self) -> Iterator[str]:
        yield from (*super().features(), "insert")
        if self.axis > 0:
            yield "transpose"
        if self.combine != "none":
            yield "repeated indices"
