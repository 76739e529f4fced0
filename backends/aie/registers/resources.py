"""The locks and the memory that registers name by number and by address."""

from itertools import count

from stridefuzz.backends.aie.design import AieBuffer, Design, Lock, MemRef
from stridefuzz.backends.aie.hardware import WORD, Tile
from stridefuzz.backends.aie.layout import fix_addresses
from stridefuzz.oracles.case.dtypes import DTYPES


def numbered_locks(design: Design, tile: Tile) -> dict[int, Lock]:
    """Locks without an id take the lowest free ones, as in mlir-aie."""
    locks = [lock for lock in design.locks if lock.tile == tile]
    numbered = {lock.id: lock for lock in locks if lock.id is not None}
    for lock in locks:
        if lock.id is None:
            numbered[next(number for number in count() if number not in numbered)] = lock
    return numbered


class Resources:
    """Adds to a design the locks and the buffers that it uses without declaring them."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._locks: dict[Tile, dict[int, Lock]] = {}

    def lock(self, tile: Tile, number: int, line: int) -> Lock:
        if tile not in self._locks:
            self._locks[tile] = numbered_locks(self._design, tile)
        if number not in self._locks[tile]:
            lock = self._locks[tile][number] = Lock(f"{number} of {tile}", tile, number, 0, line)
            self._design.locks.append(lock)
        return self._locks[tile][number]

    def memory(self, tile: Tile, address: int, line: int) -> tuple[AieBuffer, int]:
        """The buffer at an address, and how many words into it that is. A gap between buffers counts as one."""
        design = self._design
        start = next((core.stack for core in design.cores if core.tile == tile and core.stack <= address), 0)
        stop = design.device.rows[tile.row].memory
        for buffer in fix_addresses(design, tile):
            assert buffer.address is not None
            end = buffer.address + buffer.type.nbytes
            if buffer.address <= address < end:
                return buffer, (address - buffer.address) // WORD
            start, stop = (
                (max(start, end + -end % WORD), stop) if end <= address else (start, min(stop, buffer.address))
            )
        if not start:
            stop = next((core.stack for core in design.cores if core.tile == tile), stop)
        type = MemRef(DTYPES["i32"], ((stop - start) // WORD,))
        design.buffers.append(AieBuffer(f"the memory of {tile} from {start:#x}", tile, type, line, address=start))
        return design.buffers[-1], (address - start) // WORD
