"""The decisions on the way from a case to descriptors. A planted fault or a user's splitter replaces one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from stridefuzz.backends.aie.design import Descriptor
from stridefuzz.backends.aie.hardware import SHIM
from stridefuzz.backends.aie.split import Piece, Splitter, split_evenly
from stridefuzz.oracles.case.dma import Dims, Era

Dim = tuple[int, int]


class DmaKnobs(Struct, frozen=True, forbid_unknown_fields=True):
    era: Era = 2025
    #: How the host's transfers are written.
    host: Literal["memcpy", "task"] = "memcpy"
    #: The order in which agents step.
    order: int = 0


def continues(outer: Dim, inner: Dim) -> bool:
    return outer[1] == inner[0] * inner[1]


@dataclass(frozen=True)
class DmaPlan:
    split: Splitter = split_evenly
    #: The block at which the host starts to read a piece of an input, given the piece and its number.
    first_block: Callable[[Piece, int], int] = lambda piece, number: piece.start
    #: Whether two neighbouring dimensions of an input's transfer are one.
    folds: Callable[[Dim, Dim], bool] = continues
    #: Applied to each padded descriptor of the lowered design.
    pad: Callable[[Descriptor], Descriptor] | None = None


def fold(dims: Dims, are_one: Callable[[Dim, Dim], bool]) -> Dims:
    """The same walk in fewer dimensions."""
    folded = [dims[-1]]
    for dim in reversed(dims[:-1]):
        size, stride = folded[0]
        # An element has at most two words.
        if dim[0] > 1 and are_one(dim, folded[0]) and 2 * size * dim[0] <= SHIM.wrap:
            folded[0] = (size * dim[0], stride)
        elif dim[0] > 1:
            folded.insert(0, dim)
    return tuple(folded)
