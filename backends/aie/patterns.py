"""Address patterns as the hardware walks them: in 32-bit words, the last dimension fastest."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod

import numpy as np

from stridefuzz.backends.aie.hardware import WORD
from stridefuzz.oracles.case.dma import Dims, Padding, last_element, pattern_length

PADDED = -1


def is_contiguous(dims: Dims) -> bool:
    run = 1
    for size, stride in reversed(dims):
        if size > 1 and stride != run:
            return False
        run *= size
    return True


@dataclass
class WordWalk:
    """The words that one descriptor visits, counted from its first."""

    words: int
    sizes: tuple[int, ...]
    #: In bytes, as numpy wants them.
    strides: tuple[int, ...]
    #: The sizes with their padding, and where the data lies within those. Empty without padding.
    frame: tuple[int, ...]
    window: tuple[slice, ...]
    #: The length is just that of the pattern, so that the walk is a strided view of memory.
    is_whole: bool
    #: The length outlasts the pattern, and what the hardware then does is not settled.
    carries: bool

    @cached_property
    def offsets(self) -> np.ndarray:
        """The offset of each word, or `PADDED`."""
        position = np.arange(self.words)
        offsets, is_data = np.zeros_like(position), np.ones(self.words, bool)
        window = self.window or [slice(0, size) for size in self.sizes]
        for extent, data, stride in reversed(list(zip(self.frame or self.sizes, window, self.strides, strict=True))):
            position, counter = np.divmod(position, extent)
            is_data &= (counter >= data.start) & (counter < data.stop)
            offsets += (counter - data.start) * (stride // WORD)
        return np.where(is_data, offsets, PADDED)

    @cached_property
    def reach(self) -> int:
        """In bytes, up to the end of the furthest word."""
        if self.is_whole:
            return last_element(tuple(zip(self.sizes, self.strides, strict=True))) + WORD
        return (int(self.offsets.max(initial=PADDED)) + 1) * WORD

    @cached_property
    def may_overlap(self) -> bool:
        reach = WORD
        for stride, size in sorted(zip(self.strides, self.sizes, strict=True)):
            if size > 1 and stride < reach:
                return True
            reach += (size - 1) * stride
        return False

    def view(self, memory: bytearray, start: int) -> np.ndarray:
        return np.ndarray(self.sizes, np.uint32, memory, start, self.strides)


@lru_cache(maxsize=256)
def walk(dims: Dims, padding: Padding, length: int, width: int, most_dims: int) -> WordWalk | None:
    """The walk of a legal pattern of `width`-byte elements, or None if it is one run of memory."""
    words = length * width // WORD
    is_padded = any(map(any, padding))
    if not dims or not words or (not is_padded and is_contiguous(dims) and length <= pattern_length(dims)):
        return None
    *outer, (size, stride) = dims
    sizes = [size for size, _ in outer] + [size * width // WORD]
    strides = [stride * width for _, stride in outer] + [stride * WORD]
    pads = [(0, 0)] * (len(dims) - len(padding)) + list(padding)
    pads[-1] = (pads[-1][0] * width // WORD, pads[-1][1] * width // WORD)
    frame = [before + size + after for size, (before, after) in zip(sizes, pads, strict=True)]
    rounds = -(-words // prod(frame))
    carries = rounds > 1 and (len(dims) < most_dims or any(pads[0]))
    if carries:
        # The next dimension of the hardware defaults to a step of one word, and never wraps.
        sizes, strides, frame, pads = [rounds, *sizes], [WORD, *strides], [rounds, *frame], [(0, 0), *pads]
    elif rounds > 1:
        sizes[0] = frame[0] = -(-words // prod(frame[1:]))
    window = [slice(before, before + size) for size, (before, _) in zip(sizes, pads, strict=True)]
    framing = (tuple(frame), tuple(window)) if is_padded else ((), ())
    return WordWalk(words, tuple(sizes), tuple(strides), *framing, is_whole=words == prod(frame), carries=carries)
