"""Patches that change no result. Left alone, the interpreter spends most of its time making types and shapes."""

from functools import lru_cache
from typing import Any

import triton.language as tl
from triton.runtime.interpreter import interpreter_semantic as semantic

from stridefuzz.backends.triton import internals

_make_block_type, _make_tensor = tl.block_type.__init__, tl.tensor.__init__
_broadcast = semantic.broadcast_impl_value
_numpy_types: dict[str, Any] = {}


@lru_cache(maxsize=1024, typed=True)
def _blank(*sizes: Any) -> tuple[Any, str]:
    """A block type as Triton makes it, with what a tensor takes from it, and the text of its shape."""
    block, tensor = object.__new__(tl.block_type), object.__new__(tl.tensor)
    _make_block_type(block, tl.int1, tl.tuple(sizes))
    _make_tensor(tensor, None, block)
    block.tensor_shape = tensor.shape, tensor.numel
    return block, str(block.shape)


def _block_type(self: Any, element_ty: Any, shape: Any) -> None:
    block, text = _blank(*[getattr(size, "value", size) for size in shape])
    self.__dict__.update(block.__dict__, element_ty=element_ty, name=f"<{text}, {element_ty}>")


def _tensor(self: Any, handle: Any, type: Any) -> None:
    known = getattr(type, "tensor_shape", None)
    if known is None:
        _make_tensor(self, handle, type)
    else:
        self.handle, self.type, self.dtype, (self.shape, self.numel) = handle, type, type.scalar, known


def _broadcast_unless_equal(left: Any, right: Any) -> tuple[Any, Any]:
    return (left, right) if left.shape is right.shape else _broadcast(left, right)


def _numpy_type(dtype: Any) -> Any:
    name = dtype.scalar.name
    if name not in _numpy_types:
        _numpy_types[name] = internals.numpy_type(dtype)
    return _numpy_types[name]


PATCHES = [
    (tl.block_type, "__init__", _block_type),
    (tl.tensor, "__init__", _tensor),
    (semantic, "broadcast_impl_value", _broadcast_unless_equal),
    (*internals.NUMPY_TYPE, _numpy_type),
]
