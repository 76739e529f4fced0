"""What a planner is asked to do."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stridefuzz.backends.tensix.tensor import ChipTensor
from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.reshard import Crop, Padding, ReshardStep

PADDING = -1
# Bounds the arrays of addresses for a large tensor.
_PIECES_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Job:
    """Element (r, c) of `dst` must become element (rows[r], columns[c]) of `src`, or `fill` where either is -1."""

    src: ChipTensor
    dst: ChipTensor
    rows: np.ndarray
    columns: np.ndarray
    #: The bytes of one element of padding; empty unless the step is a pad.
    fill: bytes = b""

    @classmethod
    def of(cls, step: ReshardStep, src: ChipTensor, dst: ChipTensor, dtype: DType) -> "Job":
        if not isinstance(step, Padding | Crop):
            return cls(src, dst, np.arange(src.rows), np.arange(src.width))
        if isinstance(step, Crop):
            numbers = np.arange(src.rows).reshape(src.shape[:-1])
            rows = numbers[tuple([slice(*axis) for axis in step.ranges[:-1]])].ravel()
            return cls(src, dst, rows, np.arange(*step.ranges[-1]))
        rows, columns = np.full(dst.shape[:-1], PADDING), np.full(dst.width, PADDING)
        *within, along = [
            slice(before, before + size) for size, (before, _) in zip(src.shape, step.widths, strict=True)
        ]
        rows[tuple(within)], columns[along] = np.arange(src.rows).reshape(src.shape[:-1]), np.arange(src.width)
        return cls(src, dst, rows.ravel(), columns, np.array(step.value, dtype.numpy).tobytes())

    def copies(self, most_bytes: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The pieces that lie side by side in both tensors, in batches of (sources, destinations, sizes)."""
        columns = self.columns
        # Padding follows nothing, and what follows it is column 0.
        follows = (columns[1:] - columns[:-1] == 1) * (columns[1:] % self.src.run)
        starts, sizes = self._runs(follows, most_bytes)
        if self.fill:
            wanted = columns[starts] != PADDING
            starts, sizes = starts[wanted], sizes[wanted]
        for rows in _batches((self.rows != PADDING).nonzero()[0], starts.size):
            sources = self.src.addresses(self.rows[rows], columns[starts])
            yield (
                sources.ravel(),
                self.dst.addresses(rows, starts).ravel(),
                sizes[np.newaxis].repeat(rows.size, 0).ravel(),
            )

    def fills(self, most_bytes: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The pieces of `dst` that are padding, in batches of (destinations, sizes)."""
        if not self.fill:
            return
        is_padding = self.columns == PADDING
        starts, sizes = self._runs(is_padding[1:] == is_padding[:-1], most_bytes)
        for rows in _batches(np.arange(self.rows.size), starts.size):
            wanted = (self.rows[rows, np.newaxis] == PADDING) | is_padding[starts]
            yield self.dst.addresses(rows, starts)[wanted], sizes[wanted.nonzero()[1]]

    def _runs(self, follows: np.ndarray, most_bytes: int) -> tuple[np.ndarray, np.ndarray]:
        """The first column and the size of each piece of a row, given which columns can follow the one before."""
        cuts = np.empty(follows.size + 2, bool)
        np.logical_not(follows, cuts[1:-1])
        cuts[:: self.dst.run] = cuts[:: max(most_bytes // self.dst.itemsize, 1)] = cuts[-1] = True
        edges = cuts.nonzero()[0]
        return edges[:-1], (edges[1:] - edges[:-1]) * self.dst.itemsize


def _batches(rows: np.ndarray, pieces_per_row: int) -> list[np.ndarray]:
    step = max(_PIECES_AT_ONCE // max(pieces_per_row, 1), 1)
    return [rows[start : start + step] for start in range(0, rows.size, step)]
