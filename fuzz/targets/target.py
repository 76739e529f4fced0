"""A target: what can be fuzzed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf

from stridefuzz.backends.base import Backend
from stridefuzz.draw.generator import Generator
from stridefuzz.oracles.blame.base import Blame
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.operation import Operation
from stridefuzz.oracles.meaning.base import Meaning


@dataclass(frozen=True, kw_only=True)
class Target:
    """Joins a generator, a meaning and a backend. Making one imports no compiler."""

    #: One line on what runs the cases.
    description: str
    family: type[Operation] | tuple[type[Operation], ...]
    generator: Generator
    meaning: Meaning
    blame: Blame = field(default_factory=Blame)
    #: Makes the backend, inside a worker, with the planted fault of that name or with none.
    backend: Callable[[str | None], Backend]
    #: The kinds of finding that it cannot observe.
    blind_to: tuple[Kind, ...] = ()
    #: The planted faults, each with one line on what it does.
    faults: Mapping[str, str] = field(default_factory=dict)
    #: The extra that installs it and the modules that this brings; none for an embedded backend.
    extra: str = ""
    modules: tuple[str, ...] = ()
    #: The only release of Python that the extra installs on, if there is one.
    python: tuple[int, int] | None = None
    #: Only one process at a time may hold its backend, as with a board.
    exclusive: bool = False
    #: Seconds that one run of a small case may take, and that preparing one batch may take.
    timeout: float = 1.0
    build_timeout: float = 120.0
    #: How many kernels a shrink may build after its few tries at each choice. Bound it where builds are slow.
    spare_builds: float = inf

    @property
    def families(self) -> str:
        """Their names, for messages."""
        families = self.family if isinstance(self.family, tuple) else (self.family,)
        return " or ".join(str(family.__struct_config__.tag) for family in families)


class Targets(dict[str, Target]):
    """A table of them by name. Each counts as a variable of the file that holds the table."""
