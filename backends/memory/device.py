"""A case's buffers in one block of a device's memory, between poisoned red zones, which is read back whole."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from stridefuzz.backends.memory.layout import MemoryBlock, between_red_zones, block_of, linked, require_dense, unlinked
from stridefuzz.oracles.case.buffer import PAGE
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Region, Setup
from stridefuzz.oracles.case.model import Case

# On each side of each buffer. A block that lacks its mask rarely reaches further.
_RED_ZONE = 16 * PAGE


def device_blocks(case: Case) -> dict[str, MemoryBlock]:
    """Each address is the same modulo a page as on the host."""
    return {
        each.name: block_of(each, each.nbytes, at)
        if each.holes
        else between_red_zones(each, at, _RED_ZONE, _RED_ZONE, PAGE)
        for each, at in case.placed()
    }


class DeviceMemory:
    """The host's image of the block. `reserve` gives the address, at a page boundary, of so many bytes."""

    def __init__(self, case: Case, setup: Setup, reserve: Callable[[int], int]) -> None:
        require_dense(case, "a GPU")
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
        self._links = {}
        for slot, contract in enumerate(case.op.contracts if isinstance(case.op, Call) else ()):
            if contract.links:
                at, words = self._links[slot] = linked(case, contract.view.buffer, self.addresses)
                np.frombuffer(self.array(slot), np.uint64, int(at.max()) + 1)[at] = words

    def array(self, slot: int) -> np.ndarray:
        return self.image[self.addresses[slot] - self.address :][: self._buffers[slot].nbytes]

    def regions(self) -> list[Region]:
        regions = [replace(each, after=self.image[at : at + len(each.before)].tobytes()) for at, each in self._parts]
        for slot, links in self._links.items():
            region = regions[slot]
            region.after = unlinked(region.after, region.before, region.start, links)
        return regions
