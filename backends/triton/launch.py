"""One launch of a Triton kernel, and the tensors that it gets in place of torch's."""

from typing import Any

import triton.language as tl
from msgspec import Struct
from triton.tools.tensor_descriptor import TensorDescriptor

from stridefuzz.backends.gpu.tensor import PlacedBuffers, Tensor
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.model import Case

#: Triton has no 4-bit types and no f8e8m0fnu: kernels take them as bytes.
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
    **dict.fromkeys(("i4", "u4", "f4e2m1fn", "f8e8m0fnu"), tl.uint8),
    "bool": tl.int1,
}


class TritonTensor(Tensor):
    """Its `dtype` is Triton's."""

    def __init__(self, case: Case, memory: PlacedBuffers, view: View) -> None:
        super().__init__(case, memory, view)
        self.dtype = TYPES[self.dtype]


class TritonLaunch(Struct):
    #: A `triton.JITFunction`.
    kernel: Any
    grid: tuple[int, ...]
    #: The kernel's parameters by name, and launch options such as `num_warps`.
    values: dict[str, Any]

    @property
    def zeroed(self) -> list[Tensor]:
        """The tensors that a hook has set to zero."""
        found, waiting = [], list(self.values.values())
        for value in waiting:
            if isinstance(value, Tensor):
                found += [value] * value.is_zeroed
            elif isinstance(value, TensorDescriptor | tuple):
                waiting += value if isinstance(value, tuple) else [value.base]
        return found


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
