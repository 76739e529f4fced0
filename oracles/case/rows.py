"""Many runs of one call, side by side. Row i of each array belongs to run i."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from msgspec import Struct

Outcome = TypeVar("Outcome")

#: Among placements, for "end".
END = -1


class Rows(Struct):
    """How some runs differ from one that has passed."""

    #: A column for each buffer.
    placements: np.ndarray
    #: The bytes that buffers start with, in rows that may overlap. With none, each run must leave what that one did.
    initial: dict[str, np.ndarray] = {}
    #: What the buffers that are no inputs are expected to end as. A run that leaves other bytes goes on all the same.
    expected: dict[str, np.ndarray] = {}
    #: Bytes that are XORed onto each row of `initial` first.
    flips: dict[str, np.ndarray] = {}
    #: Only the user's own build is to run.
    is_for_reference: bool = False

    def starts(self, row: int) -> dict[str, bytes]:
        return {name: (rows[row] ^ self.flips.get(name, 0)).tobytes() for name, rows in self.initial.items()}


class Left(NamedTuple):
    """What runs have left in one buffer, where that was not what was expected."""

    differs: np.ndarray
    #: Only those rows hold anything.
    rows: np.ndarray


class Repeated(Struct, Generic[Outcome]):
    """What came of them. The runs stop at one that has an event, or that changes a red zone or an input."""

    #: How many came before that one.
    count: int
    #: Of one of those, or of the one that stopped them.
    outcome: Callable[[int], Outcome]
    #: Where the data was new, for each build and each buffer that is no input.
    left: Sequence[dict[str, Left]] = ()
    #: And the numbers that it returned, unless it returns none.
    returned: Sequence[Sequence[Any] | np.ndarray] = ()
