# mypy: ignore-errors
"""Launches a kernel with Triton alone. Reproducers hold a copy of what follows."""

import sys

import numpy as np
import triton
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.interpreter import InterpreterBuilder


class TensorStandIn:
    """Stands in for a torch tensor. It is its own storage, so the interpreter's copies to the host do nothing."""

    def __init__(self, buffer, dtype, offset=0):
        self.buffer, self.dtype, self.offset = buffer, dtype, offset

    def data_ptr(self):
        return self.buffer.address + self.offset

    def itself(self, *arguments, **keywords):
        return self

    untyped_storage = cpu = new_empty = set_ = copy_ = storage_offset = size = stride = itself


def is_assertion(error):
    """Triton wraps an error once for each function that it passes through."""
    return error and (isinstance(error, AssertionError | CompileTimeAssertionFailure) or is_assertion(error.__cause__))


def on_interpreter(launch, buffers, readable):
    """`readable` has the ranges of bytes, in each buffer, that a load may touch."""
    ranges = [np.add(pair, buffer.address) for name, buffer in buffers.items() for pair in readable[name]]
    load = InterpreterBuilder.create_masked_load

    def checked_load(self, pointers, mask, *arguments, **keywords):
        lanes = pointers.data[mask.data.astype(bool)].astype(np.int64)
        for start, stop in ranges:
            lanes = lanes[(lanes < start) | (lanes >= stop)]
        if lanes.size:
            sys.exit(f"program {self.grid_idx} loads {lanes.size} elements that are no part of any tensor")
        return load(self, pointers, mask, *arguments, **keywords)

    InterpreterBuilder.create_masked_load = checked_load
    launch()


def on_gpu(launch, buffers):
    import torch

    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.uint8, device="cuda"))
    copies = {buffer: torch.empty(buffer.seen.size, dtype=torch.uint8, device="cuda") for buffer in buffers.values()}
    for buffer, copy in copies.items():
        buffer.address = copy.data_ptr() + buffer.start
    for buffer, copy in copies.items():
        buffer.point(buffers)
        for stored, at, length in buffer.pieces:
            copy[at : at + length] = torch.from_numpy(buffer.memory[stored : stored + length])
    launch()
    for buffer, copy in copies.items():
        for stored, at, length in buffer.pieces:
            buffer.memory[stored : stored + length] = copy[at : at + length].cpu().numpy()
