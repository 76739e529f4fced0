"""A stand-in for a GPU, over the host's memory. It tests our side of the device path, and nothing of a real one."""

import ctypes
import os
from functools import partial

import triton
import triton.language as tl

import stridefuzz as sf
from stridefuzz.backends.triton import gpu

LIBRARY = os.environ["FAKE_CUDA"]
gpu.is_present, gpu.Cuda = lambda: True, partial(gpu.Cuda, LIBRARY)


@triton.jit
def copy(src, dst, n, EXTRA: tl.constexpr, FAULT_AT: tl.constexpr):
    index = tl.arange(0, 64)
    tl.store(dst + index, tl.load(src + index, index < n), index < n + EXTRA)


def launch(*, grid, warmup, src, dst, n, EXTRA, FAULT_AT):
    if not warmup:
        ctypes.memset(dst.data_ptr(), 0, n + EXTRA)
        ctypes.memmove(dst.data_ptr(), src.data_ptr(), n)
        ctypes.c_int.in_dll(ctypes.CDLL(LIBRARY), "has_faulted").value |= n == FAULT_AT
    return {(1, 1, 1): None}


copy.run = launch


def target(**defines):
    def vectors(draw):
        n = draw.size(1, 2)
        draw.define(**defines)
        return draw.input("u8", n), draw.output("u8", n), n

    @sf.kernel(sf.Triton(copy, 1), vectors)
    def reference(src, dst, n):
        dst[:] = src

    return reference


overrun, fault = target(EXTRA=3, FAULT_AT=0), target(EXTRA=0, FAULT_AT=1)
