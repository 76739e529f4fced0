"""What a planner is asked to do."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stridefuzz.backends.tensix.tensor import Tensor
from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.reshard import Pad, Slice, Step

PADDING = -1
# Bounds the arrays of addresses for a large tensor.
_PIECES_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Job:
    """Element (r, c) of `dst` must become element (rows[r], columns[c]) of `src`, or `fill` where either is -1."""

    src: Tensor
    dst: Tensor
    rows: np.ndarray
    columns: np.ndarray
    #: The bytes of one element of padding; empty unless the step is a pad.
    fill: bytes = b""

    @classmethod
    def of(cls, step: Step, src: Tensor, dst: Tensor, dtype: DType) -> "Job":
        if not isinstance(step, Pad | Slice):
            return cls(src, dst, np.arange(src.rows), np.arange(src.width))
        if isinstance(step, Slice):
            axes, fill = [np.arange(*axis) for axis in step.ranges], b""
        else:
            pads = zip(src.shape, step.widths, strict=True)
            axes = [np.arange(-before, size + after) for size, (before, after) in pads]
            fill = np.array(step.value, dtype.numpy).tobytes()
        rows, outside = np.zeros(1, np.int64), np.zeros(1, bool)
        for size, axis in zip(src.shape[:-1], axes[:-1], strict=True):
            rows = (rows[:, np.newaxis] * size + axis).ravel()
            outside = (outside[:, np.newaxis] | (axis < 0) | (axis >= size)).ravel()
        columns = np.where((axes[-1] < 0) | (axes[-1] >= src.width), PADDING, axes[-1])
        return cls(src, dst, np.where(outside, PADDING, rows), columns, fill)

    def copies(self, most_bytes: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The pieces that lie side by side in both tensors, in batches of (sources, destinations, sizes)."""
        columns = self.columns
        cuts = (columns % self.src.run == 0) | (columns == PADDING)
        cuts[1:] |= columns[1:] != columns[:-1] + 1
        starts, sizes = self._runs(cuts, most_bytes)
        if self.fill:
            wanted = columns[starts] != PADDING
            starts, sizes = starts[wanted], sizes[wanted]
        for rows in _batches((self.rows != PADDING).nonzero()[0], starts.size):
            sources, destinations = self.src.address(self.rows[rows], columns[starts]), self.dst.address(rows, starts)
            yield sources.ravel(), destinations.ravel(), sizes[np.newaxis].repeat(rows.size, 0).ravel()

    def fills(self, most_bytes: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The pieces of `dst` that are padding, in batches of (destinations, sizes)."""
        if not self.fill:
            return
        is_padding = self.columns == PADDING
        starts, sizes = self._runs(np.append(True, is_padding[1:] != is_padding[:-1]), most_bytes)
        for rows in _batches(np.arange(self.rows.size), starts.size):
            wanted = (self.rows[rows] == PADDING) | is_padding[starts]
            yield self.dst.address(rows, starts)[wanted], sizes[wanted.nonzero()[1]]

    def _runs(self, cuts: np.ndarray, most_bytes: int) -> tuple[np.ndarray, np.ndarray]:
        """The first column and the size of each piece of a row, which ends at `cuts` and wherever `dst` needs it."""
        cuts[:: self.dst.run] = cuts[:: max(most_bytes // self.dst.itemsize, 1)] = True
        edges = np.concatenate([cuts.nonzero()[0], [cuts.size]])
        return edges[:-1], (edges[1:] - edges[:-1]) * self.dst.itemsize


def _batches(rows: np.ndarray, pieces_per_row: int) -> Iterator[np.ndarray]:
    step = max(_PIECES_AT_ONCE // max(pieces_per_row, 1), 1)
    return (rows[start : start + step, np.newaxis] for start in range(0, rows.size, step))
