"""Draws index expressions.

The compiler works out which lanes are contiguous, equal or aligned, and loads vectors on the strength of that. So most
constants are powers of two, which keep those properties, and the rest are their neighbours, which must end them.
"""

from collections.abc import Callable
from typing import get_args

from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.tile.bounds import Scope
from stridefuzz.oracles.case.tile.index import (
    Binary,
    Block,
    Comparison,
    Index,
    Lookup,
    Negate,
    Operator,
    Range,
    Relation,
    Scalar,
    Where,
    Widen,
    nodes,
)

_POWERS, _POWER_WEIGHTS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 1024, 1 << 16), (2, 4, 5, 5, 6, 3, 3, 2, 1, 0.5, 0.2)
_MOST_OPERATIONS, _MOST_NESTING = 4, 2
# An expression with more parts than this is not written twice.
_MOST_REPEATED = 8


def scaled(index: Index, factor: Index) -> Index:
    return index if factor == 1 else Binary(index, "*", factor)


class Indices:
    """Each expression is a range with a chain of operations on it, so a shrink can drop any one of those."""

    def __init__(self, draw: Draw, scope: Scope, nesting: int = 0) -> None:
        self._draw, self.scope, self._nesting = draw, scope, nesting

    def constant(self) -> int:
        """A positive one."""
        power = self._draw.choice(_POWERS, _POWER_WEIGHTS)
        return self._draw.choice((power, power + 1, max(power - 1, 1), 3 * power), (12, 1, 1, 2))

    def range(self, axis: int) -> Index:
        """In real kernels it is often moved, as by the start of a block or by a border before the data."""
        with self._draw.span("range"):
            lanes = Range(axis, self.constant() if self._draw.feature("ranges that start late", 0.12) else 0)
            if not self._draw.feature("moved ranges", 0.4):
                return lanes
            return Binary(lanes, "-" if self._draw.flag() else "+", self.uniform())

    def any_range(self) -> Index:
        shape = self.scope.shape
        return self.range(self._draw.choice(range(len(shape)), [size.bit_length() for size in shape]))

    def uniform(self) -> Index:
        """The same in all lanes."""
        scalars = len(self.scope.scalars)
        kind = self._draw.choice(("constant", "negative", "scalar", "block"), (12, 2, 4 * bool(scalars), 1))
        if kind == "scalar" and scalars:
            return Scalar(self._draw.integer(0, scalars - 1))
        if kind == "block":
            return scaled(Block(), self.constant())
        return -self.constant() if kind == "negative" else self.constant()

    def chain(self, index: Index, chance: float) -> Index:
        """Each further operation follows with this chance. One that may be undefined is left out."""
        weights = [weight * self._draw.allows(name) + 0.01 for name, (weight, _) in _OPERATIONS.items()]
        for _ in range(_MOST_OPERATIONS):
            with self._draw.span("operation"):
                if not self._draw.flag(chance):
                    break
                _, operation = self._draw.choice(list(_OPERATIONS.values()), weights)
                index = self.if_defined(operation(self, index), index)
        return index

    def if_defined(self, index: Index, otherwise: Index) -> Index:
        try:
            self.scope.bounds(index)
        except BadInput:
            return otherwise
        return index

    def below(self, index: Index, power: int) -> Index:
        """Brought between 0 and a power of two, unless it lies there."""
        ways = [
            Binary(index, "&", power - 1),
            Binary(index, "%", power),
            Binary(Binary(index, "maximum", 0), "minimum", power - 1),
        ]
        candidates = (index, self._draw.choice(ways, (3, 3, 1)), ways[0])
        return next(each for each in candidates if self.scope.bounds(each).within(0, power - 1))

    def comparison(self, left: Index) -> Comparison:
        """Most often with a number that divides the lanes, at or next to the edge of a vector."""
        draw, (lo, hi) = self._draw, self.scope.bounds(left)
        relation = draw.choice(get_args(Relation), (4, 3, 2, 2, 1, 1))
        if draw.flag(0.3):
            right = self._operand()
        else:
            unit = draw.choice((1, 4, 16), (1, 1, 2))
            right = self.if_defined((lo + (hi - lo) * draw.integer(0, 8) // 8) // unit * unit, 0)
        return Comparison(right, relation, left) if draw.flag(0.3) else Comparison(left, relation, right)

    def _operand(self, chance_of_lanes: float = 0.3) -> Index:
        with self._draw.span("operand"):
            if self._draw.flag(chance_of_lanes) and self._nesting < _MOST_NESTING:
                return Indices(self._draw, self.scope, self._nesting + 1).chain(self.any_range(), 0.5)
            return self.uniform()

    def _either_way(self, index: Index, operator: Operator) -> Index:
        operand = self._operand()
        return Binary(operand, operator, index) if self._draw.flag(0.25) else Binary(index, operator, operand)

    def _divided(self, index: Index, operator: Operator) -> Index:
        left, right = index, self._operand(0.25)
        if self._draw.flag(0.1):
            left, right = right, left
        lo, hi = self.scope.bounds(right)
        if lo <= 0 <= hi:
            right = Binary(right, "+", self.constant() - lo)
        return Binary(left, operator, right)

    def _shifted(self, index: Index) -> Index:
        operator: Operator = ">>" if self._draw.flag() else "<<"
        if self._draw.flag(0.25):
            return Binary(self.constant(), operator, self.below(index, 4))
        return Binary(index, operator, self._draw.integer(0, 5))

    def _regrouped(self, index: Index) -> Index:
        """As a kernel turns a flat position into rows and columns, and those into an offset."""
        width, pitch = self.constant(), self.uniform()
        if len(list(nodes(index))) > _MOST_REPEATED:
            return index
        return Binary(scaled(Binary(index, "//", width), pitch), "+", Binary(index, "%", width))

    def _selected(self, index: Index) -> Index:
        condition, other = self.comparison(self.any_range()), self._operand(0.6)
        return Where(condition, other, index) if self._draw.flag() else Where(condition, index, other)

    def _looked_up(self, index: Index) -> Index:
        return Lookup(self.below(index, self.scope.table_length))

    def _one_of(self, index: Index, *operators: Operator) -> Index:
        return self._either_way(index, self._draw.choice(operators))


#: By the feature that a batch may go without: a weight, and how it is drawn.
_OPERATIONS: dict[str, tuple[float, Callable[[Indices, Index], Index]]] = {
    "sums": (3, lambda self, index: self._either_way(index, "+")),
    "differences": (2, lambda self, index: Binary(index, "-", self._operand())),
    "subtrahends": (2, lambda self, index: Binary(self._operand(), "-", index)),
    "negations": (1, lambda self, index: Negate(index)),
    "products": (3, lambda self, index: self._either_way(index, "*")),
    "quotients": (4, lambda self, index: self._divided(index, "//")),
    "remainders": (4, lambda self, index: self._divided(index, "%")),
    "rows and columns": (1, Indices._regrouped),
    "extremes": (2, lambda self, index: self._one_of(index, "minimum", "maximum")),
    "bit operations": (2, lambda self, index: self._one_of(index, "&", "|", "^")),
    "shifts": (1.5, Indices._shifted),
    "selections": (1.5, Indices._selected),
    "64 bits": (1, lambda self, index: Widen(index)),
    "lookups": (0.7, Indices._looked_up),
}
