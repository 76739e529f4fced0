"""Five right kernels that between them use the whole interface. Run: stridefuzz run examples/interface/kernels.py"""

import numpy as np

import stridefuzz as sf


def overlapping(draw: sf.Draw):
    n, to, start = draw.size(0, 300), draw.size(0, 40), draw.size(0, 40)
    both = draw.inout("u8", n + max(to, start))
    return both[to : to + n], both[start : start + n], n


@sf.kernel(sf.C("kernels.c", "move"), overlapping)
def move(dst, src, n):
    dst[:] = src


def distinct_indices(draw: sf.Draw):
    n = draw.size(0, 200)
    room = draw.size(n, 400)
    index = draw.input("i32", n, values=lambda rng: rng.permutation(room)[:n])
    return draw.input("f32", n), index, draw.output("f32", room), n


@sf.kernel(sf.C("kernels.c", "scatter"), distinct_indices)
def scatter(src, index, dst, n):
    dst[index] = src


def small_values(draw: sf.Draw):
    n = draw.size(0, 500)
    return draw.input("i16", n, values=(-3, 3)), draw.output("i16", n), n


@sf.kernel(sf.C("kernels.c", "compact"), small_values)
def compact(src, dst, n):
    kept = src[src > 0]
    dst[: kept.size] = kept
    sf.unspecified(dst[kept.size : kept.size + 1])
    return kept.size


def terms(draw: sf.Draw):
    n = draw.size(0, 1000)
    draw.returns("f32", rtol=1e-5, atol=1e-30)
    return draw.input("f32", n, values=(0, 1)), n, draw.scalar("f32", -4, 4), draw.scratch("f32", 8)


@sf.kernel(sf.C("kernels.c", "scaled_sum"), terms)
def scaled_sum(src, n, scale, lanes):
    return src.sum(dtype=np.float64) * scale


def padded(draw: sf.Draw):
    n = draw.size(0, 500)
    return draw.input("u8", n, overread=-n % 16), draw.output("u8", n, overwrite=-n % 16), n


@sf.kernel(sf.C("kernels.c", "copy_vectors"), padded)
def copy_vectors(src, dst, n):
    dst[:] = src
