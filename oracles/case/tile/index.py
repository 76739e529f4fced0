"""Integer expressions over the lanes of a tile. They print as Triton, whose `//` and `%` truncate towards zero."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct

#: The buffer of i32 that a `Lookup` reads.
TABLE = "table"

Operator = Literal["+", "-", "*", "//", "%", "minimum", "maximum", "&", "|", "^", "<<", ">>"]
Relation = Literal["<", ">=", "<=", ">", "==", "!="]


class Node(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="is", tag=str.lower):
    @property
    def operands(self) -> tuple["Index", ...]:
        return ()


class Range(Node, frozen=True):
    """The position along an axis of the tile, counted from `start`."""

    axis: int
    start: int = 0

    def __str__(self) -> str:
        return f"i{self.axis}_from_{self.start}" if self.start else f"i{self.axis}"


class Block(Node, frozen=True):
    """The number of the tile."""

    def __str__(self) -> str:
        return "block"


class Scalar(Node, frozen=True):
    """An argument of the kernel."""

    number: int

    def __str__(self) -> str:
        return f"n{self.number}"


class Unary(Node, frozen=True):
    operand: "Index"

    @property
    def operands(self) -> tuple["Index", ...]:
        return (self.operand,)


class Negate(Unary, frozen=True):
    def __str__(self) -> str:
        return f"-{bracketed(self.operand)}"


class Widen(Unary, frozen=True):
    def __str__(self) -> str:
        return f"{bracketed(self.operand)}.to(tl.int64)"


class Lookup(Unary, frozen=True):
    def __str__(self) -> str:
        return f"tl.load({TABLE} + {bracketed(self.operand)})"


class Binary(Node, frozen=True):
    left: "Index"
    operator: Operator
    right: "Index"

    @property
    def operands(self) -> tuple["Index", ...]:
        return self.left, self.right

    def __str__(self) -> str:
        if self.operator.isalpha():
            return f"tl.{self.operator}({self.left}, {self.right})"
        return f"{bracketed(self.left)} {self.operator} {bracketed(self.right)}"


class Comparison(Struct, frozen=True, forbid_unknown_fields=True):
    left: "Index"
    relation: Relation
    right: "Index"

    def __str__(self) -> str:
        return f"{bracketed(self.left)} {self.relation} {bracketed(self.right)}"


class Where(Node, frozen=True):
    condition: Comparison
    then: "Index"
    otherwise: "Index"

    @property
    def operands(self) -> tuple["Index", ...]:
        return self.condition.left, self.condition.right, self.then, self.otherwise

    def __str__(self) -> str:
        return f"tl.where({self.condition}, {self.then}, {self.otherwise})"


Index: TypeAlias = int | Range | Block | Scalar | Negate | Widen | Lookup | Binary | Where


def bracketed(index: Index) -> str:
    is_infix = isinstance(index, Negate) or (isinstance(index, Binary) and not index.operator.isalpha())
    return f"({index})" if is_infix else str(index)


def nodes(*indices: Index) -> Iterator[Node]:
    """All but the constants, each before its operands."""
    waiting = list(reversed(indices))
    while waiting:
        if isinstance(node := waiting.pop(), Node):
            yield node
            waiting += reversed(node.operands)


def axes_of(*indices: Index) -> set[int]:
    return {node.axis for node in nodes(*indices) if isinstance(node, Range)}
