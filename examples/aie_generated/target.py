"""A design that is generated for each drawn shape, with a numpy function as its kernel.

stridefuzz run examples/aie_generated/target.py
"""

import numpy as np

import stridefuzz as sf


def matrix(draw: sf.Draw):
    rows, columns = draw.size(1, 16), draw.size(1, 64)
    return draw.input("i32", (rows, columns)), draw.output("i32", (columns, rows))


def design(src, dst):
    """The shim tile reads the matrix by columns, and a core sums each up."""
    rows, columns = src.shape
    column, size = f"memref<{rows}xi32>", f"memref<{src.size}xi32>"
    return f"""
    aie.device(npu1) {{
      %shim = aie.tile(0, 0)
      %core = aie.tile(0, 2)
      aie.objectfifo @in(%shim, {{%core}}, 2 : i32) : !aie.objectfifo<{column}>
      aie.objectfifo @out(%core, {{%shim}}, 2 : i32) : !aie.objectfifo<{column}>
      func.func private @running_sum({column}, {column})
      aie.core(%core) {{
        affine.for %i = 0 to {columns} {{
          %x = aie.objectfifo.acquire @in(Consume, 1) : {column}
          %y = aie.objectfifo.acquire @out(Produce, 1) : {column}
          func.call @running_sum(%x, %y) : ({column}, {column}) -> ()
          aie.objectfifo.release @in(Consume, 1)
          aie.objectfifo.release @out(Produce, 1)
        }}
        aie.end
      }}
      aie.runtime_sequence(%src : {size}, %dst : {size}) {{
        aiex.npu.dma_memcpy_nd(%src[0, 0, 0, 0][1, 1, {columns}, {rows}][0, 0, 1, {columns}])
          {{id = 0 : i64, metadata = @in}} : {size}
        aiex.npu.dma_memcpy_nd(%dst[0, 0, 0, 0][1, 1, 1, {src.size}][0, 0, 0, 1])
          {{id = 1 : i64, metadata = @out}} : {size}
        aiex.npu.dma_wait {{symbol = @out}}
      }}
    }}"""


def running_sum(x, y):
    np.cumsum(x, out=y)


@sf.kernel(sf.AIE(design, kernels={"running_sum": running_sum}), matrix)
def column_sums(src, dst):
    dst[:] = src.cumsum(axis=0, dtype=np.int32).T
