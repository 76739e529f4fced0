"""The target that `calls.py` times: the same copy as the hand-written tests of `baseline.py`."""

import stridefuzz as sf


def line(draw):
    n = draw.size(0, 4096)
    return draw.input("bf16", n), draw.output("bf16", n), n


@sf.kernel(sf.C("copy_1d.c", "copy_1d"), line)
def copy_1d(src, dst, n):
    dst[:] = src
