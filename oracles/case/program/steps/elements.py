"""The steps that make or change elements."""

from typing import Literal

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.program.steps.base import Step, Unary
from stridefuzz.oracles.case.program.types import Type, is_pattern, require

Function = Literal["add", "sub", "xor", "and", "or", "mul", "min", "max"]


class Bitcast(Unary, frozen=True):
    """The same bits as another type. A narrower one adds a last axis, lowest bits first; a wider one takes it."""

    dtype: str

    def rule(self, operand: Type) -> Type:
        old, new = operand.bits, Type(self.dtype, ()).bits
        if new <= old:
            return Type(self.dtype, operand.shape + (old // new,) * (new < old))
        require(operand.shape[-1:] == (new // old,), "the last axis must hold one element of the new type")
        return Type(self.dtype, operand.shape[:-1])


class Cast(Unary, frozen=True):
    dtype: str

    def rule(self, operand: Type) -> Type:
        require(self.dtype != operand.dtype, "the operand already has that type")
        return Type(self.dtype, operand.shape)


class Elementwise(Step, frozen=True):
    """Integer arithmetic, which wraps."""

    function: Function

    def result(self, *operands: Type) -> Type:
        require(len(operands) == 2 and operands[0] == operands[1], "it takes two operands of one type")
        require(not DTYPES[operands[0].dtype].is_float, "it takes integers")
        return operands[0]


class Constant(Unary, frozen=True):
    """A tensor of the operand's type, which repeats some bit patterns. A dynamic one has just one."""

    values: tuple[int, ...]

    def rule(self, operand: Type) -> Type:
        require(bool(self.values) and all(is_pattern(value, operand.dtype) for value in self.values), "bad values")
        require(operand.is_static or len(self.values) == 1, "a dynamic constant has one value")
        return operand


class Iota(Unary, frozen=True):
    """A tensor of the operand's integer type, where each element is its own position along `axis`."""

    axis: int

    def rule(self, operand: Type) -> Type:
        require(0 <= self.axis < operand.rank and not DTYPES[operand.dtype].is_float, "it needs an axis of integers")
        return operand
