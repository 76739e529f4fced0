"""The copy of `runner_copies.py` in Triton, and a torch function round it."""

import triton
import triton.language as tl


@triton.jit
def copy_words(src, dst, n):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(dst + at, tl.load(src + at, at < n), at < n)


def grid(n):
    return (triton.cdiv(n, 1024),)


def copied(src):
    dst = src.new_empty(src.shape)
    copy_words[grid(len(src))](src, dst, len(src))
    return dst
