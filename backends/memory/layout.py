"""Where a buffer lies between its red zones, and what those hold."""

import mmap

from msgspec import Struct

from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.buffer import PAGE, Buffer, Placement

# The least red zone on the side that does not lie against a guard page.
_RED_ZONE = 256
# Sizes are rounded up by as much as an eighth, but by no more than this.
_COARSEST = 1 << 20


class MemoryBlock(Struct, frozen=True, gc=False):
    """`size` bytes of memory, with a buffer at `start` and red zones in all the rest."""

    size: int
    start: int

    def filled(self, content: bytes, seed: int, slot: int, variant: int) -> bytes:
        """The red zones hold one run of poison, which the buffer interrupts. `repeat.c` counts on that."""
        start, poison = self.start, data.poison(seed, slot, self.size - len(content), variant).data
        return b"".join((poison[:start], content, poison[start:]))


def between_guards(length: int, align: int, placement: Placement, margin: int = 0) -> MemoryBlock:
    """Whole pages, for memory that has a guard page at each end. `margin` moves both guards away from the buffer.

    The size does not depend on the placement, so that all placements of a buffer can use the same pages.
    """
    size, margin = _whole_pages(PAGE + length + _RED_ZONE), margin and _whole_pages(margin)
    return MemoryBlock(size + 2 * margin, margin + ((size - length) & -align if placement == "end" else placement))


def between_red_zones(buffer: Buffer, placement: Placement, before: int, after: int, unit: int) -> MemoryBlock:
    """For memory without guard pages, as on a device: at least so many bytes `before` and `after` the buffer.

    The size is a multiple of `unit`. The buffer keeps its placement modulo that, or modulo its alignment if larger.
    """
    start = before + (buffer.page_offset(placement) - before) % max(buffer.align, unit)
    return MemoryBlock(-(-(start + buffer.nbytes + after) // unit) * unit, start)


def _whole_pages(size: int) -> int:
    """Rounds up to one of few sizes, so that pages are used again."""
    unit = mmap.PAGESIZE if size < 8 * mmap.PAGESIZE else min(1 << size.bit_length() >> 4, _COARSEST)
    return -(-size // unit) * unit
