"""Where a buffer lies between its red zones, and what those hold."""

import mmap
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.buffer import PAGE, Buffer, Placement
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.model import Case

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


def block_of(buffer: Buffer, length: int, placement: Placement, margin: int = 0) -> MemoryBlock:
    """As `between_guards`, for `length` stored bytes. A sparse buffer must start within its leeway."""
    if buffer.holes:
        return MemoryBlock(-(-(PAGE + length + _RED_ZONE) // PAGE) * PAGE, buffer.page_offset(placement))
    return between_guards(length, buffer.align, placement, margin)


def link_targets(case: Case, name: str) -> list[tuple[int, str, int]]:
    """The pointers that a buffer holds: (at which byte, to which buffer, to which byte of that)."""
    dtypes = {buffer.name: DTYPES[buffer.dtype] for buffer in case.buffers}
    contracts = case.op.contracts if isinstance(case.op, Call) else ()
    links = [link for contract in contracts if contract.view.buffer == name for link in contract.links]
    return [(to.at, to.view.buffer, dtypes[to.view.buffer].nbytes(to.view.offset) + to.shift) for to in links]


def linked(case: Case, name: str, addresses: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Which 64-bit words of a buffer are pointers, and what they hold where the buffers have these addresses."""
    placed, targets = dict(zip([each.name for each in case.buffers], addresses, strict=True)), link_targets(case, name)
    words = [placed[buffer] + offset for _, buffer, offset in targets]
    return np.array([at // 8 for at, _, _ in targets]), np.array(words, np.uint64)


def unlinked(after: bytes, before: bytes, start: int, links: tuple[np.ndarray, np.ndarray]) -> bytes:
    """Memory with a buffer at `start`, in which each pointer that is intact is its mark again, as `before` has it."""
    (at, addresses), memory = links, bytearray(after)
    words, marks = (np.frombuffer(each, np.uint64, int(at.max()) + 1, start) for each in (memory, before))
    intact = at[words[at] == addresses]
    words[intact] = marks[intact]
    return bytes(memory)


def require_dense(case: Case, place: str) -> None:
    for buffer in case.buffers:
        if buffer.holes:
            raise Untested(f"{buffer.name} is sparse, spanning {buffer.span:,} elements, which {place} cannot be given")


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
