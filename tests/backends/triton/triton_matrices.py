"""Matmuls that Triton compiles to mma and wgmma, pipelined with cp.async or tensor copies. Their sums are exact."""

import numpy as np
import triton
import triton.language as tl

import stridefuzz as sf


@triton.jit
def matmul(a, b, c, k, a_row, a_column, b_row, b_column, M: tl.constexpr, N: tl.constexpr, DESCRIBED: tl.constexpr):
    rows, columns, depth = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, 32)
    total = tl.zeros((M, N), c.dtype.element_ty)
    if DESCRIBED:
        lefts = tl.make_tensor_descriptor(a, [M, k], [a_row, 1], [M, 32])
        rights = tl.make_tensor_descriptor(b, [k, N], [b_row, 1], [32, N])
    for start in range(0, k, 32):
        if DESCRIBED:
            left, right = lefts.load([0, start]), rights.load([start, 0])
        else:
            left = tl.load(a + rows * a_row + (start + depth)[None, :] * a_column)
            right = tl.load(b + (start + depth)[:, None] * b_row + columns * b_column)
        total = tl.dot(left, right, total, out_dtype=total.dtype)
    tl.store(c + rows * N + columns, total)


def target(dtype, m=64, n=32, transposed=(False, True), described=False, warps=4):
    def matrices(draw):
        k = draw.size(32, 160, 32)
        draw.define(M=m, N=n, DESCRIBED=described, num_warps=warps)

        def factor(shape, is_transposed):
            shape = shape[::-1] if is_transposed else shape
            buffer = draw.input(dtype, shape, align=16, values=lambda rng: rng.integers(-4, 5, shape))
            return buffer.T if is_transposed else buffer

        a, b = factor((m, k), transposed[0]), factor((k, n), transposed[1])
        return (
            a,
            b,
            draw.output("i32" if dtype == "i8" else "f32", (m, n), align=16, atol=0.01),
            k,
            *a.strides,
            *b.strides,
        )

    @sf.kernel(sf.Triton(matmul, 1), matrices)
    def product(a, b, c, *_):
        c[:] = a.astype(np.float64) @ b.astype(np.float64)

    return product


f16, transposed = target("f16", 128, warps=8), target("bf16", n=128, transposed=(True, False))
tf32, int8, fp8 = target("f32"), target("i8"), target("f8e4m3fn")
small, described = (
    target("f16", 16, 16, (True, False), warps=1),
    target("f16", transposed=(False, False), described=True),
)
