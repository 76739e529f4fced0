"""stridefuzz run examples/cuda_transpose/target.py --time 10s"""

import stridefuzz as sf


def matrices(draw: sf.Draw):
    rows, columns = draw.size(1, 50), draw.size(1, 50)
    return draw.input("f32", (rows, columns)), draw.output("f32", (columns, rows)), rows, columns


def grid(rows, columns):
    return (columns + 15) // 16, (rows + 15) // 16


def transpose(src, dst, rows, columns):
    dst[:] = src.T


wrong = sf.kernel(sf.CUDA("transpose.cu", "transpose_wrong", grid, block=(16, 16)), matrices)(transpose)
fixed = sf.kernel(sf.CUDA("transpose.cu", "transpose_fixed", grid, block=(16, 16)), matrices)(transpose)
