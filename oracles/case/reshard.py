"""The reshard family: a tensor goes from the host through some placements and back."""

from collections.abc import Sequence
from math import prod
from typing import Literal

from msgspec import Struct

from stridefuzz.oracles.case.buffer import MAX_ELEMENTS, Buffer
from stridefuzz.oracles.case.chips import TILE, Chip
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.operation import Operation

Shape = tuple[int, ...]
Space = Literal["dram", "l1", "host"]
PageLayout = Literal["row-major", "tile"]
Strategy = Literal["height", "width", "block"]

MAX_RANK, MAX_STEPS, MAX_GRID = 8, 16, 32
#: For all the tensors of a case, with their padding.
MAX_PADDED_BYTES = 1 << 30
# Every dtype holds the whole numbers up to this exactly.
MAX_PAD_VALUE = 15
_WIDEST_ALIGNMENT = 64


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def dimensions(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes))


def matrix_shape(shape: Shape, layout: PageLayout) -> tuple[int, int]:
    """A tensor as the matrix that is cut into shards: all its rows, with the last two axes padded to any tiles."""
    if layout == "row-major":
        return prod(shape[:-1]), shape[-1]
    *batch, height, width = (1, *shape)
    return prod(batch) * round_up(height, TILE), round_up(width, TILE)


