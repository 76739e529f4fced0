"""Pins: inputs with explicit values, in place of data from the seeds.

A bug in some values needs all the elements before them, until those values can be moved, or every element has one.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.structure import are_in

_MOST_PINS = 64
# Of more elements, explicit values would make a seed too long.
_MOST_WRITTEN_OUT = 1 << 16


def pinned(case: Case, pins: Sequence[Buffer], cut: float = 1.0) -> Case:
    """A buffer that has become shorter loses values from its end, or from the share `cut` of the way through."""
    by_name = {(pin.name, pin.dtype): pin for pin in pins}

    def pin(buffer: Buffer) -> Buffer:
        if not (buffer.is_free and (given := by_name.get((buffer.name, buffer.dtype)))):
            return buffer
        values, length, dtype = given.values, max(buffer.length, 1), DTYPES[buffer.dtype]
        if len(values) > length:
            head = int(cut * length)
            values = values[:head] + values[len(values) - length + head :]
        fits = buffer.domain == given.domain or are_in(buffer.domain, dtype, np.array(values, dtype.pattern)).all()
        return replace(buffer, values=values) if fits else buffer

    return replace(case, buffers=tuple(map(pin, case.buffers))) if pins else case


def pins_to_try(case: Case, slots: Sequence[int], element: int | None) -> Iterator[Buffer]:
    """The inputs' own values: first the one at the element where the output went wrong, then the special ones."""
    for slot in slots:
        patterns = case.input_elements(slot)
        special = np.intersect1d(patterns, data.special_values(DTYPES[case.buffers[slot].dtype]))
        suspect = patterns[element : element + 1] if element is not None else patterns[:0]
        suspects = np.concatenate([suspect, special, patterns[::-1][:_MOST_PINS]]).tolist()
        for pattern in list(dict.fromkeys(suspects))[:_MOST_PINS]:
            yield replace(case.buffers[slot], values=(pattern,))


def written_out(case: Case, slots: Sequence[int]) -> list[Buffer]:
    """Pins with the very values that these inputs have."""
    fitting = (slot for slot in slots if 0 < case.buffers[slot].length <= _MOST_WRITTEN_OUT)
    return [replace(case.buffers[slot], values=tuple(case.input_elements(slot).tolist())) for slot in fitting]


def plainest(pin: Buffer) -> int:
    """Zero if the buffer may hold it, or else the lowest bit pattern among its values."""
    dtype = DTYPES[pin.dtype]
    return 0 if are_in(pin.domain, dtype, np.zeros(1, dtype.pattern)).all() else min(pin.values)
