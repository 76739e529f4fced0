"""Turns a job into legal transfers."""

from collections.abc import Callable

import numpy as np

from stridefuzz.backends.tensix.job import Job
from stridefuzz.backends.tensix.noc import Noc

Planner = Callable[[Job, Noc], None]

# Every rule of congruence divides this.
_LINE = 64


def plan(job: Job, noc: Noc) -> None:
    """Sends each piece straight to its place where the rules allow it, and else by way of scratch."""
    if job.fill:
        _fill(job, noc)
    stage = None
    for src, dst, size in job.copies(noc.chip.packet_bytes):
        direct = noc.is_legal(src, dst)
        if (count := np.count_nonzero(direct)) == size.size:
            noc.send(src, dst, size)
        else:
            if count:
                noc.send(src[direct], dst[direct], size[direct])
                staged = (~direct).nonzero()[0]
                src, dst, size = src[staged], dst[staged], size[staged]
            stage = stage or _take_stage(noc, size)
            _realign(noc, stage, src, dst, size)
        noc.barrier()


def _take_stage(noc: Noc, sizes: np.ndarray) -> range:
    """The first half of some scratch. A half holds these pieces if L1 allows, and any later one."""
    wanted = max(int(sizes.sum()), noc.chip.packet_bytes) + 2 * _LINE * sizes.size
    half = min(wanted, noc.room() // 2) & -_LINE
    start = noc.scratch(2 * half)
    return range(start, start + half)


def _realign(noc: Noc, stage: range, src: np.ndarray, dst: np.ndarray, size: np.ndarray) -> None:
    """Reads pieces to where they are congruent with their source, and has the core shift them to suit `dst`."""
    room = size + (2 * _LINE - 1) & -_LINE
    ends = room.cumsum()
    slots, first = ends - room, 0
    while first < size.size:
        start = int(slots[first])
        wave = slice(first, int(ends.searchsorted(start + len(stage), "right")))
        at, sources, destinations, sizes = slots[wave] + (stage.start - start), src[wave], dst[wave], size[wave]
        landed = at + (sources - stage.start & _LINE - 1)
        shifted = at + (destinations - stage.start & _LINE - 1) + len(stage)
        noc.send(sources, landed, sizes)
        # This also waits for the wave before, whose place the copy takes.
        noc.barrier()
        noc.copy(landed, shifted, sizes)
        noc.send(shifted, destinations, sizes)
        first = wave.stop


def _fill(job: Job, noc: Noc) -> None:
    """Sends all padding from one strip of it, each piece from the offset that is congruent with its place."""
    align, size = noc.chip.l1_align, noc.chip.packet_bytes + noc.chip.l1_align
    strip = noc.scratch(size)
    noc.store(strip, job.fill * (size // len(job.fill)))
    for dst, sizes in job.fills(noc.chip.packet_bytes):
        noc.send(strip + dst % align, dst, sizes)
        noc.barrier()
