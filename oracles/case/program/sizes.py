"""Sizes that depend on symbols, so that one shape rule serves static and dynamic programs.

A size is a number, or a sum of multiples of terms. Sums are kept in one order, so equal ones compare equal.
"""

import operator
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from math import gcd
from typing import Any, Literal

from msgspec import Struct


class Symbol(Struct, frozen=True, forbid_unknown_fields=True):
    """A size that only the run knows. The program is valid wherever it lies from `least` to `most`."""

    name: str
    least: int
    most: int


class Term(Struct, frozen=True, cache_hash=True):
    function: Literal["mul", "floordiv", "min", "max"]
    left: "Size"
    right: "Size"


class Sum(Struct, frozen=True, cache_hash=True):
    constant: int
    multiples: tuple[tuple[Symbol | Term, int], ...]

    def __add__(self, other: "Size") -> "Size":
        other = Sum(other, ()) if isinstance(other, int) else other
        factors = dict(self.multiples)
        for term, factor in other.multiples:
            factors[term] = factors.get(term, 0) + factor
        multiples = tuple(sorted((item for item in factors.items() if item[1]), key=repr))
        return Sum(self.constant + other.constant, multiples) if multiples else self.constant + other.constant

    def __mul__(self, other: "Size") -> "Size":
        if isinstance(other, Sum):
            mine, theirs = common_factor(self), common_factor(other)
            return of(Term("mul", *sorted((self // mine, other // theirs), key=repr))) * (mine * theirs)
        return Sum(self.constant * other, tuple((term, factor * other) for term, factor in self.multiples)) + 0

    def __floordiv__(self, divisor: int) -> "Size":
        if any(factor % divisor for _, factor in self.multiples):
            return of(Term("floordiv", self, divisor))
        return Sum(self.constant // divisor, tuple((term, factor // divisor) for term, factor in self.multiples))

    def __sub__(self, other: "Size") -> "Size":
        return self + other * -1

    def __rsub__(self, other: int) -> "Size":
        return self * -1 + other

    __radd__, __rmul__ = __add__, __mul__

    def __str__(self) -> str:
        text = fold(self, lambda symbol: symbol.name, str, _SPELLINGS)
        return text[1:-1] if text.startswith("(") else text


Size = int | Sum

ARITHMETIC: Mapping[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "min": min,
    "max": max,
}
_SPELLINGS = {
    "add": "({} + {})".format,
    "mul": "({} * {})".format,
    "floordiv": "({} // {})".format,
    "min": "min({}, {})".format,
    "max": "max({}, {})".format,
}


def of(term: Symbol | Term) -> Sum:
    return Sum(0, ((term, 1),))


def as_symbol(size: Size) -> Symbol | None:
    term = size.multiples[0][0] if isinstance(size, Sum) else None
    return term if isinstance(term, Symbol) and size == of(term) else None


def fold(
    size: Size,
    symbol: Callable[[Symbol], Any],
    number: Callable[[int], Any],
    functions: Mapping[str, Callable[[Any, Any], Any]],
) -> Any:
    """Computes a size in any arithmetic: numbers, text, or a compiler's own expressions."""
    if isinstance(size, int):
        return number(size)
    parts = []
    for term, factor in size.multiples:
        if isinstance(term, Symbol):
            part = symbol(term)
        else:
            part = functions[term.function](
                *(fold(side, symbol, number, functions) for side in (term.left, term.right))
            )
        parts.append(part if factor == 1 else functions["mul"](part, number(factor)))
    return reduce(functions["add"], [*parts, number(size.constant)] if size.constant else parts)


def evaluate(size: Size, values: Mapping[str, int]) -> int:
    return size if isinstance(size, int) else fold(size, lambda symbol: values[symbol.name], int, ARITHMETIC)


def _on_intervals(function: Callable[[int, int], int]) -> Callable[[Any, Any], tuple[int, int]]:
    def corners(left: tuple[int, int], right: tuple[int, int]) -> tuple[int, int]:
        results = [function(first, second) for first in left for second in right]
        return min(results), max(results)

    return corners


_INTERVALS = {name: _on_intervals(function) for name, function in ARITHMETIC.items()}


@lru_cache(maxsize=4096)
def bounds(size: Size) -> tuple[int, int]:
    """Numbers that a size never lies below and above. It need not reach them."""
    return fold(size, lambda symbol: (symbol.least, symbol.most), lambda number: (number, number), _INTERVALS)


def least(size: Size) -> int:
    return bounds(size)[0]


def most(size: Size) -> int:
    return bounds(size)[1]


def smaller(left: Size, right: Size) -> Size:
    low, high = bounds(left - right)
    return left if high <= 0 else right if low >= 0 else of(Term("min", left, right))


def larger(left: Size, right: Size) -> Size:
    low, high = bounds(left - right)
    return left if low >= 0 else right if high <= 0 else of(Term("max", left, right))


def ceil_divide(size: Size, divisor: int) -> Size:
    return (size + (divisor - 1)) // divisor


def product(sizes: tuple[Size, ...]) -> Size:
    return reduce(operator.mul, sizes, 1)


def common_factor(size: Size) -> int:
    """The largest number that is known to divide a size."""
    return size if isinstance(size, int) else gcd(size.constant, *(factor for _, factor in size.multiples))
