"""Sparse buffers: whole pages are cut out of the wide gaps between rows, and only the rest is stored.

What is stored is a dense buffer like any other, with smaller strides, so that meanings and the judge need not know.
A kernel sees the same pages with the holes between them, where there is no memory.
"""

from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.layout import Layout

PAGE = 4096
MAX_SPAN = 1 << 40
#: Each takes two of the 65,530 mappings that Linux allows a process.
MAX_HOLES = 8192
# A smaller one costs more to map than to store.
_LEAST_HOLE = 4 * PAGE
_RED_ZONE = 256

#: (at, length) of each, in bytes and in order. Both are whole pages, and `at` counts stored bytes from the start of
#: the buffer's first page. No element comes to lie across it, wherever in its `leeway` the buffer starts.
Holes = tuple[tuple[int, int], ...]


def leeway(align: int) -> int:
    """A sparse buffer's placement counts modulo this. Each of its gaps must store as much, so it is small."""
    return max(align, 256)


def cut_holes(layout: Layout, bits: int, align: int, lowest: int, allowance: int) -> Holes:
    """For a layout whose lowest element has the offset `lowest`, and which may be overrun by `allowance` bytes.

    There are none if its rows interleave, or are too many.
    """
    page, before = PAGE * 8 // bits, -(-(_RED_ZONE + allowance) * 8 // bits)
    after = before + leeway(align) * 8 // bits
    # In elements: where the rows before each hole end, and its length.
    holes: list[tuple[int, int]] = []
    reach = stored = 1
    for stride, size in sorted(zip(map(abs, layout.strides), layout.sizes, strict=True)):
        if size < 2 or not stride:
            continue
        spare = (stride - reach - after - page - before) // page * page
        own = [(stored, spare)] if spare * bits >= 8 * _LEAST_HOLE else []
        if (holes and stride < reach) or size * len(holes + own) > MAX_HOLES + len(own):
            return ()
        step = stride - (reach - stored) - spare * len(own)
        if each := holes + own:
            holes = [(end + row * step, length) for row in range(size) for end, length in each][: -len(own) or None]
        reach, stored = reach + stride * (size - 1), stored + step * (size - 1)
    return tuple([((lowest + end + after + page - 1) // page * PAGE, length * bits // 8) for end, length in holes])


def spread(holes: Holes, stored: int, start: int = 0) -> int:
    """A stored byte's offset as a kernel sees it. For one in a gap, it depends on the buffer's `start` in its page."""
    return stored + sum([length for at, length in holes if at <= start + stored])


def packed(holes: Holes, offset: int, start: int = 0) -> int | None:
    """The inverse of `spread`. None for a byte in a hole."""
    for at, length in holes:
        if start + offset < at:
            break
        if start + (offset := offset - length) < at:
            return None
    return offset


def pieces(holes: Holes, size: int) -> list[tuple[int, int, int]]:
    """The stretches between the holes, in `size` stored bytes: (where it is stored, where it lies, its length)."""
    found, start, shift = [], 0, 0
    for at, length in (*holes, (size, 0)):
        found.append((start, start + shift, at - start))
        start, shift = at, shift + length
    return found


def validate_holes(name: str, holes: Holes, size: int) -> None:
    if len(holes) > MAX_HOLES or any(at % PAGE or length % PAGE or length <= 0 for at, length in holes):
        raise BadInput(f"{name} may have up to {MAX_HOLES:,} holes, each of whole pages")
    if any(length <= 0 for _, _, length in pieces(holes, size)):
        raise BadInput(f"the holes of {name} must be in order, and inside it")
    if (span := spread(holes, size)) > MAX_SPAN:
        raise BadInput(f"{name} spans {span:,} bytes; the limit is 2**40")
