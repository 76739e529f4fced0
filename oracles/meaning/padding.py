"""Constant padding, for the oracles of the dma and reshard families."""

from collections.abc import Sequence

import numpy as np


def padded(array: np.ndarray, widths: Sequence[tuple[int, int]], value: int | np.ndarray = 0) -> np.ndarray:
    """What `numpy.pad` gives, in a tenth of the time that it takes for a small array."""
    axes = list(zip(array.shape, widths, strict=True))
    result = np.full([before + size + after for size, (before, after) in axes], value, array.dtype)
    result[tuple([slice(before, before + size) for size, (before, _) in axes])] = array
    return result
