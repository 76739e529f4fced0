"""What each kernel of the suite must do."""

import numpy as np


def copy(src, dst, *sizes):
    dst[...] = src


def add(a, b, total, n):
    total[:] = a + b


def increment(data, n):
    data += 1


def fill(dst, value, n):
    dst[:] = value


def running_total(counts, offsets, n):
    offsets[0] = 0
    offsets[1:] = np.cumsum(counts)


def gather(table, indices, dst, n):
    dst[:] = table[indices]


def transpose(src, dst, rows, cols):
    dst[:] = src.T


def ring_read(ring, dst, capacity, head, n):
    dst[:] = ring[(head + np.arange(n)) % capacity]


def concatenate(a, b, dst, a_length, b_length):
    dst[:] = np.concatenate([a, b])


def saturate(src, dst, n):
    dst[:] = np.clip(src, -32768, 32767)


def find_zero(src, n):
    return np.argmin(np.append(src, 0) != 0)


def pack_nibbles(src, packed, n):
    packed[:] = np.pad(src, (0, n % 2)).reshape(-1, 2) @ [1, 16]


def pad_rows(src, dst, rows, cols, left, right):
    dst[:] = 0
    dst[:, left : left + cols] = src


def histogram(src, counts, partial, n, bins):
    counts[:] = np.bincount(src, minlength=bins)
