"""Draws layouts, for every generator that needs them."""

from collections.abc import Sequence

from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.layout import Layout, Nested, Swizzle, View

# Bounds how far gaps may spread a layout beyond its elements.
_MOST_SPREAD = 1 << 15


def draw_sizes(draw: Draw, rank: int, most: int, least: int = 0) -> tuple[int, ...]:
    """Sizes whose product is at most `most`. The first, which runs fastest, gets the widest range."""
    sizes: list[int] = []
    for _ in range(rank):
        sizes.append(draw.size(least, most if rank == 1 or sizes else max(most // 4, least)))
        most = min(max(most // max(sizes[-1], 1), 1), 33)
    return tuple(sizes)


def draw_strides(draw: Draw, sizes: Sequence[int], *, negative: bool, broadcast: bool) -> tuple[int, ...]:
    """Strides in any order of the modes, with gaps. Only `broadcast` lets two elements share an offset."""
    modes = list(range(len(sizes)))
    shuffled = len(sizes) > 1 and draw.feature("permuted modes", 0.3)
    strides, reach = [0] * len(sizes), 1
    while modes:
        mode = modes.pop(draw.integer(0, len(modes) - 1) if shuffled else 0)
        stride, size = reach, max(sizes[mode], 1)
        if draw.feature("gaps", 0.3):
            stride += draw.size(0, min(max(reach, 16), _MOST_SPREAD // size))
        if broadcast and draw.feature("repeated elements", 0.08):
            stride = draw.size(0, reach)
        reach = max(reach, stride * size)
        strides[mode] = -stride if negative and draw.feature("negative strides", 0.1) else stride
    return tuple(strides)


def draw_swizzle(draw: Draw) -> Swizzle:
    bits = draw.integer(1, 3)
    return Swizzle(bits, base=draw.integer(0, 4), shift=bits + draw.integer(0, 2))


def draw_groups(draw: Draw, rank: int) -> tuple[int, ...]:
    """How many neighbouring modes each top-level mode holds."""
    groups = [1]
    for _ in range(rank - 1):
        if draw.feature("nested modes", 0.3):
            groups[-1] += 1
        else:
            groups.append(1)
    return tuple(groups)


def nest(flat: Sequence[int], groups: Sequence[int]) -> Nested:
    if len(flat) == 1:
        return flat[0]
    modes: list[Nested] = []
    for group in groups:
        modes.append(flat[0] if group == 1 else tuple(flat[:group]))
        flat = flat[group:]
    return tuple(modes)


def draw_view(draw: Draw, buffer: str, layout: Layout) -> tuple[View, int]:
    """A view of `layout`, and the length of a buffer that holds it; most often one with nothing to spare."""
    low, high = layout.reach()
    lead = draw.size(0, 17) if draw.feature("offsets", 0.2) else 0
    return View(buffer, layout, lead - low), lead + high - low


def draw_predicate(draw: Draw, length: int) -> str:
    """Digits for `length` elements: a bound, as at the edge of a tile, or a short pattern that repeats."""
    if draw.flag():
        period = draw.integer(1, 9)
        return format(draw.integer(0, (1 << period) - 1) ^ (1 << period) - 1, f"0{period}b")
    masked = draw.size(0, length)
    return "1" * (length - masked) + "0" * masked or "1"


def layout_class(*layouts: Layout) -> str:
    """The most unusual thing about some layouts."""
    if any(layout.swizzle for layout in layouts):
        return "swizzled"
    found = "contiguous"
    for layout in (layout for layout in layouts if layout.size):
        reach = 1
        for size, stride in zip(layout.sizes, layout.strides, strict=True):
            if size > 1 and stride <= 0:
                return "negative" if stride else "broadcast"
            if size > 1 and stride != reach:
                found = "strided"
            reach *= size
    return found
