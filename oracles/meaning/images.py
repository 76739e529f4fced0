"""Builds the images of inputs, outputs and scratch, for the meanings of all families."""

import numpy as np

from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation, Image, Tolerance
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.meaning.numbers import far_from

# Keeps the poison inside a buffer apart from that of the red zones, which use the buffer's own position.
_INSIDE = 101


class Images:
    """The expectation of a case, under construction. Each buffer must stay as it starts until `write`."""

    def __init__(self, case: Case, prefill: int) -> None:
        self._seed, self._prefill, self._period = case.seed, prefill, case.period
        self.expectation = Expectation({}, {})
        for slot, buffer in enumerate(case.buffers):
            dtype = DTYPES[buffer.dtype]
            is_input = buffer.role in ("input", "inout")
            if is_input:
                content = dtype.pack(case.input_elements(slot))
            else:
                poison = data.poison(case.seed, _INSIDE + slot, buffer.nbytes, prefill)
                content = (data.repeating(poison, case.period) if case.period else poison).tobytes()
            unjudged = np.ones(len(content) * 8 // dtype.bits, bool) if buffer.role == "scratch" else None
            self.expectation.initial[buffer.name] = content
            self.expectation.images[buffer.name] = Image(
                dtype, content, unjudged=unjudged, is_input=is_input, holes=buffer.holes
            )

    def read(self, name: str) -> np.ndarray:
        """The bit patterns that a buffer starts with. A 4-bit buffer of odd length has one more."""
        return self.expectation.images[name].dtype.unpack(self.expectation.initial[name])

    def write(
        self, name: str, outputs: np.ndarray | slice, patterns: np.ndarray, tolerance: Tolerance | None = None
    ) -> None:
        """Says, once for a buffer, that the elements at `outputs` must end as `patterns`.

        Unless the buffer is also an input, they start as something that fails the comparison.
        """
        image = self.expectation.images[name]
        dtype = image.dtype
        elements = self.read(name).copy()
        elements[outputs] = patterns
        image.expected, image.outputs, image.tolerance = dtype.pack(elements), outputs, tolerance
        if image.is_input:
            return
        # This frees the poison before its replacement is made.
        self.expectation.initial[name] = b""
        if tolerance is None:
            flips = data.flips(self._seed, 0, patterns.nbytes, self._prefill).view(dtype.pattern)
            if self._period:
                flips = data.repeating(flips, 1)
            elements[outputs] ^= flips.reshape(patterns.shape)
            del flips
        else:
            # A pattern with some bits flipped could still be close enough, or be another NaN.
            elements[outputs] = far_from(dtype, patterns, self._prefill)
        self.expectation.initial[name] = dtype.pack(elements)
