"""The figures of Tenstorrent's chips.

The rules come from NoC/Alignment.md in tenstorrent/tt-isa-documentation, and the sizes from tt-metal's SoC descriptors.
"""

from msgspec import Struct

#: The side of a tile, and of each of the four faces that it is stored as, in elements.
TILE, FACE = 32, 16


class Chip(Struct, frozen=True):
    name: str
    #: The rows and columns of cores. Harvesting makes these, and the DRAM banks, differ from card to card.
    grid: tuple[int, int]
    dram_banks: int
    l1_bytes: int
    #: The most that one transfer may carry.
    packet_bytes: int
    #: DRAM pages lie a multiple of this apart, and a read from DRAM must be congruent modulo it.
    dram_align: int
    #: The same for L1 pages, and for every transfer out of L1.
    l1_align: int = 16

    def banks(self, space: str) -> int:
        return {"l1": self.grid[0] * self.grid[1], "dram": self.dram_banks}[space]

    def align(self, space: str) -> int:
        return {"l1": self.l1_align, "dram": self.dram_align}[space]


CHIPS = {
    "wormhole": Chip("wormhole", (8, 8), 12, 1464 << 10, 8 << 10, 32),
    "blackhole": Chip("blackhole", (10, 13), 8, 1536 << 10, 16 << 10, 64),
    # What the same cards have had since firmware 19.5 (tt-metal issue 47014).
    "blackhole-10x11": Chip("blackhole", (10, 11), 8, 1536 << 10, 16 << 10, 64),
}
