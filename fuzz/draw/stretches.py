"""Where in a campaign's sequence the guided cases lie.

Each stretch has a search of its own, which depends on the seed alone. What that finds takes the place of the stretch's
first cases, and those all lie in one batch, so no other worker needs to search.
"""

from typing import NamedTuple

#: The stretches repeat after so many cases.
PERIOD = 1 << 24


class Stretch(NamedTuple):
    start: int
    #: In seconds, as they are reckoned. The search ends once it has gained nothing for its patience and for twice as
    #: long as its latest gain took, or else after the most.
    patience: float
    most: float
    #: How many variants of the kernel it may have built.
    variants: int


# The first search takes about as long as the cases before it. One of the last, if it gains nothing, takes a tenth.
_STRETCHES = (
    Stretch(128, 0.008, 0.5, 1),
    Stretch(1 << 12, 0.025, 2, 2),
    Stretch(1 << 15, 0.1, 4, 4),
    Stretch(1 << 18, 0.3, 8, 8),
    Stretch(1 << 20, 1, 16, 16),
    Stretch(1 << 22, 2, 32, 16),
    Stretch(1 << 23, 4, 64, 16),
)


def guided(cases: range, per_batch: int) -> tuple[Stretch, range] | None:
    """The first stretch with room for guided cases among these, and that room."""
    for first in (cases.start - cases.start % PERIOD + turn * PERIOD for turn in (0, 1)):
        # Later periods do without the short searches.
        for stretch in _STRETCHES[4 if first else 0 :]:
            start = first + stretch.start
            room = range(start, start - start % per_batch + per_batch)
            if cases.start < room.stop:
                return (stretch, room) if room.start < cases.stop else None
    return None
