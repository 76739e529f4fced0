"""The `arith` and `math` dialects on numpy values. Each function takes scalars and arrays alike."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.dialects import arith, builtin
from xdsl.ir import Attribute, Operation

from stridefuzz.backends.mlir import BY_NAME

Function = Callable[..., Any]

# A core's pointers have 32 bits, but mlir-aie computes indices in 64, and loops "for ever" up to 2**63 - 1.
_TYPES = {"index": np.dtype(np.int64), "i1": np.dtype(bool)} | {
    name: dtype.numpy for name, dtype in BY_NAME.items() if dtype.bits >= 8 and name[0] != "u"
}


def numpy_type(type: Attribute) -> np.dtype | None:
    return _TYPES.get(str(type).removeprefix("u").removeprefix("s"))


def constant(op: arith.ConstantOp) -> Any:
    dtype, value = numpy_type(op.result.type), op.value
    assert dtype is not None and isinstance(value, builtin.IntegerAttr | builtin.FloatAttr)
    if isinstance(value, builtin.FloatAttr):
        return dtype.type(value.value.data)
    return np.uint64(value.value.data % (1 << 64)).astype(dtype)


def _bits(value: Any) -> Any:
    return value.view(f"u{value.itemsize}")


def _signed(value: Any) -> Any:
    """A true i1 is -1."""
    return -value.astype(np.int8) if value.dtype == bool else value


def _unsigned(function: Function) -> Function:
    return lambda a, b: function(_bits(a), _bits(b)).astype(a.dtype)


def _ordered(function: Function) -> Function:
    return lambda a, b: function(a, b) & (a == a) & (b == b)


def _unordered(function: Function) -> Function:
    return lambda a, b: function(a, b) | (a != a) | (b != b)


def _select(condition: Any, a: Any, b: Any) -> Any:
    return np.where(condition, a, b) if condition.ndim else a if condition else b


def _zeros_ordered(function: Function, signs: Function) -> Function:
    """MLIR holds -0.0 to be less than 0.0, and numpy does not."""
    return lambda a, b: _select(a == b, signs(_bits(a), _bits(b)).view(a.dtype), function(a, b))


_ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
_FLOAT_ORDERS = (operator.eq, operator.gt, operator.ge, operator.lt, operator.le, operator.ne)
# In the order of the predicates' numbers.
_COMPARISONS: dict[str, list[Function]] = {
    "arith.cmpi": [
        operator.eq,
        operator.ne,
        *(lambda a, b, order=order: order(_signed(a), _signed(b)) for order in _ORDERS),
        *(lambda a, b, order=order: order(_bits(a), _bits(b)) for order in _ORDERS),
    ],
    "arith.cmpf": [
        lambda a, b: (a < b) & False,
        *map(_ordered, (*_FLOAT_ORDERS, lambda a, b: True)),
        *map(_unordered, (*_FLOAT_ORDERS, lambda a, b: False)),
        lambda a, b: (a < b) | True,
    ],
}

_FUNCTIONS: dict[str, Function] = {
    **dict.fromkeys(("arith.addi", "arith.addf"), operator.add),
    **dict.fromkeys(("arith.subi", "arith.subf"), operator.sub),
    **dict.fromkeys(("arith.muli", "arith.mulf"), operator.mul),
    "arith.divf": operator.truediv,
    "arith.negf": operator.neg,
    "arith.divsi": lambda a, b: (a - np.fmod(a, b)) // b,
    "arith.remsi": np.fmod,
    "arith.floordivsi": operator.floordiv,
    "arith.ceildivsi": lambda a, b: a // b + (a % b != 0),
    "arith.divui": _unsigned(operator.floordiv),
    "arith.remui": _unsigned(operator.mod),
    "arith.ceildivui": _unsigned(lambda a, b: a // b + (a % b != 0)),
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": operator.lshift,
    "arith.shrsi": operator.rshift,
    "arith.shrui": _unsigned(operator.rshift),
    "arith.minsi": np.minimum,
    "arith.maxsi": np.maximum,
    "arith.minui": _unsigned(np.minimum),
    "arith.maxui": _unsigned(np.maximum),
    "arith.minimumf": _zeros_ordered(np.minimum, operator.or_),
    "arith.maximumf": _zeros_ordered(np.maximum, operator.and_),
    "arith.minnumf": np.fmin,
    "arith.maxnumf": np.fmax,
    "arith.select": _select,
    # Only the exact ones: the others depend on the target's library.
    **dict.fromkeys(("math.absi", "math.absf"), np.abs),
    "math.floor": np.floor,
    "math.ceil": np.ceil,
    "math.sqrt": np.sqrt,
}
# On one bit, both of these are exclusive or.
_ONE_BIT = {"arith.addi": operator.xor, "arith.subi": operator.xor}

CASTS: dict[str, Callable[[Any, np.dtype], Any]] = {
    **dict.fromkeys(
        ("arith.extsi", "arith.index_cast", "arith.sitofp", "arith.fptosi", "arith.extf", "arith.truncf"),
        lambda value, dtype: _signed(value).astype(dtype),
    ),
    **dict.fromkeys(("arith.extui", "arith.uitofp"), lambda value, dtype: _bits(value).astype(dtype)),
    "arith.trunci": lambda value, dtype: (value & 1 if dtype.kind == "b" else value).astype(dtype),
    "arith.fptoui": lambda value, dtype: value.astype(f"u{dtype.itemsize}").view(dtype),
    "arith.bitcast": lambda value, dtype: value.view(dtype),
}

NAMES = {"arith.constant", *_COMPARISONS, *_FUNCTIONS, *CASTS}


def function(op: Operation) -> Function:
    """What an operation among `NAMES` computes from its operands."""
    dtype = numpy_type(op.results[0].type)
    if op.name in _COMPARISONS:
        return _COMPARISONS[op.name][op.predicate.value.data]  # type: ignore[attr-defined]
    if op.name in CASTS:
        assert dtype is not None
        cast = CASTS[op.name]
        return lambda value: cast(value, dtype)
    return _ONE_BIT[op.name] if op.name in _ONE_BIT and dtype == np.dtype(bool) else _FUNCTIONS[op.name]
