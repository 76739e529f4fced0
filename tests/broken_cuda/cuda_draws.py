"""What each kernel of the suite may be called with. These state the kernels' contracts, and know of no bug."""

import numpy as np

#: As in threads.cuh.
THREADS = 64
MOST = 3 * THREADS


def line(source, destination=None, align=None, multiple_of=1):
    def arguments(draw):
        n = draw.size(0, MOST, multiple_of=multiple_of)
        src = draw.input(source, n, align=align)
        return src, draw.output(destination or source, n, align=align), n

    return arguments


def one_for_each(group, source="u32"):
    def arguments(draw):
        n = draw.size(0, MOST)
        return draw.input(source, n), draw.output("u32", -(-n // group)), n

    return arguments


def filled(draw):
    n = draw.size(0, MOST)
    return draw.output("u32", n), draw.scalar("u32"), n


def in_place(draw):
    n = draw.size(0, MOST)
    return draw.inout("u32", n), n


def coded(draw):
    n = draw.size(0, MOST)
    return draw.input("u32", 32), draw.input("u8", n), draw.output("u32", n), n


def ranked_rows(draw):
    rows, cols = draw.size(1, 20), draw.size(1, 12)
    k = draw.size(1, min(cols, 8))
    return draw.input("i32", (rows, cols)), draw.output("i32", (rows, k)), rows, cols, k


def summed_rows(draw):
    rows, cols = draw.size(1, 40), draw.size(1, 12)
    return draw.input("u32", (rows, cols)), draw.output("u32", rows), rows, cols


def binned(draw):
    n, bins = draw.size(0, MOST), draw.size(1, 16)
    return draw.input("u8", n, values=range(bins)), draw.output("u32", bins), n, bins


def indexed(lowest):
    def arguments(draw):
        entries, n = draw.size(1, 256), draw.size(0, MOST)
        indices = draw.input("i32", n, values=range(lowest, entries))
        return draw.input("f32", entries), indices, draw.output("f32", n), entries, n

    return arguments


def searched(draw):
    count, n = draw.size(0, 16), draw.size(0, THREADS)
    bounds = draw.input("i32", count, values=lambda rng: np.sort(rng.integers(-100, 100, count)))
    return bounds, draw.input("i32", n, values=(-100, 100)), draw.output("i32", n), count, n


def accumulated(draw):
    n = draw.size(0, MOST)
    return draw.input("u32", n), draw.inout("u32", 1), n


def accumulated_in_turn(draw):
    """The third buffer is a lock or a counter, which starts and ends as zero."""
    src, total, n = accumulated(draw)
    return src, total, draw.inout("u32", 1, values=(0, 0)), n


def accumulated_by_blocks(draw):
    src, total, tickets, n = accumulated_in_turn(draw)
    return src, total, tickets, draw.scratch("u32", -(-n // 32)), n


def factors(draw):
    """Small whole numbers, whose products add up exactly in any order."""
    k = draw.size(16, 32, multiple_of=16)
    a = draw.input("f16", (16, k), values=lambda rng: rng.integers(1, 9, (16, k)))
    b = draw.input("f16", (k, 8), values=lambda rng: rng.integers(1, 9, (k, 8)))
    return a, b, draw.output("f32", (16, 8)), k


def pitched(most_rows, most_cols, align=4):
    def arguments(draw):
        rows, cols = draw.size(1, most_rows), draw.size(align // 4, most_cols, multiple_of=align // 4)
        src_pitch, dst_pitch = (draw.size(cols, most_cols + 16, multiple_of=align // 4) for _ in range(2))
        src = draw.input("f32", (rows, cols), (src_pitch, 1), align=align)
        return src, draw.output("f32", (rows, cols), (dst_pitch, 1), align=align), rows, cols, src_pitch, dst_pitch

    return arguments
