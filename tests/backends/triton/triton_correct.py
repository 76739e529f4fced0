"""Kernels that are right on a GPU. Triton's interpreter by itself gets most of them wrong, or cannot run them."""

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
from triton.language import store
from triton.language.extra import libdevice
from triton.language.extra.libdevice import pow as power

import stridefuzz as sf


def vectors(source, target, values=None, **tolerance):
    def draw_vectors(draw):
        n = draw.size(2, 64)
        return draw.input(source, n, values=values), draw.output(target, n, **tolerance), n

    return draw_vectors


@triton.jit
def convert(src, dst, n):
    index = tl.arange(0, 64)
    store(dst + index, tl.load(src + index, index < n), index < n)


def converted(src, dst, n):
    dst[:] = src.astype(np.float32).astype(dst.dtype)


f32_to_bf16 = sf.kernel(sf.Triton(convert, 1), vectors("f32", "bf16"))(converted)
i8_to_bf16 = sf.kernel(sf.Triton(convert, 1), vectors("i8", "bf16"))(converted)
f16_to_fp8 = sf.kernel(sf.Triton(convert, 1), vectors("f16", "f8e5m2", (-9, 9)))(converted)
fp8_to_f16 = sf.kernel(sf.Triton(convert, 1), vectors("f8e4m3fn", "f16"))(converted)
amd_fp8_to_f32 = sf.kernel(sf.Triton(convert, 1), vectors("f8e4m3fnuz", "f32"))(converted)


@sf.kernel(sf.Triton(convert, 1), vectors("f32", "f8e4m3fn"))
def saturated(src, dst, n):
    dst[:] = np.clip(src, -448, 448).astype(dst.dtype)


@triton.jit
def chop(src, dst, n):
    index = tl.arange(0, 64)
    tl.store(dst + index, tl.load(src + index, index < n).to(tl.bfloat16, fp_downcast_rounding="rtz"), index < n)


@sf.kernel(sf.Triton(chop, 1), vectors("f32", "bf16", "finite"))
def chopped(src, dst, n):
    dst.view(np.uint16)[:] = src.view(np.uint32) >> 16


@triton.jit
def leaky(src, dst, n):
    index = tl.arange(0, 64)
    mask = index >= 0 and not index >= n
    x = tl.load(src + index, mask)
    tl.store(dst + index, tl.where((x > 0) & (x < 5), x + x, -x * 0.5), mask)


@sf.kernel(sf.Triton(leaky, 1), vectors("bf16", "bf16", (-9, 9), atol=1e-30))
def bf16_arithmetic(src, dst, n):
    x = src.astype(np.float32)
    dst[:] = np.where((x > 0) & (x < 5), x + x, -x * 0.5)


@triton.jit
def statistics(src, dst, n):
    index = tl.arange(0, 64)
    x = tl.load(src + index, index < n, 0)
    tl.store(dst, x.sum(0))
    tl.store(dst + 1, tl.argmax(tl.where(index < n, x, -99), 0))
    tl.store(dst + 2, tl.max(tl.cumsum(x, 0), 0))


def sample(draw):
    n = draw.size(1, 64)
    return draw.input("bf16", n, values=lambda rng: rng.integers(-3, 4, n)), draw.output("f32", 3, atol=1e-9), n


@sf.kernel(sf.Triton(statistics, 1), sample)
def bf16_reductions(src, dst, n):
    x = src.astype(np.float32)
    dst[:] = x.sum(), x.argmax(), x.cumsum().max()


def make_activation(shift):
    shift = tl.constexpr(shift)

    @triton.jit
    def activation(src, dst, n, scale):
        for start in range(0, n, 16):
            index = start.to(tl.int64) + tl.arange(0, 16)
            x = tl.load(src + min(index, n - 1)) * scale.to(tl.float32)
            tl.store(dst + index, libdevice.tanh(x) + power(x, 2.0) + tl.sigmoid(x) + shift, index < n)

    return activation


@sf.kernel(sf.Triton(make_activation(3), 1), lambda draw: (*vectors("f32", "f32", (-4, 4), rtol=1e-5)(draw), 0.5))
def closure_with_libdevice(src, dst, n, scale):
    x = src * scale
    dst[:] = np.tanh(x) + x**2 + 1 / (1 + np.exp(-x)) + 3


def only_small_splits(configs, arguments, **_):
    return [config for config in configs if config.kwargs["SPLIT"] != 3]


@triton.autotune(
    [
        triton.Config({"BLOCK": block, "SPLIT": split, "TOTAL": tl.float32}, pre_hook=lambda named: named["c"].zero_())
        for block, split in ((16, 1), (16, 2), (16, 3), (32, 1))
    ],
    key=["k"],
    prune_configs_by={"early_config_prune": only_small_splits},
)
@triton.heuristics({"EVEN": lambda named: named["a"].shape[1] % named["BLOCK"] == 0})
@triton.jit
def matmul(a, b, c, k, BLOCK: tl.constexpr, SPLIT: tl.constexpr, TOTAL: tl.constexpr, EVEN: tl.constexpr):
    tl.static_assert(BLOCK < 32)
    side, total = tl.arange(0, 16), tl.zeros((16, 16), TOTAL)
    # Three programs would miss blocks, but the kernel's pruning rules that out.
    for start in tl.range(tl.program_id(0) * BLOCK, k, min(SPLIT, 2) * BLOCK, num_stages=2):
        inner = start + tl.arange(0, BLOCK)
        if EVEN:
            left = tl.load(a + side[:, None] * k + inner[None, :])
        else:
            left = tl.load(a + side[:, None] * k + inner[None, :], inner[None, :] < k, 0.0)
        total = tl.dot(left, tl.load(b + inner[:, None] * 16 + side[None, :], inner[:, None] < k, 0.0), total)
    tl.atomic_add(c + side[:, None] * 16 + side[None, :], total.to(tl.bfloat16))


def matrices(draw):
    k = draw.size(2, 48)
    a, b = (
        draw.input("bf16", shape, values=lambda rng, s=shape: rng.integers(-2, 3, s)) for shape in ((16, k), (k, 16))
    )
    return a, b, draw.output("bf16", (16, 16), atol=1e-9), k


@sf.kernel(sf.Triton(matmul, lambda SPLIT: (SPLIT,)), matrices)
def tuned_matmul(a, b, c, k):
    c[:] = a.astype(np.float32) @ b.astype(np.float32)


@triton.jit
def window(src, dst, n):
    block = tl.make_tensor_descriptor(src, [n], [1], [64], "nan").load([0])
    tl.store(dst + tl.arange(0, 64), block)


def aligned_vector(draw):
    n = draw.size(2, 64)
    return draw.input("bf16", n, align=16), draw.output("bf16", 64, ulps=0), n


@sf.kernel(sf.Triton(window, 1), aligned_vector)
def nan_fill(src, dst, n):
    dst[:n], dst[n:] = src, ml_dtypes.bfloat16("nan")
