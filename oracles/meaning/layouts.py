"""What layouts and predicates mean."""

import numpy as np

from stridefuzz.oracles.case.layout import Layout, View


def offsets(view: View) -> np.ndarray:
    """The offset of each element in its buffer, with one axis for each mode of the flattened layout."""
    layout, sizes = view.layout, view.layout.sizes
    if 0 in sizes:
        return np.zeros(0, np.intp)
    # A swizzle applies before the view's offset.
    grid = np.array(0 if layout.swizzle else view.offset, np.intp)
    for size, stride in zip(sizes, layout.strides, strict=True):
        grid = grid[..., None] + np.arange(size) * stride
    if swizzle := layout.swizzle:
        grid ^= (grid >> swizzle.shift) & (((1 << swizzle.bits) - 1) << swizzle.base)
        grid += view.offset
    return np.atleast_1d(grid)


def overlaps(layout: Layout) -> bool:
    """Whether two coordinates share an offset."""
    reach = 0
    for stride, size in sorted(zip(map(abs, layout.strides), layout.sizes, strict=True)):
        if size > 1 and stride <= reach:
            # Only where a mode fails to step over all the smaller ones is it worth counting.
            return np.unique(offsets(View("", layout))).size < layout.size
        reach += stride * (size - 1)
    return False


def enabled(predicate: str, size: int) -> np.ndarray:
    """Which of `size` elements a predicate lets through."""
    digits = (predicate or "1") * (size // max(len(predicate), 1) + 1)
    return np.frombuffer(digits.encode(), np.uint8, size) == ord("1")
