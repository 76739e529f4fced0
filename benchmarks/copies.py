"""The `c` backend beside a hand-written Hypothesis test of strided copies.

The test draws the same element sizes, ranks, sizes, orders, gaps, signs and alignments. It is spared swizzles,
predicates, 4-bit types and all compiling; the campaign pays for starting up and for building every kernel.
"""

import ctypes
from pathlib import Path

import numpy as np
from baseline import RED_ZONE, campaign_rate, count_examples, load, rate
from hypothesis import strategies as st

copy_nd = load(Path(__file__).with_name("copy_nd.c")).copy_nd
copy_nd.argtypes = (*[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 2, *[ctypes.c_void_p] * 3)


@st.composite
def copies(draw):
    sizes, most = [], 4096
    for _ in range(draw(st.integers(1, 4))):
        sizes.append(draw(st.integers(0, most)))
        most = min(max(most // max(sizes[-1], 1), 1), 33)
    sides = []
    for _ in ("src", "dst"):
        strides, reach = [0] * len(sizes), 1
        for mode in draw(st.permutations(range(len(sizes)))):
            stride = reach + draw(st.integers(0, 3))
            reach = stride * max(sizes[mode], 1)
            strides[mode] = -stride if draw(st.booleans()) else stride
        sides.append((strides, reach, draw(st.integers(0, RED_ZONE - 1))))
    return sizes, sides


def check(copy, width, seed):
    (sizes, sides), generator, memories, views = copy, np.random.default_rng(seed), [], []
    for strides, reach, offset in sides:
        memory = generator.integers(0, 256, (reach + 3 * RED_ZONE) * width, np.uint8)
        backwards = sum(max(size - 1, 0) * -stride for size, stride in zip(sizes, strides, strict=True) if stride < 0)
        memories.append(memory)
        views.append(((RED_ZONE + offset + backwards) * width, np.array(strides) * width))
    (src, dst), (source, target) = memories, views
    src_before, expected, shape = src.copy(), dst.copy(), np.array(sizes)
    np.ndarray(sizes, f"u{width}", expected, *target)[...] = np.ndarray(sizes, f"u{width}", src, *source)
    addresses = dst.ctypes.data + target[0], src.ctypes.data + source[0]
    copy_nd(*addresses, width, len(sizes), shape.ctypes.data, target[1].ctypes.data, source[1].ctypes.data)
    assert np.array_equal(dst, expected) and np.array_equal(src, src_before)


if __name__ == "__main__":
    strategies = {"copy": copies(), "width": st.sampled_from([1, 2, 4, 8]), "seed": st.integers(0, 2**32 - 1)}
    theirs = rate(lambda: count_examples(strategies, check, 2000))
    ours = campaign_rate("c", "--cases", "100000", "--seed", "1")
    print(f"Hypothesis, strided copies  {theirs:8,.0f} cases per CPU-second")
    print(f"stridefuzz run c            {ours:8,.0f}  {ours / theirs:.1f} times Hypothesis (goal 5)")
