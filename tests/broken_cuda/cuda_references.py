"""What each kernel of the suite must do."""

import numpy as np
from cuda_draws import THREADS


def copy(src, dst, n):
    dst[:] = src


def copy_rows(src, dst, rows, cols, src_pitch, dst_pitch):
    dst[:] = src


def fill(dst, value, n):
    dst[:] = value


def reverse(src, dst, n):
    dst[:] = src[::-1]


def reverse_in_place(data, n):
    data[:] = data[::-1].copy()


def three_point_sum(src, dst, n):
    padded = np.pad(src, 1)
    dst[:] = padded[:-2] + padded[1:-1] + padded[2:]


def look_up(table, codes, dst, n):
    dst[:] = table[codes % 32]


def keep_least(src, dst, rows, cols, k):
    dst[:] = np.sort(src)[:, :k]


def sum_rows(src, sums, rows, cols):
    sums[:] = src.sum(axis=1, dtype=np.uint32)


def histogram(src, counts, n, bins):
    counts[:] = np.bincount(src, minlength=bins)


def sum_blocks(src, sums, n):
    sums[:] = np.pad(src, (0, -n % THREADS)).reshape(-1, THREADS).sum(axis=1, dtype=np.uint32)


def gather(table, indices, dst, entries, n):
    dst[:] = np.where(indices < 0, np.float32(0), table[indices])


def bucketize(bounds, src, buckets, count, n):
    buckets[:] = np.searchsorted(bounds, src)


def scan(src, dst, n):
    dst[:] = np.cumsum(src, dtype=np.uint32)


def pack_signs(src, words, n):
    words[:] = np.packbits(np.pad(src < 0, (0, -n % 32)), bitorder="little").view(np.uint32)


def add_all(src, total, n):
    total += src.sum(dtype=np.uint32)


def add_all_in_turn(src, total, lock, n):
    add_all(src, total, n)


def add_all_by_blocks(src, total, tickets, sums, n):
    add_all(src, total, n)


def keep_largest(src, largest, lock, n):
    largest[:] = src.max(initial=largest[0])


def multiply(a, b, c, k):
    c[:] = a.astype(np.float32) @ b.astype(np.float32)


def saturate_to_e4m3(src, dst, n):
    dst[:] = np.clip(src.astype(np.float32), -448, 448)
