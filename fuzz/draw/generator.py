"""The interface of a generator."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from msgspec import Struct

from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.model import Case

K = TypeVar("K")

#: The titles of `Traits.trips` for most backends, and for a user's kernel: the last axis of its first buffer.
TRIP_COUNT, ROW_LENGTH = "trip count", "row length"


class Traits(Struct, frozen=True, array_like=True):
    """A case in a few words, for the summary of what a campaign covered."""

    dtype: str
    rank: int
    #: A short class from a small set, such as "contiguous" or "swizzled".
    layout: str
    #: Of the innermost loop, or the number of transfers.
    trips: int


class Depth(Struct, frozen=True):
    cases: int
    #: Each has data of its own, and not only placements. `cases` is then a power of two.
    has_new_data: bool


class Redrawn(Struct):
    """A stored case as it is drawn today: with the same inputs, under today's names and contracts."""

    case: Case
    #: Up to its placements.
    choices: list[int]


class Generator(ABC, Generic[K]):
    """Draws cases in three stages, so that a campaign can reuse what is costly.

    A batch, which a backend prepares at once, has `kernels` things to compile. Each is run at `shapes`
    sets of run-time arguments, which each cost an answer from the meaning. Each of those is run at
    `placements` addresses. The data seed and the placements are drawn for the generator.
    """

    kernels = 1
    shapes = 1
    #: 0 where addresses are not ours to choose: each shape then runs once.
    placements = 0
    #: Set where a kernel is compiled anew for whether each address is a multiple of this. Neighbouring shapes then
    #: agree in that and in each `Draw.setting`, and the cases of one shape differ in data, not in addresses.
    specialised_to = 0
    #: Its inputs may hold data with structure.
    has_structure = False
    #: What reports call `Traits.trips`.
    trips_title = TRIP_COUNT

    @property
    def depth(self) -> Depth:
        """Of a shape, in a long campaign."""
        return Depth(max(self.placements, 1), has_new_data=False)

    @abstractmethod
    def kernel(self, draw: Draw) -> K:
        """Draws what is fixed at compile time."""

    @abstractmethod
    def case(self, draw: Draw, kernel: K) -> Case:
        """Draws the rest."""

    @abstractmethod
    def traits(self, case: Case) -> Traits: ...

    def admit(self, case: Case) -> Redrawn | None:
        """Vets a stored case: raises `BadInput` if it is not for this target, or `Untested` if it is stale.

        If the generator can draw it again, that case runs in its place.
        """
        return None

    def signature(self, case: Case) -> frozenset[str]:
        """What a case is made of, for families where different bugs fail with one key.

        A failure repeats a finding with its key only if it has all of that finding's shrunk signature.
        """
        return frozenset()
