"""The interface that generators draw from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from stridefuzz.oracles.case.buffer import PAGE, Placement

T = TypeVar("T")
_UNMARKED = nullcontext()


class Draw(ABC):
    """A source of choices. Every method makes one choice, and shrinks towards its first or lowest value.

    Only `integer` is essential. A random source overrides the rest to bias them.
    """

    @abstractmethod
    def integer(self, lo: int, hi: int) -> int:
        """Any integer from `lo` to `hi`, both included, with equal chances."""

    def size(self, lo: int, hi: int, multiple_of: int = 1) -> int:
        """A multiple in the range, favouring its ends, powers of two, their neighbours and earlier sizes."""
        return self.integer(-(-lo // multiple_of), hi // multiple_of) * multiple_of

    def favouring(self, lo: int, hi: int, favourites: int) -> int:
        """An integer in the range; as often as not, one of the first `favourites`."""
        return self.integer(lo, hi)

    def choice(self, options: Sequence[T], weights: Sequence[float] | None = None) -> T:
        return options[self.integer(0, len(options) - 1)]

    def flag(self, chance: float = 0.5) -> bool:
        return self.integer(0, 1) == 1

    def feature(self, name: str, chance: float = 0.5) -> bool:
        """A flag that whole batches switch off by `name`, so that one shallow bug does not mask others."""
        return self.flag(chance)

    def allows(self, feature: str) -> bool:
        """Whether this batch has the feature of that name. It is no choice, so use it for weights alone."""
        return True

    def setting(self, name: str, options: Sequence[T], weights: Sequence[float] | None = None) -> T:
        """A choice that a whole batch shares, such as a flag of a compiler that builds the batch at once."""
        return self.choice(options, weights)

    def due(self, options: Sequence[T], every: int = 1) -> T | None:
        """The option whose turn it is: a campaign gives each to `every` kernels before any comes again.

        It is no choice, so use it for weights alone.
        """
        return None

    def span(self, name: str) -> AbstractContextManager[None]:
        """Marks the choices made inside it as one part of the case, such as a step. It is no choice.

        A shrink tries the case without that part, and can change how many choices it takes without moving any other.
        """
        return _UNMARKED

    def placement(self, align: int) -> Placement:
        """Where a buffer lies: any multiple of `align` after a guard page, or just before one."""
        offset = self.integer(0, PAGE // align) * align
        return "end" if offset == PAGE else offset
