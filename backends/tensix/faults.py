"""The faults that can be planted in the `tensix` backend."""

from copy import copy
from dataclasses import replace

import numpy as np

from stridefuzz.backends.faults import Faults
from stridefuzz.backends.tensix.host import run_addresses
from stridefuzz.backends.tensix.job import Job
from stridefuzz.backends.tensix.memory import Load
from stridefuzz.backends.tensix.noc import Noc
from stridefuzz.backends.tensix.stack import Stack
from stridefuzz.backends.tensix.tensor import NODE, ChipTensor
from stridefuzz.oracles.case.reshard import round_up

fault = Faults[Stack]()


@fault("align-32")
def round_reads_down(stack: Stack) -> Stack:
    """Reads need 32-byte alignment, and one that has only 16 starts 16 bytes early (mismatch)."""

    class CoarseNoc(Noc):
        def _fetch(self, transfers: np.ndarray, where: str) -> list[Load]:
            src, dst, size = transfers
            return super()._fetch(np.stack([src & ~16, dst, size]), where)

    return replace(stack, noc=CoarseNoc)


@fault("page-stride")
def pad_l1_pages_to_32(stack: Stack) -> Stack:
    """The planner packs a shard's rows 16 bytes apart, but the host reads them as if padded to 32 (overread)."""

    def padded(tensor: ChipTensor) -> ChipTensor:
        tensor = copy(tensor)
        if tensor.storage.sharding:
            tensor.stride = round_up(tensor.stride, 32)
        return tensor

    return replace(stack, as_read_back=padded)


@fault("uneven-shard")
def count_whole_shards(stack: Stack) -> Stack:
    """Shards are counted by a division that rounds down, so a short last one is left out (unwritten)."""

    def planner(job: Job, noc: Noc) -> None:
        if (sharding := job.dst.storage.sharding) and not job.dst.is_tiled:
            rows, columns = (
                axis[: axis.size // size * size or axis.size]
                for axis, size in zip((job.rows, job.columns), sharding.shard, strict=True)
            )
            job = replace(job, rows=rows, columns=columns)
        stack.planner(job, noc)

    return replace(stack, planner=planner)


@fault("idle-core")
def run_on_the_whole_grid(stack: Stack) -> Stack:
    """A core whose shard is empty runs the kernel too, and fetches the first core's first row (overrun)."""

    def planner(job: Job, noc: Noc) -> None:
        stack.planner(job, noc)
        noc.barrier()
        dst = job.dst
        if dst.storage.space == "l1":
            idle = np.setdiff1d(dst.nodes, run_addresses(dst) // NODE)
            size = min(min(dst.run, dst.width) * dst.itemsize, noc.chip.packet_bytes)
            noc.send(dst.address(0, 0), idle * NODE + dst.base, size)

    return replace(stack, planner=planner)
