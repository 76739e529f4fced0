"""The interface of `sf.C`, `sf.Python` and their kin."""

import copy
import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from stridefuzz.backends.base import Backend
from stridefuzz.generators.call.draw import KernelDraw
from stridefuzz.generators.call.function import UserFunction
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.tolerances import Tolerances
from stridefuzz.oracles.meaning.base import Meaning
from stridefuzz.oracles.meaning.call import CallMeaning

File = str | os.PathLike[str]


def files_and_flags(
    runner: str, source: File | Sequence[File], symbol: object, flags: str | Sequence[File]
) -> tuple[list[Path], tuple[str, ...]]:
    """From the arguments of a runner that compiles."""
    if not isinstance(symbol, str):
        raise BadInput(f"{runner} takes the kernel's name as a string, not {symbol!r}")
    files = [Path(source)] if isinstance(source, str | os.PathLike) else [Path(file) for file in source]
    return files, tuple(shlex.split(flags) if isinstance(flags, str) else map(str, flags))


class Runner(ABC):
    """Says how a user's kernel is run. Making one does no work. The attributes are those of `Target`."""

    description: str
    #: Of the function that it calls.
    name = "kernel"
    blind_to: tuple[Kind, ...] = (Kind.RACE, Kind.ACCEPTED)
    extra = ""
    modules: tuple[str, ...] = ()
    exclusive = False
    timeout = 1.0
    build_timeout = 120.0
    #: How many placements each set of arguments runs at; 0 where addresses are not ours to choose.
    placements = 8
    specialised_to = 0
    #: Its backend has a loop of its own, so that new data costs it far less than new arguments.
    repeats = False
    _reference: UserFunction
    _home: Path

    @abstractmethod
    def backend(self, home: Path, samples: Callable[[], list[Case[Call]]]) -> Backend:
        """`home` is where relative paths start.

        `samples` gives some of the cases that get drawn. Where one variant does not build, they tell a
        finding from a kernel that never builds.
        """

    def places_sparse(self) -> bool:
        """Whether it can run a sparse buffer. If not, no drawn strides make one."""
        return True

    def reference_from(self, given: Any) -> Any:
        """The reference that is run, from the user's."""
        return given

    def meaning(self, tolerances: Tolerances) -> Meaning:
        """Where the reference is a Python function. The buffers of a case have their tolerances already."""
        return CallMeaning(self._reference.call_as_reference)

    def beside(self, reference: UserFunction, home: Path) -> "Runner":
        """The runner for one target. It may take the names of the arguments from the reference."""
        own = copy.copy(self)
        own._reference, own._home = reference, home
        return own

    def stand_in(self) -> Callable[..., object]:
        """For a runner that is a reference: a function whose parameters give the buffers their names."""

        def reference(*arguments: object) -> None:
            raise BadInput(f"the reference {self.name} is no Python function, and runs only in a worker")

        return reference

    def draw(self, draw: KernelDraw) -> None:  # noqa: B027
        """Draws what the runner itself varies, after the user's draw function."""
