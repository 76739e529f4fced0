"""The interface of a backend."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Generic, TypeVar

from stridefuzz.oracles.case.exchange import Expectation, Incident, Kind, Outcome, Refusal, Setup
from stridefuzz.oracles.case.file import DeviceName
from stridefuzz.oracles.case.model import AnyOperation, Case
from stridefuzz.oracles.case.probe import Point, Probe

Op = TypeVar("Op", bound=AnyOperation)
Built = TypeVar("Built")
T = TypeVar("T")
#: A reproducer, by the names in its folder. What was written for it is text; copies and long data are bytes.
Files = Mapping[str, str | bytes]

_MOST_NOTICES = 8
# More than a batch has.
_MOST_SHAPES = 8192


class Retry(Enum):
    """What `build` gives for a kernel whose batch failed. It says how the kernel is to be built again."""

    #: It is a suspect, or the failure took so long that it must not be waited for at each halving.
    ALONE = auto()
    #: With the others that are no suspects.
    TOGETHER = auto()
    #: Nothing says which kernel is to blame.
    IN_PARTS = auto()


class Backend(ABC, Generic[Op, Built]):
    """Builds and runs cases, inside a worker process that may crash or hang at the cost of one case.

    Any method raises `Untested` when the backend cannot work at all, and `BadInput` for a case that it does
    not support. Any other exception counts as a fault of stridefuzz.
    """

    #: How many builds the worker keeps beyond the latest batch. A shrink tries fewer kernels than this.
    kept_builds = 512
    #: What runs the cases, where STRIDEFUZZ_DEVICE chooses that.
    device: DeviceName = ""

    def kernel_of(self, case: Case[Op]) -> Hashable:
        """All that a build depends on. Cases with equal kernels share one."""
        return ()

    @abstractmethod
    def build(self, cases: Sequence[Case[Op]]) -> Sequence[Built | Refusal | Incident | Retry]:
        """Does the slow work, such as compiling, for one case of each new kernel.

        The worker caches the results. If it dies here, the batch is halved until the culprit is alone.
        """

    @abstractmethod
    def run(self, built: Built, case: Case[Op], setup: Setup) -> Outcome:
        """Runs a case, perhaps not for the first time."""

    @abstractmethod
    def reproducer(self, case: Case[Op], expectation: Expectation) -> Files:
        """Files, by name, that show the case without stridefuzz.

        The case is not built, since compiling it may be what crashes.
        """

    def short_reproducer(self, case: Case[Op], expectation: Expectation, kind: Kind) -> Files:
        """As a compiler's maintainer would write it, with no red zones. It is used only if it shows the bug."""
        return {}

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """The compilers, libraries and devices that run the cases."""

    def remarks(self, case: Case[Op]) -> list[str]:
        """Anything else that the reader of a report on `case` should know."""
        return []

    def reach(self) -> list[tuple[Point, bool]]:
        """The lines and branches of a user's kernel, with whether each has run, as far as that is new."""
        return []

    def can_trace(self, built: Built) -> bool:
        """Whether `traced` works for this build. It may compile."""
        return False

    def traced(self, built: Built, case: Case[Op], setup: Setup) -> Probe | None:
        """Only in a process that is then thrown away."""
        outcome = self.run(built, case, setup)
        return outcome.probe() if outcome.probe else None

    @cached_property
    def notices(self) -> list[str]:
        return []

    def notice(self, *texts: str) -> None:
        """Tells the user something, once, even if no case fails."""
        for text in texts:
            if text not in self.notices and len(self.notices) < _MOST_NOTICES:
                self.notices.append(text)

    @cached_property
    def files(self) -> set[Path]:
        """The user's files that it has read, but for Python modules. A run is resumed only while they stay the same."""
        return set()


class Direct(Backend[Op, None]):
    """A backend that has nothing to build."""

    def build(self, cases: Sequence[Case[Op]]) -> list[None]:
        return [None] * len(cases)


def shape_of(case: Case) -> Hashable:
    """A case, less its data and placements."""
    return case.op, case.buffers, case.knobs


def for_each_shape(function: Callable[[Case[Op]], T]) -> Callable[[Case[Op]], T]:
    """Caches a function that depends on neither the data nor the placements of a case."""
    cached = lru_cache(maxsize=_MOST_SHAPES)(lambda op, buffers, knobs: function(Case(op, buffers, knobs)))
    return lambda case: cached(case.op, case.buffers, case.knobs)
