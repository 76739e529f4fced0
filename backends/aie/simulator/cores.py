"""Cores: what a program can do to locks, FIFOs and memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from stridefuzz.backends.aie.design import Core, LockUse, Port, Role
from stridefuzz.backends.aie.simulator.array import Array
from stridefuzz.backends.aie.simulator.memory import Allocation
from stridefuzz.backends.aie.simulator.signals import Agent

#: Runs an external function for a core, on the values of its arguments, and gives its results.
Kernel = Callable[["CoreAgent", list[Any], int], Sequence[Any]]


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

    def __init__(self, core: Core, array: Array, kernels: Mapping[str, Kernel]) -> None:
        self.tile, self.array, self.memories, self.kernels = core.tile, array, array.memories, kernels
        ports, places = array.design.ports, array.memories.places
        self.cursors: dict[tuple[str, Role], Cursor] = {}
        for fifo, role in core.demands:
            port = ports[core.tile, fifo, role]
            self.cursors[fifo, role] = Cursor(port, [places[buffer] for buffer in port.buffers])
        self.steps = core.program.run(self)

    def __str__(self) -> str:
        return f"the core of {self.tile}"

    def acquire(self, cursor: Cursor, count: int, line: int) -> Iterable[list[Agent]]:
        """Comes to hold `count` objects, taking only those that it lacks."""
        missing, port = count - cursor.held, cursor.port
        if missing > 0:
            cursor.held = count
            if port.take:
                return self.array.acquire(self, LockUse(port.take, missing * port.repeat), line)
        return ()

    def release(self, cursor: Cursor, count: int, line: int) -> None:
        port = cursor.port
        cursor.oldest += count
        cursor.held = cursor.held - count if cursor.held > count else 0
        if port.give:
            self.array.release(LockUse(port.give, count * port.repeat), line)

    def spin(self, line: int) -> Iterator[list[Agent]]:
        self.is_spinning, self.line = True, line
        yield []
