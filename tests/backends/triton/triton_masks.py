"""Copies whose masks are off by what `draw.define` says."""

import triton
import triton.language as tl
import triton_helpers
from triton_helpers import lanes

import stridefuzz as sf


@triton.jit
def copy(src, dst, n, LOAD: tl.constexpr, STORE: tl.constexpr, BLOCK: tl.constexpr = 16):
    index = lanes(BLOCK)
    values = triton_helpers.fetch(src, index, n + LOAD)
    tl.store(dst + index, values, index < n + STORE)


def target(load, store):
    def vectors(draw):
        n = draw.size(2, 40)
        draw.define(LOAD=load, STORE=store)
        return draw.input("f32", n), draw.output("f32", n), n

    @sf.kernel(sf.Triton(copy, grid=lambda meta: (triton.cdiv(meta["n"], meta["BLOCK"]),)), vectors)
    def reference(src, dst, n):
        dst[:] = src

    return reference


right, wide_load, wide_store, narrow = target(0, 0), target(1, 0), target(0, 1), target(-1, -1)
