"""Pins: inputs that hold one value throughout, in place of data from the seed.

A bug in one value needs all the elements before that value, until every element has it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.model import Case

_MOST_PINS = 64


def pinned(case: Case, pins: Sequence[Buffer]) -> Case:
    def pin(buffer: Buffer) -> Buffer:
        for each in pins:
            if not buffer.values and replace(each, values=(), length=buffer.length) == buffer:
                return replace(buffer, values=each.values)
        return buffer

    return replace(case, buffers=tuple(map(pin, case.buffers))) if pins else case


def pins_to_try(case: Case, element: int | None) -> Iterator[Buffer]:
    """The inputs' own values: first the one at the element where the output went wrong, then the special ones."""
    for slot, buffer in enumerate(case.buffers):
        if buffer.role in ("input", "inout") and not buffer.values:
            patterns = case.input_elements(slot)
            special = np.intersect1d(patterns, data.special_values(DTYPES[buffer.dtype]))
            suspect = patterns[element : element + 1] if element is not None else patterns[:0]
            suspects = np.concatenate([suspect, special, patterns[::-1][:_MOST_PINS]]).tolist()
            for pattern in list(dict.fromkeys(suspects))[:_MOST_PINS]:
                yield replace(buffer, values=(pattern,))
