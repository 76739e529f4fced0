"""stridefuzz run examples/iree_module/target.py --time 10s"""

import numpy as np

import stridefuzz as sf


def matrix(draw: sf.Draw):
    rows = draw.size(1, 300)
    return draw.input("f32", (rows, 16)), draw.output("f32", (8, rows + 1))


@sf.kernel(sf.IREE("module.mlir", "main"), matrix)
def against_numpy(x, result):
    result[:] = np.pad(x[:, ::2], ((1, 0), (0, 0))).T


optimised = sf.kernel(
    sf.IREE("module.mlir", "main", flags=["--iree-opt-level=O3"]), matrix, reference=sf.IREE("module.mlir", "main")
)
