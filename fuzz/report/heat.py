"""Tables of which combinations of dtype, layout, alignment and trip count a campaign covered."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from math import log
from typing import Any

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.worker.coverage import ALIGNMENTS, Cell, alignment_label, trip_label

_SHADES = 4


@dataclass(frozen=True)
class Axis:
    field: str
    title: str
    values: Sequence[Any]
    label: Callable[[Any], str] = str


@dataclass
class Square:
    #: 0 for never, and None for what the target does not draw.
    shade: int | None
    tip: str


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[tuple[str, list[Square]]]


class Heat:
    def __init__(self, cells: Counter[Cell], drawable: Iterable[Cell], trips_title: str) -> None:
        # A cell that can be drawn and has not run is in here with a count of 0.
        self._cells = dict.fromkeys((each for cell in drawable for each in _alignments(cell)), 0) | dict(cells)
        dtypes = sorted({cell.dtype for cell in self._cells}, key=lambda name: (_bytes(name), name))
        self._axes = [
            Axis("dtype", "dtype", dtypes),
            Axis("layout", "layout", sorted({cell.layout for cell in self._cells})),
            Axis("align", "alignment", sorted({cell.align for cell in self._cells}), alignment_label),
            Axis("trips", trips_title, sorted({cell.trips for cell in self._cells}), trip_label),
        ]

    def never(self) -> list[tuple[str, list[str]]]:
        """For each axis that has some, the values that no case had."""
        missed = [(axis, self._counts([axis])) for axis in self._axes]
        return [
            (axis.title, labels)
            for axis, counts in missed
            if (labels := [axis.label(value) for value in axis.values if not counts[value,]])
        ]

    def combinations(self) -> tuple[int, int]:
        """Of all four axes: how many ran, and how many never did."""
        counts = self._counts(self._axes).values()
        return sum(map(bool, counts)), sum(not cases for cases in counts)

    def pairs(self) -> list[Table]:
        """Each axis against each other one."""
        return [self._table(rows, columns) for rows, columns in combinations(self._axes, 2)]

    def whole(self) -> list[Table]:
        """Every combination of all four, in a table for each layout and alignment."""
        dtype, layout, align, trips = self._axes
        tables = (
            self._table(dtype, trips, layout=each, align=bytes_)
            for each, bytes_ in product(layout.values, align.values)
        )
        return [table for table in tables if table.rows]

    def _counts(self, axes: list[Axis], **fixed: object) -> Counter[tuple]:
        counts: Counter[tuple] = Counter()
        for cell, cases in self._cells.items():
            if all(getattr(cell, field) == value for field, value in fixed.items()):
                counts[tuple(getattr(cell, axis.field) for axis in axes)] += cases
        return counts

    def _table(self, rows: Axis, columns: Axis, **fixed: object) -> Table:
        counts = self._counts([rows, columns], **fixed)

        def square(row: object, column: object) -> Square:
            name = f"{rows.title} {rows.label(row)}, {columns.title} {columns.label(column)}"
            if cases := counts[row, column]:
                return Square(min(1 + int(log(cases + 0.5, 10)), _SHADES), f"{name}: {cases:,}")
            return Square(0, f"{name}: never") if (row, column) in counts else Square(None, "")

        given = [f"{axis.title} {axis.label(fixed[axis.field])}" for axis in self._axes if axis.field in fixed]
        drawn = [row for row in rows.values if any((row, column) in counts for column in columns.values)]
        return Table(
            ", ".join([*given, f"{rows.title} by {columns.title}"]),
            list(map(columns.label, columns.values)),
            [(rows.label(row), [square(row, column) for column in columns.values]) for row in drawn],
        )


def _alignments(cell: Cell) -> Iterator[Cell]:
    for align in ALIGNMENTS if cell.align else (0,):
        if align >= cell.align:
            yield cell._replace(align=align)


def _bytes(dtype: str) -> float:
    """Of the narrowest, where several are joined."""
    return min(DTYPES[each].bits / 8 if each in DTYPES else 0 for each in dtype.split("+"))
