"""A whole design whose kernel is built for the wrong element width, and the same design built rightly.

stridefuzz run examples/aie_mem_copy/target.py
"""

import stridefuzz as sf


def buffers(draw: sf.Draw):
    return draw.input("bf16", 1024), draw.output("bf16", 1024)


def design(*flags):
    return sf.AIE("mem_copy.mlir", kernels={"pass_through_line": sf.C("pass_through.c", "pass_through_line", flags)})


@sf.kernel(design(), buffers)
def mem_copy(src, dst):
    dst[:] = src


@sf.kernel(design("-DBIT_WIDTH=16"), buffers)
def mem_copy_fixed(src, dst):
    dst[:] = src
