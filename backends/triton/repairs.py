"""Gives Triton's interpreter the arithmetic of a GPU where its own is wrong or missing.

It holds bf16 and 8-bit floats as unsigned integers, and by itself computes with them as integers.
"""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import triton.language as tl
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import interpreter
from triton.runtime.interpreter import TensorHandle

from stridefuzz.backends.triton import hints, libdevice
from stridefuzz.backends.triton.accesses import CheckingBuilder, Stop
from stridefuzz.backends.triton.internals import ir, numpy_type
from stridefuzz.backends.triton.launch import TYPES
from stridefuzz.oracles.case.dtypes import COMMON_DTYPES
from stridefuzz.oracles.case.exchange import Kind

_FLOATS = {TYPES[name].name: dtype for name, dtype in COMMON_DTYPES.items() if dtype.is_float and dtype.bits > 4}
#: By Triton's names.
_NARROW = {name: dtype for name, dtype in _FLOATS.items() if dtype.bits == 8 or name == "bf16"}


def _is_narrow(handle: Any) -> bool:
    return handle.dtype.scalar.name in _NARROW


def _widened(handle: Any) -> Any:
    if not _is_narrow(handle):
        return handle
    return TensorHandle(handle.data.view(_NARROW[handle.dtype.scalar.name].numpy).astype(np.float32), tl.float32)


def _rounded(numbers: np.ndarray, target: Any, mode: Any = None) -> Any:
    """Numbers as floats of the type `target`. On the way to 8 bits they saturate, as in NVIDIA's `cvt.satfinite`."""
    dtype = _FLOATS[target.name]
    if dtype.bits == 8:
        most = float(ml_dtypes.finfo(dtype.numpy).max)
        numbers = np.clip(numbers.astype(np.float64), -most, most)
    if mode == ir.ROUNDING_MODE.RTZ:
        patterns = _towards_zero(numbers, dtype.numpy).view(dtype.pattern)
    elif target.name in _NARROW and numbers.dtype != np.float32:
        # ml_dtypes goes by way of f32. Rounded to odd there, a number is not moved onto a tie.
        single = _towards_zero(numbers, np.dtype(np.float32))
        odd = single.view(np.uint32) | (single != numbers)
        patterns = odd.view(np.float32).astype(dtype.numpy).view(dtype.pattern)
    else:
        patterns = numbers.astype(dtype.numpy).view(dtype.pattern)
    return TensorHandle(patterns if target.name in _NARROW else patterns.view(dtype.numpy), target)


def _towards_zero(numbers: np.ndarray, dtype: np.dtype) -> np.ndarray:
    nearest = numbers.astype(dtype)
    is_beyond = np.abs(nearest.astype(np.float64)) > np.abs(numbers.astype(np.float64))
    return (nearest.view(f"u{dtype.itemsize}") - is_beyond).view(dtype)


def _in_f32(operation: Callable[..., Any], *operands: Any) -> Any:
    """For an operation whose result has the type of its last operand."""
    result = operation(*map(_widened, operands))
    return _rounded(result.data, operands[-1].dtype.scalar) if _is_narrow(operands[-1]) else result


