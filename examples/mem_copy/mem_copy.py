"""Two bugs of an AI Engine copy kernel, the first of which hides the second, and then the fix.

stridefuzz run examples/mem_copy/mem_copy.py
"""

import stridefuzz as sf


def line(draw):
    n = draw.size(32, 8192, multiple_of=32)
    return draw.input("bf16", n, align=64), draw.output("bf16", n, align=64), n


# The build forgets BIT_WIDTH, so the kernel copies 32-bit elements: twice the bytes.
@sf.kernel(sf.C("pass_through.cc", "pass_through_line"), line)
def width_bug(src, dst, n):
    dst[:] = src


# With the flag, a short line makes fewer trips than the loop promises, which hangs a device.
@sf.kernel(sf.C("pass_through.cc", "pass_through_line", flags=["-DBIT_WIDTH=16"]), line)
def promise_bug(src, dst, n):
    dst[:] = src


@sf.kernel(sf.C("pass_through.cc", "pass_through_line_fixed", flags=["-DBIT_WIDTH=16"]), line)
def fixed(src, dst, n):
    dst[:] = src


def line_of_any_width(draw):
    dtype, bits = draw.choice([("u8", 8), ("bf16", 16), ("i32", 32)])
    draw.define(BIT_WIDTH=bits)
    lanes = 512 // bits
    n = draw.size(lanes, 8192, multiple_of=lanes)
    return draw.input(dtype, n, align=64), draw.output(dtype, n, align=64), n


# The flag follows the dtype, so the two cannot disagree.
@sf.kernel(sf.C("pass_through.cc", "pass_through_line_fixed"), line_of_any_width)
def every_width(src, dst, n):
    dst[:] = src
