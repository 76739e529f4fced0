"""The operation of the tile family."""

from collections.abc import Iterator, Sequence
from math import prod

from msgspec.structs import replace

from stridefuzz.oracles.case.buffer import Between, Buffer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.operation import Operation
from stridefuzz.oracles.case.program.types import require
from stridefuzz.oracles.case.tile.bounds import Bounds, Scope
from stridefuzz.oracles.case.tile.index import TABLE, Index, Node
from stridefuzz.oracles.case.tile.steps import Addressing, AnyStep, Gather, Join, Shape

MOST_AXES = 5
#: Every type holds the numbers up to this exactly.
MOST_OTHER = 7
_MOST_LANES, _MOST_BLOCKS, _MOST_SCALARS, _MOST_STEPS = 1 << 14, 64, 8, 16
# Triton's front end recurses several times for each level of an expression, and for each term of a sum.
_MOST_TERMS, _MOST_DEPTH, _MOST_NODES = 8, 48, 4096


class Tile(Operation, frozen=True, tag="tile"):
    """For each of `blocks` numbers, loads a tile from `src`, takes it through the steps, and stores it to `dst`."""

    shape: Shape
    load: Addressing
    store: Addressing
    steps: tuple[AnyStep, ...] = ()
    blocks: int = 1
    scalars: tuple[int, ...] = ()
    #: The elements that the kernel's two pointers point at. Offsets from them may be negative.
    src_origin: int = 0
    dst_origin: int = 0

    @property
    def shapes(self) -> list[Shape]:
        """As loaded, and after each step."""
        shapes = [self.shape]
        for step in self.steps:
            _validate_shape(shapes[-1])
            shapes.append(step.result(shapes[-1]))
        return shapes

    def loads(self) -> Iterator[tuple[Addressing, Shape]]:
        yield self.load, self.shape
        for step, shape in zip(self.steps, self.shapes, strict=False):
            if isinstance(step, Join):
                yield step.load, shape

    def indices(self) -> Iterator[tuple[Index, Shape]]:
        """Each whole expression, with the shape that its ranges belong to."""
        shapes = self.shapes
        for addressing, shape in (*self.loads(), (self.store, shapes[-1])):
            yield from ((index, shape) for index in addressing.indices)
        for step, shape in zip(self.steps, shapes[1:], strict=True):
            if isinstance(step, Gather):
                yield step.index, shape

    def scope(self, shape: Shape, tables: Sequence[Buffer]) -> Scope:
        """`tables` are the buffers after `src` and `dst`."""
        scope = Scope(shape, self.blocks, tuple(Bounds(each, each) for each in self.scalars))
        for table in tables:
            assert isinstance(table.domain, Between)
            values = Bounds(int(table.domain.lo), int(table.domain.hi))
            scope = replace(scope, table_length=table.length, table_values=values)
        return scope

    def validate(self, buffers: Sequence[Buffer]) -> None:
        _validate_buffers(buffers)
        self._validate_sizes()
        src, dst, *tables = buffers
        shapes = self.shapes
        for load, shape in self.loads():
            _validate_addressing(load, self.scope(shape, tables), src, self.src_origin)
        _validate_addressing(self.store, self.scope(shapes[-1], tables), dst, self.dst_origin)
        for step, before, after in zip(self.steps, shapes, shapes[1:], strict=False):
            if isinstance(step, Gather):
                is_inside = self.scope(after, tables).bounds(step.index).within(0, before[step.axis] - 1)
                require(is_inside, f"a gather from {step.index} may reach outside a tile of shape {before}")

    def _validate_sizes(self) -> None:
        require(1 <= self.blocks <= _MOST_BLOCKS, f"there must be 1 to {_MOST_BLOCKS} blocks")
        require(len(self.steps) <= _MOST_STEPS, f"a tile takes at most {_MOST_STEPS} steps")
        require(len(self.scalars) <= _MOST_SCALARS, f"there are at most {_MOST_SCALARS} scalars")
        require(all(abs(each) < 1 << 31 for each in self.scalars), "a scalar is beyond the limit of 32 bits")
        require(1 not in self.scalars, "Triton makes a constant of a scalar of 1, so write it as a constant")
        _validate_shape(self.shapes[-1])
        level, count = [index for index, _ in self.indices()], 0
        for _ in range(_MOST_DEPTH):
            count += len(level)
            level = [operand for node in level if isinstance(node, Node) for operand in node.operands]
        require(not level, f"an index expression is more than {_MOST_DEPTH} deep")
        require(count <= _MOST_NODES, f"the index expressions have more than {_MOST_NODES:,} parts")

    def measures(self, buffers: Sequence[Buffer]) -> dict[str, int | str]:
        return {"lanes": prod(self.shape), "blocks": self.blocks}

    def describe(self) -> str:
        scalars = "".join(f", n{number} = {value}" for number, value in enumerate(self.scalars))
        lines = [
            f"load a tile of shape {self.shape} from {self.load.describe('src')}",
            *map(str, self.steps),
            f"store it to {self.store.describe('dst')}",
            f"i0 counts along axis 0, and so on; block < {self.blocks}{scalars}",
        ]
        if self.src_origin or self.dst_origin:
            lines.append(f"src points at element {self.src_origin} of its buffer, and dst at {self.dst_origin}")
        return "\n".join(lines)


def reach(addressing: Addressing, scope: Scope) -> Bounds:
    """Of the offsets of all lanes, masked or not."""
    terms = [scope.bounds(offset) for offset in addressing.offsets]
    return Bounds(sum(term.lo for term in terms), sum(term.hi for term in terms))


def _validate_shape(shape: Shape) -> None:
    require(1 <= len(shape) <= MOST_AXES, f"a tile has 1 to {MOST_AXES} axes")
    require(all(size > 0 and not size & size - 1 for size in shape), f"the sizes {shape} are not all powers of two")
    require(prod(shape) <= _MOST_LANES, f"a tile has at most {_MOST_LANES:,} elements")


def _validate_buffers(buffers: Sequence[Buffer]) -> None:
    roles = [(buffer.name, buffer.role) for buffer in buffers]
    wanted = [("src", "input"), ("dst", "output"), (TABLE, "input")]
    require(roles in (wanted[:2], wanted), f"the buffers must be the input src, the output dst, and any input {TABLE}")
    src, dst, *tables = buffers
    require(src.dtype == dst.dtype, f"a tile cannot turn {src.dtype} into {dst.dtype}")
    for table in tables:
        domain = table.domain
        is_bounded = isinstance(domain, Between) and all(
            isinstance(value, int) and 0 <= domain.lo <= value <= domain.hi < 1 << 31
            for value in (domain.lo, domain.hi, *table.values)
        )
        require(table.dtype == "i32" and is_bounded, f"{TABLE} must hold i32 within a domain that is not negative")


def _validate_addressing(addressing: Addressing, scope: Scope, buffer: Buffer, origin: int) -> None:
    is_short = max(len(addressing.offsets), len(addressing.mask)) <= _MOST_TERMS
    require(is_short, f"a load or store has at most {_MOST_TERMS} offsets and {_MOST_TERMS} comparisons")
    least = 0 if DTYPES[buffer.dtype].numpy.kind == "u" else -MOST_OTHER
    require(least <= addressing.other <= MOST_OTHER, f"other must be from {least} to {MOST_OTHER}")
    for comparison in addressing.mask:
        scope.check(comparison)
    is_inside = 0 <= origin <= buffer.length and reach(addressing, scope).within(-origin, buffer.length - 1 - origin)
    require(
        is_inside, f"{addressing.pointers(buffer.name)} may reach outside the {buffer.length} elements of its buffer"
    )
