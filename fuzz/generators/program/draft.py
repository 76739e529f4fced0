"""A graph while it is being drawn."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.program.spelling import NoSpelling
from stridefuzz.generators.program.indices import Indices
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import COMMON_DTYPES
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.sizes import Size, Symbol, as_symbol, bounds, least, most, of, product
from stridefuzz.oracles.case.program.steps import AnyStep
from stridefuzz.oracles.case.program.types import Type, require

MOST_RANK, MOST_ELEMENTS = 6, 1 << 14
#: An operand on which to ask whether a compiler has some form of a step at all.
VECTOR = Type("i32", (2,))

# A shrink ends on the first family that shows a bug, and on that family's first type.
_FAMILIES = (
    ("i32", "i8", "i16", "i64", "u8", "u16", "u32", "u64"),
    ("f32", "f16", "bf16", "f64"),
    ("f8e4m3fn", "f8e5m2", "f8e4m3fnuz", "f8e5m2fnuz"),
    ("i4", "u4", "f4e2m1fn"),
)


class Domain(Struct, frozen=True):
    """What a backend takes, under one set of knobs."""

    #: Is given a valid step, its operands and its result. Raises `NoSpelling` if the compiler cannot say that.
    spell: Callable[[AnyStep, Sequence[Type], Type], object]
    dtypes: Sequence[str] = tuple(COMMON_DTYPES)
    #: The kinds of step that the knobs make a difference to.
    affected: frozenset[str] = frozenset()

    def has(self, step: AnyStep, *operands: Type) -> bool:
        try:
            self.spell(step, operands, step.result(*operands))
        except NoSpelling:
            return False
        return True

    def draw_dtype(self, draw: Draw, weights: Sequence[float]) -> str:
        """`weights` are those of integers, floats, 8-bit floats and 4-bit types."""
        families = [[name for name in family if name in self.dtypes] for family in _FAMILIES]
        family = draw.choice(
            families, [weight * bool(family) for weight, family in zip(weights, families, strict=True)]
        )
        family = family or next(filter(None, families))
        return draw.choice(family, [2] + [1] * (len(family) - 1))


class Drawing(Struct, frozen=True):
    graph: Graph
    #: For each input that holds indices, how to make them.
    indices: tuple[Indices | None, ...]

    def values(self, program: Program) -> list[tuple[int, ...]]:
        """The explicit values of each input, if any."""
        pairs = zip(self.indices, program.shapes, strict=False)
        return [indices.patterns(shape, program.bindings) if indices else () for indices, shape in pairs]


class Draft:
    """Values are numbered as they are added, inputs and steps alike, until `finish`."""

    def __init__(self, domain: Domain, smallest: int, *, has_split_bytes: bool) -> None:
        self.domain, self.has_split_bytes = domain, has_split_bytes
        #: The least size of any axis.
        self.smallest = smallest
        self.types: list[Type] = []
        self.steps: dict[int, AnyStep] = {}
        #: The inputs that hold indices.
        self.indices: dict[int, Indices] = {}
        self._symbols: dict[Size, Symbol] = {}

    def symbol(self, least: int, most: int) -> Size:
        symbol = Symbol(f"n{len(self._symbols)}", least, most)
        self._symbols[of(symbol)] = symbol
        return of(symbol)

    def add_input(self, value: Type) -> int:
        """An input has no formulas in its shape, so each becomes a symbol of its own."""
        self._check(value)
        shape = [
            size if isinstance(size, int) or as_symbol(size) else self.symbol(*bounds(size)) for size in value.shape
        ]
        self.types.append(value.shaped(shape))
        return len(self.types) - 1

    def add_step(self, step: AnyStep) -> int:
        """Raises `BadInput` for a step that is not valid, or not wanted in this graph."""
        operands = [self.types[operand] for operand in step.operands]
        result = step.result(*operands)
        self._check(result)
        require(self.domain.has(step, *operands), "the backend lacks the step")
        self.steps[len(self.types)] = step
        self.types.append(result)
        return len(self.types) - 1

    def finish(self, results: Sequence[int]) -> Drawing:
        """The graph of what the results need."""
        needed = set(results)
        for value in sorted(self.steps, reverse=True):
            needed.update(self.steps[value].operands if value in needed else ())
        inputs, computed = sorted(needed - set(self.steps)), sorted(needed & set(self.steps))
        number = {value: position for position, value in enumerate(inputs + computed)}
        used = dict.fromkeys(size for value in inputs for size in self.types[value].shape if not isinstance(size, int))
        names = {size: self._symbols[size].name for size in used}
        graph = Graph(
            tuple(
                Input(value.dtype, tuple(size if isinstance(size, int) else names[size] for size in value.shape))
                for value in map(self.types.__getitem__, inputs)
            ),
            tuple(
                replace(step, operands=tuple(number[operand] for operand in step.operands))
                for step in map(self.steps.__getitem__, computed)
            ),
            tuple(number[value] for value in results),
            tuple(self._symbols[size] for size in used),
        )
        return Drawing(graph, tuple(map(self.indices.get, inputs)))

    def _check(self, value: Type) -> None:
        require(value.dtype in self.domain.dtypes, "the backend lacks the type")
        require(all(least(size) >= self.smallest for size in value.shape), "an axis may be too short")
        largest = product(tuple(max(most(size), 1) for size in value.shape))
        require(value.rank <= MOST_RANK and most(largest) <= MOST_ELEMENTS and len(str(value)) < 200, "it is too large")
        require(self.has_split_bytes or not value.has_split_bytes, "a row ends within a byte")
