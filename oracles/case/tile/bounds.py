"""Bounds on an index expression, which prove that it is defined in every lane.

Narrower operands never give a wider result, so what holds for a range of scalars holds for each of them.
"""

import operator
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.program.types import require
from stridefuzz.oracles.case.tile.index import (
    TABLE,
    Binary,
    Block,
    Comparison,
    Index,
    Lookup,
    Negate,
    Operator,
    Range,
    Scalar,
    Where,
)

_INT32 = 1 << 31
_MOST_SHIFT = 30


class Bounds(NamedTuple):
    """Both ends are included."""

    lo: int
    hi: int

    @property
    def magnitude(self) -> int:
        return max(-self.lo, self.hi)

    def within(self, lo: int, hi: int) -> bool:
        return lo <= self.lo and self.hi <= hi


class Scope(Struct, frozen=True):
    """What the names in an expression may stand for."""

    shape: tuple[int, ...]
    blocks: int
    scalars: tuple[Bounds, ...] = ()
    table_length: int = 0
    table_values: Bounds = Bounds(0, 0)

    def bounds(self, index: Index) -> Bounds:
        """Raises `BadInput` unless the expression is sure to be defined."""
        found = self._unchecked(index)
        if found.magnitude >= _INT32:
            raise BadInput(f"{index} may overflow 32 bits")
        return found

    def check(self, comparison: Comparison) -> None:
        self._operands(comparison.left, comparison.right)

    def _operands(self, *operands: Index) -> list[Bounds]:
        # Python would work it out, and rounds a quotient in another way.
        require(not all(isinstance(each, int) for each in operands), "an operation has only constants for operands")
        return [self.bounds(each) for each in operands]

    def _unchecked(self, index: Index) -> Bounds:
        match index:
            case int():
                return Bounds(index, index)
            case Range(axis, start):
                require(0 <= axis < len(self.shape), f"a tile of shape {self.shape} has no axis {axis}")
                require(0 <= start < _INT32 - self.shape[axis], f"a range cannot start at {start}")
                return Bounds(start, start + self.shape[axis] - 1)
            case Block():
                return Bounds(0, self.blocks - 1)
            case Scalar(number):
                require(0 <= number < len(self.scalars), f"there is no scalar {number}")
                return self.scalars[number]
            case Binary(left, name, right):
                return _binary(index, name, *self._operands(left, right))
            case Where(condition, then, otherwise):
                self.check(condition)
                one, other = self.bounds(then), self.bounds(otherwise)
                return Bounds(min(one.lo, other.lo), max(one.hi, other.hi))
        (operand,) = self._operands(index.operand)
        if isinstance(index, Lookup):
            require(operand.within(0, self.table_length - 1), f"a lookup may reach outside the buffer {TABLE}")
            return self.table_values
        return Bounds(-operand.hi, -operand.lo) if isinstance(index, Negate) else operand


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)


#: Each has its extremes where both operands have theirs.
_MONOTONIC: dict[Operator, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": _quotient,
    "minimum": min,
    "maximum": max,
    "<<": operator.lshift,
    ">>": operator.rshift,
}


def _binary(index: Index, name: Operator, left: Bounds, right: Bounds) -> Bounds:
    if name in ("//", "%") and right.lo <= 0 <= right.hi:
        raise BadInput(f"{index} may divide by zero")
    if name in ("<<", ">>") and not right.within(0, _MOST_SHIFT):
        raise BadInput(f"{index} may shift by less than 0 or more than {_MOST_SHIFT} bits")
    if name in _MONOTONIC:
        corners = [_MONOTONIC[name](one, other) for one in left for other in right]
        return Bounds(min(corners), max(corners))
    if name == "%":
        most = right.magnitude - 1
        return Bounds(max(min(left.lo, 0), -most), min(max(left.hi, 0), most))
    naturals = [each.hi for each in (left, right) if each.lo >= 0]
    if name == "&" and naturals:
        return Bounds(0, min(naturals))
    power = 1 << max(left.magnitude, right.magnitude).bit_length()
    return Bounds(0 if len(naturals) == 2 else -power, power - 1)
