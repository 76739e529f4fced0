"""Two reshard planners, to fuzz against Tenstorrent's rules:

stridefuzz run examples/tensix_planner/planner.py::staged    passes
stridefuzz run examples/tensix_planner/planner.py::direct    breaks the congruence rule
"""

import stridefuzz as sf


def pieces(job):
    """The source, destination and size of each run of a row that lies side by side in both tensors."""
    src, dst = job.src, job.dst
    for row in range(dst.rows):
        column = 0
        while column < dst.width:
            count = min(src.run - column % src.run, dst.run - column % dst.run, dst.width - column, 1024)
            yield src.address(row, column), dst.address(row, column), count * dst.itemsize
            column += count


def send_directly(job, noc):
    """Right only while every piece happens to be congruent with its place."""
    for src, dst, size in pieces(job):
        noc.send(src, dst, size)


def send_through_scratch(job, noc):
    """Reads an awkward piece to where the rules allow, shifts it with the core, and sends it on."""
    landed, shifted = noc.scratch(4096 + 64), noc.scratch(4096 + 64)
    for src, dst, size in pieces(job):
        if noc.is_legal(src, dst):
            noc.send(src, dst, size)
        else:
            here = landed + src % noc.chip.dram_align
            there = shifted + dst % noc.chip.l1_align
            noc.send(src, here, size)
            noc.barrier()
            noc.copy(here, there, size)
            noc.send(there, dst, size)


direct = sf.Tensix(send_directly, steps=["move"], spaces=["l1"])
staged = sf.Tensix(send_through_scratch, steps=["move"])
