"""A case's buffers in one block of a device's memory, between poisoned red zones, which is read back whole."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from stridefuzz.backends.memory.layout import MemoryBlock, between_red_zones
from stridefuzz.oracles.case.buffer import PAGE
from stridefuzz.oracles.case.exchange import Region, Setup
from stridefuzz.oracles.case.model import Case

# On each side of each buffer. A block that lacks its mask rarely reaches further.
_RED_ZONE = 16 * PAGE


def device_blocks(case: Case) -> dict[str, MemoryBlock]:
    """Each address is the same modulo a page as on the host."""
    return {each.name: between_red_zones(each, at, _RED_ZONE, _RED_ZONE, PAGE) for each, at in case.placed()}


class DeviceMemory:
    """The host's image of the block. `reserve` gives the address, at a page boundary, of so many bytes."""

    def __init__(self, case: Case, setup: Setup, reserve: Callable[[int], int]) -> None:
        #: For each buffer: where its block starts in the image, and what that starts as.
        self._parts: list[tuple[int, Region]] = []
        self._buffers, size = case.buffers, 0
        for slot, (name, block) in enumerate(device_blocks(case).items()):
            before = block.filled(setup.initial[name], case.seed, slot, setup.poison)
            self._parts.append((size, Region(name, before, before, block.start)))
            size += block.size
        self.image = np.frombuffer(bytearray().join(region.before for _, region in self._parts), np.uint8)
        self.address = reserve(size)
        self.addresses = [self.address + at + region.start for at, region in self._parts]

    def array(self, slot: int) -> np.ndarray:
        return self.image[self.addresses[slot] - self.address :][: self._buffers[slot].nbytes]

    def regions(self) -> list[Region]:
        return [replace(each, after=self.image[at : at + len(each.before)].tobytes()) for at, each in self._parts]
