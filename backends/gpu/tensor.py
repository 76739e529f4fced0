"""The buffers that a launch gets, in place of torch's tensors."""

from typing import Any, Protocol

import numpy as np

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Region
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.model import Case


class PlacedBuffers(Protocol):
    """The buffers of a case, placed and filled."""

    @property
    def addresses(self) -> list[int]:
        """As a kernel sees them."""

    def array(self, slot: int) -> np.ndarray:
        """The bytes that a buffer will start with."""

    def regions(self) -> list[Region]: ...


class Tensor:
    """As much of a torch tensor as launches, grids, heuristics and hooks use."""

    def __init__(self, case: Case, memory: PlacedBuffers, view: View) -> None:
        self.view, self._memory = view, memory
        self._slot = [buffer.name for buffer in case.buffers].index(view.buffer)
        self._element = DTYPES[case.buffers[self._slot].dtype]
        self.dtype: Any = self._element.name
        self.shape = view.layout.sizes
        #: In bytes, from the start of the buffer.
        self.start = self._element.nbytes(view.offset)
        self.is_zeroed = False

    def data_ptr(self) -> int:
        return self._memory.addresses[self._slot] + self.start

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def dim(self) -> int:
        return self.ndim

    def __len__(self) -> int:
        return self.shape[0]

    def numel(self) -> int:
        return self.view.layout.size

    def size(self, axis: int | None = None) -> int | tuple[int, ...]:
        return self.shape if axis is None else self.shape[axis]

    def stride(self, axis: int | None = None) -> int | tuple[int, ...]:
        return self.view.layout.strides if axis is None else self.view.layout.strides[axis]

    def element_size(self) -> int:
        return self._element.pattern.itemsize

    def zero_(self) -> "Tensor":
        strides = [stride * self.element_size() for stride in self.view.layout.strides]
        np.ndarray(self.shape, self._element.pattern, self._memory.array(self._slot), self.start, strides)[...] = 0
        self.is_zeroed = True
        return self
