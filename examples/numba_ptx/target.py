"""pip install 'numba-cuda[cu13]' 'numpy<2.5' && stridefuzz run examples/numba_ptx/target.py

numba-cuda 0.30 uses `numpy.row_stack`, which numpy 2.5 lacks.
"""

import os
from pathlib import Path

from numba import cuda, float32
from transposes import TILE, transpose_fixed, transpose_wrong

import stridefuzz as sf

BUILD = Path(__file__).parent / "build"


def compiled(kernel):
    """Numba needs no GPU for this. With `lineinfo`, a finding names a line of the Python source."""
    ptx, _ = cuda.compile_ptx(kernel, (float32[:, :], float32[:, :]), cc=(8, 0), lineinfo=True)
    # Each worker loads this file, and none may read what another has half written.
    BUILD.mkdir(exist_ok=True)
    draft = BUILD / f"{os.getpid()}.tmp"
    draft.write_text(ptx)
    path = draft.replace(BUILD / f"{kernel.__name__}.ptx")
    return sf.CUDA(path, kernel.__name__, grid=grid, block=(TILE, TILE), arguments=arguments)


def grid(src, dst):
    rows, columns = src.shape
    return (columns + TILE - 1) // TILE, (rows + TILE - 1) // TILE


def arguments(src, dst):
    return [*array_fields(src), *array_fields(dst)]


def array_fields(array):
    """The parameters that Numba makes of one array. The first two point to its owners, which a kernel ignores."""
    byte_strides = [stride * array.element_size() for stride in array.stride()]
    return [0, 0, array.numel(), array.element_size(), array.data_ptr(), *array.shape, *byte_strides]


def matrices(draw: sf.Draw):
    rows, columns = draw.size(1, 100), draw.size(1, 100)
    pitch = columns + draw.size(0, 8)
    return draw.input("f32", (rows, columns), strides=(pitch, 1)), draw.output("f32", (columns, rows))


def transpose(src, dst):
    dst[:] = src.T


wrong = sf.kernel(compiled(transpose_wrong), matrices)(transpose)
fixed = sf.kernel(compiled(transpose_fixed), matrices)(transpose)