class Sharding(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Each core of a rectangle holds one shard. In DRAM, the grid is one row of banks."""

    strategy: Strategy
    #: Rows and columns of cores.
    grid: tuple[int, int]
    #: Rows and columns of elements. The last shards may be short, and cores may be left with none.
    shard: tuple[int, int]
    #: Whether shards are dealt along the grid's rows or down its columns.
    orientation: Literal["row", "column"] = "row"
    #: The row and column of the first core.
    origin: tuple[int, int] = (0, 0)

    @property
    def parts(self) -> tuple[int, int]:
        """How many shards there is room for, down and across the tensor."""
        rows, columns = self.grid
        if self.strategy == "block":
            return (rows, columns) if self.orientation == "row" else (columns, rows)
        return (rows * columns, 1) if self.strategy == "height" else (1, rows * columns)

    def __str__(self) -> str:
        text = f"{self.strategy}-sharded in {dimensions(self.shard)} shards over a {dimensions(self.grid)} grid"
        if self.origin != (0, 0):
            text += f" from (x={self.origin[1]}, y={self.origin[0]})"
        return text + (", column by column" if self.orientation == "column" else "")


class Storage(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Where and how a tensor lies. On the host, its pages follow one another without gaps."""

    space: Space
    layout: PageLayout = "row-major"
    #: With none, pages are dealt in turn to all banks.
    sharding: Sharding | None = None

    def __str__(self) -> str:
        space = "host memory" if self.space == "host" else self.space.upper()
        spread = self.sharding or ("" if self.space == "host" else "interleaved")
        return ", ".join(filter(None, (space, "tiled" if self.layout == "tile" else self.layout, str(spread))))

    def validate(self, shape: Shape) -> None:
        if not (sharding := self.sharding):
            return
        if min(*sharding.grid, *sharding.shard) < 1 or min(sharding.origin) < 0:
            raise BadInput("a grid and a shard need positive sizes, and a grid starts at no negative core")
        if max(*sharding.grid, *sharding.origin) > MAX_GRID:
            raise BadInput(f"a grid is limited to {MAX_GRID} rows and columns")
        if self.layout == "tile" and any(size % TILE for size in sharding.shard):
            raise BadInput(f"a {dimensions(sharding.shard)} shard is not made of whole tiles")
        matrix = matrix_shape(shape, self.layout)
        if any(size * parts < total for size, parts, total in zip(sharding.shard, sharding.parts, matrix, strict=True)):
            raise BadInput(f"{dimensions(matrix)} elements do not fit when {sharding}")

    def fits(self, chip: Chip) -> bool:
        """Whether the chip has the cores or banks that it names."""
        if not self.sharding or self.space == "host":
            return True
        (rows, columns), (top, left) = self.sharding.grid, self.sharding.origin
        height, width = chip.grid if self.space == "l1" else (1, chip.dram_banks)
        return top + rows <= height and left + columns <= width

    def most_bytes(self, shape: Shape, itemsize: int) -> int:
        """A bound on what the tensor takes with its padding."""
        rows, columns = self.sharding.shard if self.sharding else matrix_shape(shape, self.layout)
        shards = prod(self.sharding.grid) if self.sharding else 1
        return shards * rows * round_up(columns * itemsize, _WIDEST_ALIGNMENT)


class ReshardStep(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="step"):
    """Makes a new tensor out of the one before."""

    to: Storage

    @property
    def verb(self) -> str:
        return str(self.__struct_config__.tag)

    def result(self, shape: Shape) -> Shape:
        return shape

    def validate(self, shape: Shape) -> None:
        pass

    def __str__(self) -> str:
        return self.verb


class Move(ReshardStep, frozen=True, tag="move"):
    pass


class Padding(ReshardStep, frozen=True, tag="pad"):
    #: How many elements go before and after each axis.
    widths: tuple[tuple[int, int], ...]
    value: int = 0

    def result(self, shape: Shape) -> Shape:
        return tuple([size + before + after for size, (before, after) in zip(shape, self.widths, strict=True)])

    def validate(self, shape: Shape) -> None:
        if len(self.widths) != len(shape) or min(map(min, self.widths)) < 0:
            raise BadInput(f"a pad of a {dimensions(shape)} tensor needs {len(shape)} pairs of widths, none negative")
        if not 0 <= self.value <= MAX_PAD_VALUE:
            raise BadInput(f"a pad's value must be from 0 to {MAX_PAD_VALUE}")

    def __str__(self) -> str:
        return f"pad by {list(self.widths)} with {self.value}"


class Crop(ReshardStep, frozen=True, tag="slice"):
    #: The start, stop and step of each axis.
    ranges: tuple[tuple[int, int, int], ...]

    def result(self, shape: Shape) -> Shape:
        return tuple([len(range(*axis)) for axis in self.ranges])

    def validate(self, shape: Shape) -> None:
        if len(self.ranges) != len(shape) or not all(
            0 <= start < stop <= size and 0 < step <= MAX_ELEMENTS
            for (start, stop, step), size in zip(self.ranges, shape, strict=True)
        ):
            raise BadInput(f"cannot {self} out of a {dimensions(shape)} tensor")

    def __str__(self) -> str:
        axes = (f"{start}:{stop}" + (f":{step}" if step != 1 else "") for start, stop, step in self.ranges)
        return f"slice [{', '.join(axes)}]"


class Stage(Struct, frozen=True):
    """The tensor that step `number` leaves. Step 1 is the write from the host."""

    number: int
    shape: Shape
    step: ReshardStep
    name: str


class Reshard(Operation, frozen=True, tag="reshard"):
    """The host writes the buffer `src` to `start`, the steps follow, and it reads the last tensor back into `dst`."""

    shape: Shape
    start: Storage
    steps: tuple[Move | Padding | Crop, ...] = ()

    def stages(self) -> list[Stage]:
        stages = [Stage(1, self.shape, Move(self.start), "t1")]
        for number, step in enumerate(self.steps, 2):
            stages.append(Stage(number, step.result(stages[-1].shape), step, f"t{number}"))
        return stages

    def validate(self, buffers: Sequence[Buffer]) -> None:
        if [(buffer.name, buffer.role) for buffer in buffers] != [("src", "input"), ("dst", "output")]:
            raise BadInput("a reshard has two buffers: the input src and the output dst")
        src, dst = buffers
        if src.dtype != dst.dtype or DTYPES[src.dtype].bits < 8:
            raise BadInput("src and dst need one dtype, of whole bytes")
        if not 0 < len(self.shape) <= MAX_RANK or min(self.shape) < 1 or len(self.steps) > MAX_STEPS:
            raise BadInput(f"a reshard has 1 to {MAX_RANK} axes, none of them empty, and at most {MAX_STEPS} steps")
        shape, padded = self.shape, 0
        for step in (Move(self.start), *self.steps):
            step.validate(shape)
            shape = step.result(shape)
            step.to.validate(shape)
            padded += step.to.most_bytes(shape, DTYPES[src.dtype].bits // 8)
            if (step.to.space == "host") != (self.start.space == "host"):
                raise BadInput("the tensors of a reshard lie either all on the host or all on the device")
        if padded > MAX_PADDED_BYTES:
            raise BadInput(f"the padded tensors take {padded:,} bytes; the limit is {MAX_PADDED_BYTES >> 20} MiB")
        if (src.length, dst.length) != (prod(self.shape), prod(shape)):
            raise BadInput(f"src and dst must have {prod(self.shape):,} and {prod(shape):,} elements")

    def describe(self) -> str:
        lines, before = [], "src"
        for stage in self.stages():
            action = "write" if stage.number == 1 else str(stage.step)
            result = f"{stage.name}: {dimensions(stage.shape)} in {stage.step.to}"
            lines.append(f"step {stage.number}: {action}, from {before} to {result}")
            before = stage.name
        return "\n".join([*lines, f"step {len(lines) + 1}: read back, from {before} to dst"])
