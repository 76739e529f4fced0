"""The state of a running program, and the form that operations take in it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from xdsl.dialects import arith
from xdsl.ir import SSAValue

from stridefuzz.backends.aie.design import AieBuffer, Lock, Role, Step
from stridefuzz.backends.aie.problems import Unreadable
from stridefuzz.backends.aie.reader.arithmetic import constant
from stridefuzz.backends.aie.reader.syntax import Number
from stridefuzz.backends.aie.simulator.cores import CoreAgent
from stridefuzz.backends.aie.simulator.memory import Accessor, Allocation
from stridefuzz.backends.aie.simulator.refs import Ref

Scope = Literal["core", "host"]
#: Does one operation. One that may have to wait returns what its agent must yield at once.
Run = Callable[["Frame"], Iterable[Any] | None]


class Action(Struct):
    """The meaning of one of our statements within a program."""

    scope: Scope | Literal["any"]
    run: Run
    #: The end of a FIFO that it uses, and how many objects it then holds.
    demand: tuple[tuple[str, Role], int] | None = None
    lock: Lock | None = None
    #: How many objects of that FIFO it gives up.
    releases: int = 0


class HostMemory(NamedTuple):
    """An argument of the sequence, from one of its elements on."""

    buffer: AieBuffer
    offset: int = 0


class Frame(dict[SSAValue, Any]):
    """The values of one core or of the host. Constants and declared things enter it when first used."""

    #: What the host has done so far.
    steps: list[Step]
    #: Those of the sequence that the host began with.
    arguments: list[Any]
    core: CoreAgent

    def __init__(self, declared: Mapping[SSAValue, object], core: CoreAgent | None) -> None:
        self._declared, self._is_core = declared, core is not None
        self._refs: dict[Allocation, Ref] = {}
        #: The core's own copies of globals.
        self.globals: dict[str, Ref] = {}
        #: What to yield so that others get a turn.
        self.pause: list[Any] = core.array.ready if core else []
        if core:
            self.core = core

    def __missing__(self, value: SSAValue) -> Any:
        if isinstance(value.owner, arith.ConstantOp):
            found = constant(value.owner)
        elif value not in self._declared:
            raise Unreadable(f"%{value.name_hint or ''} is used on a path that does not define it", 0)
        else:
            found = self._declared[value]
            if self._is_core and isinstance(found, AieBuffer):
                found = self.ref(self.core.memories.places[found])
        self[value] = found
        return found

    set = dict.__setitem__

    def number(self, number: Number) -> int:
        return number if isinstance(number, int) else int(self[number])

    def resolve(self, number: Number) -> Any:
        """A number, or the buffer that a value of the host stands for."""
        found = number if isinstance(number, int) else self[number]
        return found if isinstance(found, AieBuffer | HostMemory) else int(found)

    def ref(self, place: Allocation) -> Ref:
        if place not in self._refs:
            self._refs[place] = Ref.of(place)
        return self._refs[place]

    def accessor(self, line: int) -> Accessor:
        return Accessor(self.core, line)
