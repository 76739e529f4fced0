"""Turns a job into legal transfers."""

from collections.abc import Callable

import numpy as np

from stridefuzz.backends.tensix.job import Job
from stridefuzz.backends.tensix.noc import Noc

Planner = Callable[[Job, Noc], None]

# Holds the largest packet.
_STAGE_BYTES = 30 << 10
# Every rule of congruence divides this.
_LINE = 64


def plan(job: Job, noc: Noc) -> None:
    """Sends each piece straight to its place where the rules allow it, and else by way of scratch."""
    scratch = None
    for src, dst, size in job.copies(noc.chip.packet_bytes):
        direct = noc.is_legal(src, dst)
        if direct.all():
            noc.send(src, dst, size)
        else:
            scratch = scratch or noc.scratch(2 * _STAGE_BYTES)
            noc.send(src[direct], dst[direct], size[direct])
            staged = (~direct).nonzero()[0]
            _realign(noc, scratch, src[staged], dst[staged], size[staged])
        noc.barrier()
    if job.fill:
        _fill(job, noc)


def _realign(noc: Noc, scratch: int, src: np.ndarray, dst: np.ndarray, size: np.ndarray) -> None:
    """Reads pieces to where they are congruent with their source, and has the core shift them to suit `dst`."""
    room = (size + 2 * _LINE - 1) // _LINE * _LINE
    ends = room.cumsum()
    slots, first = ends - room, 0
    while first < size.size:
        wave = slice(first, int(ends.searchsorted(slots[first] + _STAGE_BYTES, "right")))
        at = slots[wave] + (scratch - slots[first])
        landed = at + (src[wave] - scratch & _LINE - 1)
        shifted = at + (dst[wave] - scratch & _LINE - 1) + _STAGE_BYTES
        noc.send(src[wave], landed, size[wave])
        # This also waits for the wave before, whose place the copy takes.
        noc.barrier()
        noc.copy(landed, shifted, size[wave])
        noc.send(shifted, dst[wave], size[wave])
        first = wave.stop


def _fill(job: Job, noc: Noc) -> None:
    """Sends all padding from one strip of it, each piece from the offset that is congruent with its place."""
    align, size = noc.chip.l1_align, noc.chip.packet_bytes + noc.chip.l1_align
    strip = noc.scratch(size)
    noc.store(strip, job.fill * (size // len(job.fill)))
    for dst, sizes in job.fills(noc.chip.packet_bytes):
        noc.send(strip + dst % align, dst, sizes)
        noc.barrier()
