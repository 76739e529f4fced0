"""What a campaign covered, as counts of cases by dtype, rank, layout, trip count and alignment."""

import contextlib
from collections import Counter
from collections.abc import Callable
from functools import reduce
from operator import or_
from time import thread_time
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from stridefuzz.draw.generator import Generator, Traits
from stridefuzz.draw.sources import RandomDraw, Swarm
from stridefuzz.oracles.case.data import mix
from stridefuzz.oracles.case.errors import StridefuzzError
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.rows import END

ALIGNMENTS = (1, 2, 4, 8, 16, 32, 64, 128)
_MOST_ALIGNED = ALIGNMENTS[-1]
#: The lower ends of the classes of trip count.
TRIP_CLASSES = (0, 1, 2, 3, 4, 8, 16, 64, 256, 1024)
# Trial draws end once there have been this many for each cell that they found.
_DRAWS_PER_CELL = 32


class Cell(NamedTuple):
    #: Those of a call's buffers are joined, as in "f32+i8".
    dtype: str
    rank: int
    layout: str
    #: One of TRIP_CLASSES.
    trips: int
    #: Of the least aligned buffer, in bytes; 0 where addresses are not drawn.
    align: int

    @property
    def dtypes(self) -> list[str]:
        return self.dtype.split("+")


class Drawable(Struct):
    """What a generator gave in trial draws, which are the same for every campaign."""

    #: Each with the least alignment that its buffers allow. They may lie at any greater one too.
    cells: list[Cell] = []
    #: What `Cell.trips` counts.
    trips_title: str = ""


def sample(generator: Generator, seconds: float) -> Drawable:
    cells: dict[Cell, None] = {}
    deadline, number = thread_time() + seconds, 0
    while number < _DRAWS_PER_CELL * (len(cells) + 1) and thread_time() < deadline:
        draw, number = RandomDraw(mix(number, 7), Swarm(number)), number + 1
        # A draw function that fails is for the campaign to report, with a case of its own.
        with contextlib.suppress(StridefuzzError):
            case = generator.case(draw, generator.kernel(draw))
            align = min([_MOST_ALIGNED, *(buffer.align for buffer in case.buffers)])
            cells[cell_of(generator.traits(case), align if generator.placements and case.buffers else 0)] = None
    return Drawable(list(cells), generator.trips_title)


def cell_of(traits: Traits, align: int) -> Cell:
    return Cell(traits.dtype, traits.rank, traits.layout, trip_class(traits.trips), align)


def trip_class(trips: int) -> int:
    return max(lower for lower in TRIP_CLASSES if lower <= max(trips, 0))


def least_alignment(case: Case) -> int:
    """That of the least aligned buffer."""
    bits = _MOST_ALIGNED if case.placements else 0
    for buffer, placement in zip(case.buffers, case.placements, strict=False):
        bits |= buffer.page_offset(placement)
    return bits & -bits


def least_alignments(case: Case, placements: np.ndarray) -> np.ndarray:
    """The same, for the case at each row of placements."""
    if not case.placements:
        return np.zeros(len(placements), np.int64)
    ends = [buffer.page_offset("end") for buffer in case.buffers]
    bits = reduce(or_, np.where(placements == END, ends, placements).T) | _MOST_ALIGNED
    return bits & -bits


def trip_label(lower: int) -> str:
    if lower == TRIP_CLASSES[-1]:
        return f"{lower}+"
    upper = TRIP_CLASSES[TRIP_CLASSES.index(lower) + 1] - 1
    return f"{lower}-{upper}" if upper > lower else str(lower)


def alignment_label(align: int) -> str:
    return f"{align}{'+' * (align == _MOST_ALIGNED)}" if align else "fixed"


def by_axis(cells: Counter[Cell]) -> dict[str, dict[str, int]]:
    """The number of cases for each value that was drawn along each axis."""
    axes: dict[str, tuple[str, Callable[[Any], str]]] = {
        "dtypes": ("dtype", str),
        "ranks": ("rank", str),
        "layouts": ("layout", str),
        "alignments": ("align", alignment_label),
        "trip counts": ("trips", trip_label),
    }
    totals: dict[str, dict[str, int]] = {}
    for title, (axis, label) in axes.items():
        counts: Counter = Counter()
        for cell, cases in cells.items():
            for value in cell.dtypes if axis == "dtype" else [getattr(cell, axis)]:
                counts[value] += cases
        totals[title] = {label(value): counts[value] for value in sorted(counts)}
    return totals
