"""What one call means for many sets of data at once."""

import numpy as np
from msgspec import Struct

from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.call import Call, Contract
from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.exchange import Expectation, Image, Returned, Tolerance
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.meaning.call import (
    Arrays,
    CallMeaning,
    fill_of,
    returned_by,
)
from stridefuzz.oracles.meaning.call_masks import declared_mask, unjudged_mask, unspecified_masks, unspecified_views
from stridefuzz.oracles.meaning.numbers import far_from


class Leniency(Struct):
    """How a buffer's rows may differ from what is expected. Each mask has one row for all, or one for each."""

    dtype: DType
    tolerance: Tolerance | None
    outputs: np.ndarray
    unjudged: np.ndarray | None

    def image(self, expected: np.ndarray, rows: np.ndarray) -> Image:
        """Of some rows, end to end."""

        def flat(mask: np.ndarray) -> np.ndarray:
            return mask[rows].ravel() if mask.ndim > 1 else np.tile(mask, rows.size)

        unjudged = None if self.unjudged is None else flat(self.unjudged)
        return Image(self.dtype, expected[rows].tobytes(), flat(self.outputs), unjudged, self.tolerance)


class ExpectedRows(Struct):
    #: Rows of bytes: what buffers start with, and what those that are no inputs end as.
    initial: dict[str, np.ndarray]
    final: dict[str, np.ndarray]
    #: As in `Rows`.
    flips: dict[str, np.ndarray]
    leniency: dict[str, Leniency]
    #: One for each row.
    returned: list[Returned | None]


class OtherData:
    """Other data for a case whose expectation is known.

    A row that equals what is expected here is right. One that does not may be right too: `CallMeaning` has the last
    word. So where the reference wrote all of its outputs for that case, it runs once and is taken to do so again.
    """

    def __init__(self, meaning: CallMeaning, case: Case[Call], first: Expectation) -> None:
        self._meaning, self._case, self._first = meaning, case, first
        self._outputs = {
            buffer.name: _Output(buffer, contract, first)
            for buffer, contract in zip(case.buffers, case.op.contracts, strict=True)
            if buffer.role != "input"
        }

    def expect(self, inputs: dict[str, np.ndarray], count: int) -> ExpectedRows:
        """`inputs` has `count` rows of bit patterns for each buffer whose data is new."""
        initial = {name: as_bytes(self._first.images[name].dtype, rows) for name, rows in inputs.items()}
        arrays = self._arrays(initial, count, 0)
        with unspecified_views() as marked:
            returned = self._meaning.call_rows(self._case, arrays, count)
        marks = unspecified_masks(self._case, [rows.ravel() for _, rows in arrays.values()], marked) if marked else {}
        again = arrays
        if returned and not all(output.is_whole for output in self._outputs.values()):
            again = self._arrays(initial, count, 1)
            with unspecified_views():
                del returned[len(self._meaning.call_rows(self._case, again, count)) :]
        final, leniency = {}, {}
        for slot, (name, (dtype, rows)) in enumerate(arrays.items()):
            if output := self._outputs.get(name):
                prefill, rows, leniency[name] = output.rows(self._case, rows, again[name][1], marks.get(slot))
                final[name] = as_bytes(dtype, rows)
                if prefill is not None:
                    initial[name] = as_bytes(dtype, prefill)
        flips = {name: output.flips for name, output in self._outputs.items() if output.flips is not None}
        # With no rows at all, the runs would be held against the first.
        initial = initial or {name: as_bytes(*array) for name, array in self._arrays({}, count, 0).items()}
        numbers = [each if each is None else returned_by(self._case.op, each) for each in returned]
        return ExpectedRows(initial, final, flips, leniency, numbers)

    def _arrays(self, initial: dict[str, np.ndarray], count: int, fill: int) -> Arrays:
        arrays = {}
        for name, image in self._first.images.items():
            dtype, output = image.dtype, self._outputs.get(name)
            if name in initial:
                arrays[name] = dtype, as_patterns(dtype, initial[name])
            else:
                row = dtype.unpack(self._first.initial[name]) if image.is_input or not output else output.filled(fill)
                arrays[name] = dtype, np.ndarray((count, row.size), row.dtype, row, 0, (0, row.itemsize))
        return arrays


class _Output:
    """A buffer that is no input, with what all its rows have in common."""

    def __init__(self, buffer: Buffer, contract: Contract, first: Expectation) -> None:
        self._image, self._role = first.images[buffer.name], buffer.role
        self.dtype = self._image.dtype
        self._start, self._end = self.dtype.unpack(first.initial[buffer.name]), self.dtype.unpack(self._image.expected)
        self._declared = declared_mask(buffer, contract, self._end.size)
        self._unjudged = unjudged_mask(buffer, contract, self._end.size, None)
        outputs = self._image.outputs
        self.is_whole = self._role != "output" or self._end[outputs].size == contract.view.layout.size
        #: Where a row starts as what it must end as, XOR these bytes.
        self.flips: np.ndarray | None = None
        if self._role == "output" and self.is_whole and not self._image.tolerance:
            self.flips = np.frombuffer(self.dtype.pack(self._start ^ self._end), np.uint8)

    def filled(self, fill: int) -> np.ndarray:
        return np.where(self._declared, self.dtype.pattern.type(fill_of(self.dtype, fill)), self._start)

    def rows(
        self, case: Case, left: np.ndarray, again: np.ndarray, marked: np.ndarray | None
    ) -> tuple[np.ndarray | None, np.ndarray, Leniency]:
        """What it starts with but for `flips`, if that is new, and must end as; given two runs of the reference."""
        dtype, tolerance, written, prefill = self.dtype, self._image.tolerance, self._declared, None
        if self._role == "inout":
            written = self._image.output_mask(written.size)
        elif self._role == "output":
            if not self.is_whole:
                written = written & (left == again)
                left = np.where(written, left, self._start)
            if tolerance:
                prefill = np.where(written, far_from(dtype, left, 0), self._start)
            elif self.is_whole:
                prefill = left
            else:
                prefill = left ^ written * data.flips(case.seed, 0, self._end.nbytes).view(dtype.pattern)
        unjudged = self._unjudged
        if marked is not None:
            unjudged = marked.reshape(left.shape) | (False if unjudged is None else unjudged)
        return prefill, left, Leniency(dtype, tolerance, written, unjudged)


def as_bytes(dtype: DType, rows: np.ndarray) -> np.ndarray:
    if dtype.bits > 4:
        return rows.view(np.uint8)
    even = np.pad(rows, ((0, 0), (0, rows.shape[1] % 2)))
    return np.frombuffer(dtype.pack(even), np.uint8).reshape(len(rows), even.shape[1] // 2)


def as_patterns(dtype: DType, rows: np.ndarray) -> np.ndarray:
    if dtype.bits > 4:
        return rows.view(dtype.pattern)
    return dtype.unpack(rows.tobytes()).reshape(len(rows), 2 * rows.shape[1])