class RepairedBuilder(CheckingBuilder):
    def create_masked_load(self, pointers: Any, mask: Any, other: Any, *arguments: Any, **keywords: Any) -> Any:
        if other is None:
            element = pointers.get_element_ty()
            other = TensorHandle(np.full(pointers.data.shape, self.poison.view(numpy_type(element))[0]), element)
        return super().create_masked_load(pointers, mask, other, *arguments, **keywords)

    def cast_impl(self, source: Any, target: Any) -> Any:
        if target.scalar.name in _NARROW:
            return _rounded(_widened(source).data, target.scalar)
        return super().cast_impl(_widened(source), target)

    def create_fp_to_fp(self, source: Any, target: Any, mode: Any) -> Any:
        if not {source.dtype.scalar.name, target.scalar.name} <= _FLOATS.keys():
            raise NotImplementedError(f"a cast from {source.dtype} to {target.scalar}")
        return _rounded(_widened(source).data, target.scalar, mode)

    def binary_op(self, left: Any, right: Any, operation: Any) -> Any:
        result = super().binary_op(_widened(left), _widened(right), operation)
        # Triton gives the result of a comparison the type of its operands.
        if result.data.dtype == bool:
            return TensorHandle(result.data, tl.int1)
        return _rounded(result.data, left.dtype.scalar) if _is_narrow(left) else result

    def unary_op(self, operand: Any, operation: Any) -> Any:
        return _in_f32(lambda wide: CheckingBuilder.unary_op(self, wide, operation), operand)

    def create_clampf(self, value: Any, low: Any, high: Any, nans: Any) -> Any:
        return _in_f32(lambda *wide: CheckingBuilder.create_clampf(self, *wide, nans), value, low, high)

    def create_fma(self, *operands: Any) -> Any:
        return _in_f32(super().create_fma, *operands)

    def create_dot(self, left: Any, right: Any, total: Any, *precision: Any) -> Any:
        def dot(left: Any, right: Any, total: Any) -> Any:
            product = np.matmul(left.data.astype(total.data.dtype), right.data.astype(total.data.dtype))
            return TensorHandle(product + total.data, total.dtype.scalar)

        return _in_f32(dot, left, right, total)

    def create_atomic_rmw(self, operation: Any, pointers: Any, value: Any, mask: Any, *order: Any) -> Any:
        if not _is_narrow(value) or operation != ir.ATOMIC_OP.FADD:
            return super().create_atomic_rmw(operation, pointers, value, mask, *order)
        # Lanes may share an address, so each goes by itself.
        olds, on = np.zeros_like(value.data), TensorHandle(np.ones(1, bool), tl.int1)
        for lane in map(tuple, np.argwhere(np.broadcast_to(mask.data, olds.shape))):
            pointer, addend = (TensorHandle(np.atleast_1d(each.data[lane]), each.dtype) for each in (pointers, value))
            old = self.create_masked_load(pointer, on, None, None, False)
            self.create_masked_store(pointer, self.create_fadd(old, addend), on, None)
            olds[lane] = old.data[0]
        return TensorHandle(olds, value.dtype.scalar)

    def create_descriptor_load(self, descriptor: Any, indices: Any, *arguments: Any) -> Any:
        block = super().create_descriptor_load(descriptor, indices, *arguments)
        if descriptor.padding == ir.PADDING_OPTION.PAD_NAN and _is_narrow(block):
            _, inside = descriptor.materialize_pointers(indices)
            block.data[~inside.data] = _rounded(np.full(1, np.nan, np.float32), block.dtype).data
        return block

    def create_extern_elementwise(
        self, library: str, path: str, symbol: str, operands: Any, result: Any, *_: Any
    ) -> Any:
        numbers = libdevice.function(symbol)(*(operand.data for operand in operands))
        return TensorHandle(numbers.astype(numpy_type(result)), result.scalar)

    def create_grid_dependency_wait(self) -> None:
        """No other launch is under way."""

    create_grid_dependency_launch_dependents = create_grid_dependency_wait


def _on_f32(method: Callable[..., Any]) -> Callable[..., Any]:
    """Repairs one of the interpreter's shortcuts for a reduction or a scan."""

    def repaired(self: Any, block: Any, *arguments: Any, **keywords: Any) -> Any:
        if not _is_narrow(block.handle):
            return method(self, block, *arguments, **keywords)
        wide = tl.tensor(_widened(block.handle), block.type.with_element_ty(tl.float32))
        results = method(self, wide, *arguments, **keywords)
        if isinstance(results, tl.tensor):
            return results.to(block.dtype)
        return [results[0].to(block.dtype), *results[1:]]

    return repaired


def _min_max(self: Any, block: Any, val_reduce_op: Any, idx_reduce_op: Any = None) -> Any:
    """numpy raises where it is asked for a position among NaNs alone."""

    def position(numbers: np.ndarray, axis: int | None, keepdims: bool) -> np.ndarray:
        return np.argmax(numbers == val_reduce_op(numbers, axis=axis, keepdims=True), axis=axis, keepdims=keepdims)

    return _stock_min_max(self, block, val_reduce_op, idx_reduce_op and position)


def _as_fault(method: Callable[..., Any]) -> Callable[..., Any]:
    """The interpreter asserts the rules of descriptors. A kernel that breaks one is at fault."""

    def repaired(*arguments: Any) -> Any:
        try:
            return method(*arguments)
        except AssertionError as error:
            raise Stop(Kind.CRASH, f"a tensor descriptor is misused: {error}") from None

    return repaired


def _static_assert(condition: Any, msg: str = "") -> None:
    """The interpreter's own is a plain `assert`, like those of its type checks."""
    if not condition:
        raise CompileTimeAssertionFailure(None, None, msg)


def _checked_hint(name: str) -> Callable[..., Any]:
    def hint(input: Any, values: Any) -> Any:
        hints.check(interpreter.interpreter_semantic, name, input, values)
        return input

    return hint


_stock_min_max = interpreter.ReduceOps.min_max
PATCHES = [
    (tl, "static_assert", _static_assert),
    *((tl.extra.cuda, name, lambda: None) for name in ("gdc_wait", "gdc_launch_dependents")),
    *((tl, name, _checked_hint(name)) for name in hints.RULES),
    (interpreter.ReduceOps, "min_max", _on_f32(_min_max)),
    *(
        (owner, name, repair(getattr(owner, name)))
        for owner, name, repair in (
            (interpreter.ReduceOps, "sum", _on_f32),
            (interpreter.ScanOps, "cumsum", _on_f32),
            (interpreter.ScanOps, "cumprod", _on_f32),
            (interpreter.TensorDescHandle, "validate", _as_fault),
            (interpreter.TensorDescHandle, "materialize_pointers", _as_fault),
        )
    ),
]
