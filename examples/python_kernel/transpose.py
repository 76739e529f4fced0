"""A kernel in Python, as a simulator or a binding would be. Run: stridefuzz run examples/python_kernel/transpose.py"""

import stridefuzz as sf


def tiled_transpose(src, dst, *, TILE, WHOLE_TILES_ONLY):
    rows, columns = src.shape
    # The planted bug: a last, partial tile of each row is skipped.
    end = columns - columns % TILE if WHOLE_TILES_ONLY and columns > TILE else columns
    for row in range(0, rows, TILE):
        for column in range(0, end, TILE):
            dst[column : column + TILE, row : row + TILE] = src[row : row + TILE, column : column + TILE].T


def matrices(draw: sf.Draw, planted=False):
    draw.define(TILE=draw.choice([4, 8, 16]), WHOLE_TILES_ONLY=planted)
    dtype, rows, columns = draw.choice(["f32", "bf16", "f8e4m3fn"]), draw.size(1, 40), draw.size(1, 40)
    return draw.input(dtype, (rows, columns)), draw.output(dtype, (columns, rows))


def transpose(src, dst):
    dst[...] = src.T


planted_bug = sf.kernel(sf.Python(tiled_transpose), lambda draw: matrices(draw, planted=True))(transpose)
fixed = sf.kernel(sf.Python(tiled_transpose), matrices)(transpose)
