"""The interface of a backend."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

from stridefuzz.oracles.case.exchange import Expectation, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case


class Backend(ABC):
    """Compiles and runs cases, inside a worker process that may crash or hang at the cost of one case.

    Any method raises `Untested` when the backend cannot work at all, and `BadInput` for a case that it does
    not support. Any other exception counts as a fault of stridefuzz.
    """

    @cached_property
    def notices(self) -> list[str]:
        """What the user should hear even if no case fails. The backend appends to it, each thing once."""
        return []

    def prepare(self, cases: Sequence[Case]) -> None:  # noqa: B027
        """Does the slow work, such as compiling, for the cases that run next, placements aside.

        A case that does not compile must not stop the others: keep its failure for `run`. If the worker
        dies here, the cases are prepared again in smaller batches until the culprit is alone.
        """

    @abstractmethod
    def run(self, case: Case, setup: Setup) -> Outcome | Refusal:
        """Runs a case of the latest `prepare`, perhaps not for the first time."""

    def repeat(self, cases: Sequence[Case], setup: Setup, passed: Outcome, counter: int) -> int:
        """A short cut for `cases` that differ only in their placements from the latest run, which `passed`.

        Runs them for as long as each leaves exactly what that run did, and returns how many did. The 64-bit
        number at the address `counter` is stepped before each, so that a death is charged to the right one.
        """
        return 0

    @abstractmethod
    def reproducer(self, case: Case, expectation: Expectation) -> dict[str, str]:
        """Files, by name, that show the case without stridefuzz.

        The case is not prepared, since compiling it may be what crashes.
        """

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """The compilers, libraries and devices that run the cases."""

    def remarks(self, case: Case) -> list[str]:
        """Anything else that the reader of a report on `case` should know."""
        return []
