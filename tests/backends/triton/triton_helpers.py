"""A neighbour of the test kernels, as users have them."""

import triton
import triton.language as tl

STEP = tl.constexpr(1)


@triton.jit
def lanes(BLOCK: tl.constexpr):
    return tl.program_id(0) * BLOCK + tl.arange(0, BLOCK) * STEP


@triton.jit
def fetch(pointer, index, bound):
    return tl.load(pointer + index, index < bound)
