"""Two kernels behind a runner program. Build it first: `cc -O2 -o runner runner.c kernel.c`."""

import stridefuzz as sf


def rows(draw: sf.Draw):
    bits = draw.choice([8, 16, 32])
    draw.define(BIT_WIDTH=bits)
    height, width = draw.size(0, 16), draw.size(0, 100)
    pitch = draw.size(width, 128)
    src = draw.input(f"u{bits}", (height, width))
    dst = draw.output(f"u{bits}", (height, width), strides=(pitch, 1))
    return src, dst, height, width, pitch


def reference(src, dst, height, width, pitch):
    dst[:] = src
    return src.nbytes


copy_rows = sf.kernel(sf.Command(["./runner"]), rows)(reference)
# This one has a planted bug.
copy_rows_in_bursts = sf.kernel(sf.Command(["./runner", "bursts"]), rows)(reference)
