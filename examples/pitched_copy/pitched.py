"""A pitched 2-D copy. Run: stridefuzz run examples/pitched_copy/pitched.py --time 10s"""

import stridefuzz as sf


def images(draw: sf.Draw):
    rows, columns = draw.size(0, 32), draw.size(0, 100)
    dst_pitch, src_pitch = draw.size(columns, columns + 40), draw.size(columns, columns + 40)
    dst = draw.output("f32", (rows, columns), strides=(dst_pitch, 1))
    src = draw.input("f32", (rows, columns), strides=(src_pitch, 1))
    return dst, dst_pitch, src, src_pitch, rows, columns


def copy(dst, dst_pitch, src, src_pitch, rows, columns):
    dst[...] = src


planted_bug = sf.kernel(sf.C("pitched.c", "copy_2d", flags=["-DPLANTED_BUG"]), images)(copy)
fixed = sf.kernel(sf.C("pitched.c", "copy_2d"), images)(copy)
