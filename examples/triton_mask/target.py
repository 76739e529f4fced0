"""stridefuzz run examples/triton_mask/target.py --time 10s"""

import triton
from transposes import transpose_fixed, transpose_wrong

import stridefuzz as sf


def matrices(draw: sf.Draw):
    dtype, rows, columns = draw.choice(["f32", "bf16", "i8"]), draw.size(1, 100), draw.size(1, 100)
    draw.define(BLOCK=draw.choice([16, 32]), num_warps=draw.choice([4, 1]))
    return draw.input(dtype, (rows, columns)), draw.output(dtype, (columns, rows)), rows, columns


def grid(rows, columns, BLOCK):
    return triton.cdiv(rows, BLOCK), triton.cdiv(columns, BLOCK)


def transpose(src, dst, rows, columns):
    dst[:] = src.T


wrong = sf.kernel(sf.Triton(transpose_wrong, grid), matrices)(transpose)
fixed = sf.kernel(sf.Triton(transpose_fixed, grid), matrices)(transpose)
