"""One launch of a Triton kernel, and the tensors that it gets in place of torch's."""

from typing import Any, Protocol

import numpy as np
import triton.language as tl
from msgspec import Struct

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Region
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.model import Case

#: Triton has no 4-bit types: kernels take them as bytes.
TYPES = {
    "f16": tl.float16,
    "bf16": tl.bfloat16,
    "f32": tl.float32,
    "f64": tl.float64,
    "f8e4m3fn": tl.float8e4nv,
    "f8e4m3fnuz": tl.float8e4b8,
    "f8e5m2": tl.float8e5,
    "f8e5m2fnuz": tl.float8e5b16,
    **{f"i{bits}": getattr(tl, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": getattr(tl, f"uint{bits}") for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("i4", "u4", "f4e2m1fn"), tl.uint8),
}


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
        self.dtype, self.shape = TYPES[self._element.name], view.layout.sizes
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


class TritonLaunch(Struct):
    #: A `triton.JITFunction`.
    kernel: Any
    grid: tuple[int, ...]
    #: The kernel's parameters by name, and launch options such as `num_warps`.
    values: dict[str, Any]


class DoesNotCompile(Exception):
    """Holds Triton's own message. Its cause is Triton's exception."""

    @classmethod
    def of(cls, error: BaseException) -> "DoesNotCompile":
        """An error in a function that the kernel calls is the cause of a bare one at the call."""
        innermost = error
        while hasattr(innermost.__cause__, "error_message"):
            innermost = innermost.__cause__  # type: ignore[assignment]
        reason = getattr(innermost, "error_message", "")
        # The first line tells one cause from another.
        failure = cls(
            f"{reason}\n{str(innermost).removesuffix(reason)}" if reason else f"{type(innermost).__name__}: {innermost}"
        )
        failure.__cause__ = innermost
        return failure
