# mypy: ignore-errors
"""The kernels of the `triton` backend. Each case specialises one of them, and a reproducer quotes it."""

import triton
import triton.language as tl


@triton.jit
def offsets_of(index, sizes, strides):
    """The first mode runs fastest."""
    offsets = index * 0
    for mode in tl.static_range(len(sizes)):
        offsets += index % sizes[mode] * strides[mode]
        index //= sizes[mode]
    return offsets


@triton.jit
def swizzled(offsets, MASK: tl.constexpr, SHIFT: tl.constexpr):
    return offsets ^ ((offsets >> SHIFT) & MASK)


@triton.jit
def copy_flat(
    src,
    dst,
    predicate,
    period,
    count,
    src_sizes,
    src_strides,
    dst_sizes,
    dst_strides,
    SRC_SWIZZLE: tl.constexpr,
    DST_SWIZZLE: tl.constexpr,
    BLOCK: tl.constexpr,
):
    for start in range(tl.program_id(0) * BLOCK, count, tl.num_programs(0) * BLOCK):
        index = start + tl.arange(0, BLOCK)
        mask = index < count
        if predicate is not None:
            mask &= tl.load(predicate + index % period) != 0
        sources = swizzled(offsets_of(index, src_sizes, src_strides), SRC_SWIZZLE[0], SRC_SWIZZLE[1])
        targets = swizzled(offsets_of(index, dst_sizes, dst_strides), DST_SWIZZLE[0], DST_SWIZZLE[1])
        tl.store(dst + targets, tl.load(src + sources, mask), mask)


@triton.jit
def copy_tiled(
    src, dst, sizes, src_strides, dst_strides, ROWS: tl.constexpr, COLUMNS: tl.constexpr, TRANSPOSED: tl.constexpr
):
    """Tiles the first two of three modes."""
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    rows = tl.program_id(1) * ROWS + tl.arange(0, ROWS)
    src += tl.program_id(2) * src_strides[2]
    dst += tl.program_id(2) * dst_strides[2]
    mask = (rows[:, None] < sizes[1]) & (columns[None, :] < sizes[0])
    tile = tl.load(src + rows[:, None] * src_strides[1] + columns[None, :] * src_strides[0], mask)
    if TRANSPOSED:
        targets = columns[:, None] * dst_strides[0] + rows[None, :] * dst_strides[1]
        tl.store(dst + targets, tl.trans(tile), tl.trans(mask))
    else:
        tl.store(dst + rows[:, None] * dst_strides[1] + columns[None, :] * dst_strides[0], tile, mask)


@triton.jit
def copy_described(
    src, dst, height, width, src_pitch, dst_pitch, ROWS: tl.constexpr, COLUMNS: tl.constexpr, TRANSPOSED: tl.constexpr
):
    row, column = tl.program_id(1) * ROWS, tl.program_id(0) * COLUMNS
    tile = tl.make_tensor_descriptor(src, [height, width], [src_pitch, 1], [ROWS, COLUMNS]).load([row, column])
    if TRANSPOSED:
        tl.make_tensor_descriptor(dst, [width, height], [dst_pitch, 1], [COLUMNS, ROWS]).store([column, row], tile.T)
    else:
        tl.make_tensor_descriptor(dst, [height, width], [dst_pitch, 1], [ROWS, COLUMNS]).store([row, column], tile)


@triton.jit
def pad_described(
    src, dst, src_shape, dst_shape, top, left, ROWS: tl.constexpr, COLUMNS: tl.constexpr, FILL: tl.constexpr
):
    """The padding is what a descriptor gives for elements out of bounds."""
    row, column = tl.program_id(1) * ROWS, tl.program_id(0) * COLUMNS
    source = tl.make_tensor_descriptor(src, [src_shape[0], src_shape[1]], [src_shape[1], 1], [ROWS, COLUMNS], FILL)
    rows, columns = row + tl.arange(0, ROWS)[:, None], column + tl.arange(0, COLUMNS)[None, :]
    mask = (rows < dst_shape[0]) & (columns < dst_shape[1])
    tl.store(dst + rows * dst_shape[1] + columns, source.load([row - top, column - left]), mask)


@triton.jit
def cast(src, dst, count, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = index < count
    tl.store(dst + index, tl.load(src + index, mask).to(dst.dtype.element_ty), mask)
