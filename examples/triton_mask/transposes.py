"""A transpose with a wrong mask, and its fix."""

import triton
import triton.language as tl


@triton.jit
def transpose_wrong(src, dst, rows, columns, BLOCK: tl.constexpr):
    row = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    column = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    mask = (row[:, None] < rows) & (column[None, :] < columns)
    tile = tl.load(src + row[:, None] * columns + column[None, :], mask)
    # This mask forgets the columns. All of dst comes out right, and an allocator's slack hides the rest.
    tl.store(dst + column[:, None] * rows + row[None, :], tl.trans(tile), row[None, :] < rows)


@triton.jit
def transpose_fixed(src, dst, rows, columns, BLOCK: tl.constexpr):
    row = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    column = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    mask = (row[:, None] < rows) & (column[None, :] < columns)
    tile = tl.load(src + row[:, None] * columns + column[None, :], mask)
    tl.store(dst + column[:, None] * rows + row[None, :], tl.trans(tile), tl.trans(mask))
