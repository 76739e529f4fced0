"""Cores: what a program can do to locks, FIFOs and memory."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from inspect import GEN_CLOSED, getgeneratorstate
from typing import Any

from msgspec import Struct

from stridefuzz.backends.aie.design import Core, LockUse, Port, Role
from stridefuzz.backends.aie.problems import Unreadable
from stridefuzz.backends.aie.simulator.array import Array
from stridefuzz.backends.aie.simulator.memory import Allocation
from stridefuzz.backends.aie.simulator.signals import Agent
from stridefuzz.backends.aie.steps import ControlCore

#: Runs an external function for a core, on the values of its arguments, and gives its results.
Kernel = Callable[["CoreAgent", list[Any], int], Sequence[Any]]


class CascadeEmpty(Exception):
    """A kernel has asked for more than its core's cascade holds. It has changed nothing, and must be called again."""


class Cursor(Struct, gc=False):
    """A core's progress through the buffers of a FIFO."""

    port: Port
    places: list[Allocation]
    oldest: int = 0
    held: int = 0

    def object(self, index: int) -> Allocation:
        return self.places[(self.oldest + index) % len(self.places)]


class CoreAgent(Agent):
    #: It is in a loop that never ends and uses no lock, so nothing more can come of it.
    is_spinning = False
    #: The bits of its control register, and whether it waits at its first instruction after a reset.
    _is_enabled, _is_in_reset, _is_at_start = True, False, False

    def __init__(self, core: Core, array: Array, kernels: Mapping[str, Kernel]) -> None:
        self.tile, self.array, self.memories, self.kernels = core.tile, array, array.memories, kernels
        self._core = core
        self._begin()

    def _begin(self) -> None:
        core, ports, places = self._core, self.array.design.ports, self.memories.places
        self.cursors: dict[tuple[str, Role], Cursor] = {}
        for fifo, role in core.demands:
            port = ports[core.tile, fifo, role]
            self.cursors[fifo, role] = Cursor(port, [places[buffer] for buffer in port.buffers])
        self.steps = core.program.run(self)

    def __str__(self) -> str:
        return f"the core of {self.tile}"

    def control(self, step: ControlCore) -> None:
        """A reset takes the core to the start of its program. One that had ended must also be enabled again."""
        if step.reset and not self._is_at_start:
            self._is_enabled = getgeneratorstate(self.steps) != GEN_CLOSED  # type: ignore[arg-type]
            self.array.forget(self)
            self._begin()
            self._is_at_start, self.is_spinning = True, False
        if step.enable is False and not self._is_at_start:
            raise Unreadable(f"disabling {self} without a reset is not modelled", step.line)
        self._is_enabled = self._is_enabled if step.enable is None else step.enable
        self._is_in_reset = self._is_in_reset if step.reset is None else step.reset
        if self._is_at_start and self._is_enabled and not self._is_in_reset:
            self._is_at_start = False
            self.array.ready.append(self)

    def acquire(self, cursor: Cursor, count: int, line: int) -> Iterable[list[Agent]]:
        """Comes to hold `count` objects, taking only those that it lacks."""
        missing, port = count - cursor.held, cursor.port
        if missing > 0:
            cursor.held = count
            if port.take:
                lock, value = self.array.locks[port.take], missing * port.repeat
                if lock.value < value:
                    return self.array.acquire(self, LockUse(port.take, value), line)
                lock.value -= value
        return ()

    def release(self, cursor: Cursor, count: int, line: int) -> None:
        port = cursor.port
        cursor.oldest += count
        cursor.held = cursor.held - count if cursor.held > count else 0
        if port.give:
            self.array.release(LockUse(port.give, count * port.repeat), line)

    def call(self, name: str, arguments: list[Any], line: int) -> Generator[list[Agent], None, Sequence[Any]]:
        while True:
            try:
                return self.kernels[name](self, arguments, line)
            except CascadeEmpty:
                self.line = line
            yield self.array.cascades[self.tile].waiters

    def spin(self, line: int) -> Iterator[list[Agent]]:
        self.is_spinning, self.line = True, line
        yield []
