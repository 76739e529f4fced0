"""Tables of which combinations of dtype, layout, alignment and trip count a campaign covered."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from math import log
from typing import Any

from stridefuzz.oracles.case.dtypes import COMMON_DTYPES, DTYPES
from stridefuzz.worker.coverage import ALIGNMENTS, TRIP_CLASSES, Cell, alignment_label, trip_label

_SHADES = 4


@dataclass(frozen=True)
class Axis:
    field: str
    title: str
    values: Sequence[Any]
    label: Callable[[Any], str] = str


@dataclass
class Square:
    #: 0 for never, and None for what cannot be: elements at less than their own alignment.
    shade: int | None
    tip: str


@dataclass
class Block:
    """Some columns of a table."""

    title: str
    labels: list[str]
    rows: list[list[Square]]


@dataclass
class Table:
    title: str
    labels: list[str]
    blocks: list[Block]


class Heat:
    def __init__(self, cells: Counter[Cell]) -> None:
        self._cells = cells
        dtypes, aligns = {cell.dtype for cell in cells}, {cell.align for cell in cells}
        self.absent_dtypes = [name for name in COMMON_DTYPES if all(name not in cell.dtypes for cell in cells)]
        self._dtype = Axis("dtype", "dtype", sorted(dtypes, key=lambda name: (_bytes(name), name)))
        self._layout = Axis("layout", "layout", sorted({cell.layout for cell in cells}))
        self._align = Axis("align", "alignment", sorted(aligns.union(ALIGNMENTS * any(aligns))), alignment_label)
        self._trips = Axis("trips", "trip count", TRIP_CLASSES, trip_label)
        self._counts: dict[tuple[str, ...], Counter[tuple]] = {}

    def pairs(self) -> list[Table]:
        """Each axis against each other one."""
        axes = [self._dtype, self._layout, self._align, self._trips]
        return [
            Table(axis.title, list(map(axis.label, axis.values)), [self._block([axis], [], other) for other in rest])
            for axis, rest in ((axes[0], axes[1:]), (axes[1], axes[2:]), (axes[2], axes[3:]))
        ]

    def whole(self) -> Table:
        """Every combination of all four."""
        rows, align = [self._dtype, self._layout], self._align
        blocks = [self._block(rows, [(align, value)], self._trips) for value in align.values]
        return Table("dtype and layout", list(map(" ".join, product(*(axis.values for axis in rows)))), blocks)

    def _block(self, rows: list[Axis], fixed: list[tuple[Axis, Any]], columns: Axis) -> Block:
        title = ", ".join(f"{axis.title} {axis.label(value)}" for axis, value in fixed) or columns.title
        squares = [
            [self._square([*zip(rows, row, strict=True), *fixed, (columns, column)]) for column in columns.values]
            for row in product(*(axis.values for axis in rows))
        ]
        return Block(title, list(map(columns.label, columns.values)), squares)

    def _square(self, place: list[tuple[Axis, Any]]) -> Square:
        values = {axis.field: value for axis, value in place}
        if (fields := tuple(values)) not in self._counts:
            self._counts[fields] = Counter()
            for cell, cases in self._cells.items():
                self._counts[fields][tuple(getattr(cell, field) for field in fields)] += cases
        cases = self._counts[fields][tuple(values.values())]
        name = ", ".join(
            axis.label(value) if axis.label is str else f"{axis.title} {axis.label(value)}" for axis, value in place
        )
        if cases:
            return Square(min(1 + int(log(cases + 0.5, 10)), _SHADES), f"{name}: {cases:,}")
        if 0 < values.get("align", 0) < _bytes(values.get("dtype", self._dtype.values[0])):
            return Square(None, "")
        return Square(0, f"{name}: never")


def _bytes(dtype: str) -> float:
    """Of the narrowest, where several are joined."""
    return min(DTYPES[each].bits / 8 if each in DTYPES else 0 for each in dtype.split("+"))
