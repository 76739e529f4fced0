"""The program of a core in a drawn design."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from stridefuzz.backends.aie.design import AieBuffer
from stridefuzz.backends.aie.simulator.cores import CoreAgent
from stridefuzz.backends.aie.simulator.memory import Accessor


class Relay(Struct):
    """In each step, copies an object of each input into a row of its record, and that of the first to the output."""

    steps: int
    #: (FIFO, record)
    inputs: list[tuple[str, AieBuffer]]
    output: str

    def run(self, core: CoreAgent) -> Iterator[Any]:
        memories, by, output = core.memories, Accessor(core, 0), core.cursors[self.output, "Produce"]
        inputs = [(core.cursors[fifo, "Consume"], memories.places[record]) for fifo, record in self.inputs]
        for step in range(self.steps):
            objects = []
            for cursor, record in inputs:
                yield from core.acquire(cursor, 1, 0)
                place = cursor.object(0)
                objects.append(memories.read(place, 0, place.size, by))
                memories.write(record, step * place.size, objects[-1], by)
                core.release(cursor, 1, 0)
            yield from core.acquire(output, 1, 0)
            memories.write(output.object(0), 0, objects[0], by)
            core.release(output, 1, 0)
