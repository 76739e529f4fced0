import triton
import triton.language as tl


@triton.jit
def scatter_rows(src, pitch, width, WIDE: tl.constexpr, table, keep):
    row, columns = tl.program_id(0), tl.arange(0, 8)
    if WIDE:
        row = row.to(tl.int64)
    values = tl.load(src + row * pitch + columns, mask=columns < width)
    is_kept = tl.load(keep + columns, mask=columns < width, other=False)
    tl.store(tl.load(table + row).to(tl.pointer_type(tl.int32)) + columns, values, mask=is_kept)
