"""A memref as a core holds it: a typed, strided view of one buffer."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from stridefuzz.backends.aie.design import MemRef
from stridefuzz.backends.aie.simulator.memory import Accessor, Allocation, Memories
from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.exchange import Kind


def scalar_type(dtype: DType) -> np.dtype:
    """What a core computes with. Integers are signed, and each operation says how it reads their bits."""
    return dtype.numpy if dtype.is_float else np.dtype(f"i{dtype.bits // 8}")


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    strides = [1]
    for size in reversed(shape[1:]):
        strides.append(strides[-1] * size)
    return tuple(reversed(strides)) if shape else ()


class Ref(Struct, eq=False):
    place: Allocation
    dtype: DType
    #: All of the buffer as elements, the marks of their bytes, and the mark of an element that is wholly written.
    cells: np.ndarray
    marks: np.ndarray
    written: Any
    #: In elements.
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def of(cls, place: Allocation, type: MemRef | None = None, offset: int = 0) -> "Ref":
        type = type or place.buffer.type
        dtype, count = type.dtype, place.size * 8 // type.dtype.bits
        cells = np.frombuffer(place.data, scalar_type(dtype), count, place.start)
        marks = np.frombuffer(place.written, dtype.pattern, count, place.start)
        written = dtype.pattern.type(int.from_bytes(b"\1" * cells.itemsize))
        return cls(place, dtype, cells, marks, written, offset, type.shape, row_major(type.shape))

    def position(self, indices: Iterable[Any]) -> Any:
        """Of one element, or of many if an index is an array."""
        position = self.offset
        for index, stride in zip(indices, self.strides, strict=False):
            position = position + index * stride
        return position

    def positions(self) -> np.ndarray:
        return np.asarray(self.position(np.indices(self.shape, sparse=True))).ravel()

    def holds(self, positions: np.ndarray) -> bool:
        return not positions.size or bool(positions.min() >= 0 and positions.max() < self.cells.size)

    def load(self, position: int, memories: Memories, by: Accessor) -> Any:
        if 0 <= position < self.cells.size and self.marks[position] == self.written:
            return self.cells[position]
        width = self.cells.itemsize
        return np.frombuffer(memories.read(self.place, int(position) * width, width, by), self.cells.dtype)[0]

    def store(self, position: int, value: Any, memories: Memories, by: Accessor) -> None:
        if 0 <= position < self.cells.size:
            self.cells[position], self.marks[position] = value, self.written
        else:
            memories.write(self.place, int(position) * self.cells.itemsize, value.tobytes(), by)

    def copy_to(self, target: "Ref", memories: Memories, by: Accessor) -> None:
        for ref, kind in ((self, Kind.OVERREAD), (target, Kind.OVERRUN)):
            if not ref.holds(at := ref.positions()):
                width = ref.cells.itemsize
                memories.stray(ref.place, int(at.min()) * width, (int(at.max()) + 1) * width, kind, by)
                return
        sources, targets = self.positions(), target.positions()
        for position in sources[self.marks[sources] != self.written][:1]:
            self.load(position, memories, by)
        target.cells[targets], target.marks[targets] = self.cells[sources], target.written
