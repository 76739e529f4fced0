"""Draws reshards."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

from msgspec.structs import replace

from stridefuzz.draw.generator import Generator, Traits
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.chips import CHIPS, TILE, Chip
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.reshard import (
    MAX_PAD_VALUE,
    Crop,
    Move,
    Padding,
    PageLayout,
    Reshard,
    Shape,
    Sharding,
    Space,
    Storage,
    Strategy,
    matrix_shape,
    round_up,
)

_STRATEGIES: tuple[Strategy, ...] = ("height", "width", "block")
_ALIGNMENTS = (16, 32, 64)
_MOST_ELEMENTS = 8192
# Longer than any packet.
_LONGEST_ROW_BYTES = 20 << 10
# Leaves room in L1 for the tensor before, and for scratch.
_MOST_SHARD_BYTES = 256 << 10
_MOST_TILES = 128
_UNDECIDED = Storage("host")


@dataclass(frozen=True)
class ReshardDomain:
    """What may be drawn. In each tuple, a shrink prefers what comes first."""

    chips: tuple[str, ...] = tuple(CHIPS)
    dtypes: tuple[str, ...] = ("i32", "f32", "bf16", "u16", "u32", "u8", "i8", "f8e4m3fn")
    spaces: tuple[Space, ...] = ("l1", "dram")
    layouts: tuple[PageLayout, ...] = ("row-major", "tile")
    #: A shard holds many rows in one bank at sizes where interleaving gives each its own, so it shrinks further.
    placements: tuple[str, ...] = (*_STRATEGIES, "interleaved")
    steps: tuple[str, ...] = ("move", "pad", "slice")
    #: Of a slice.
    longest_stride: int = 3
    #: The chance that a row, or a shard's row, is made a multiple of an alignment.
    aligned: float = 0.4
    may_refuse: bool = False


class ReshardDrawing:
    """Draws the parts of one case.

    A shape or a storage always takes the same choices, used or not, so that a shrink can change one and keep the rest.
    """

    def __init__(self, draw: Draw, domain: ReshardDomain, chip: Chip) -> None:
        self.draw, self._domain, self._chip = draw, domain, chip
        self.dtype = draw.choice(domain.dtypes)
        self._itemsize = DTYPES[self.dtype].bits // 8

    def shape(self) -> Shape:
        draw = self.draw
        rank = draw.choice((2, 1, 3, 4), weights=(10, 1, 2, 2))
        shape = [self._row(_LONGEST_ROW_BYTES if draw.feature("long rows", 0.04) else 256 * self._itemsize)]
        for most in (256, 4, 3):
            shape.insert(0, draw.size(1, min(most, max(_MOST_ELEMENTS // prod(shape), 2))))
        return tuple(shape[-rank:])

    def _row(self, most_bytes: int) -> int:
        """A width in elements. Many are a multiple of an alignment in bytes, or one element off."""
        draw = self.draw
        width, aligned = draw.size(1, most_bytes // self._itemsize), draw.flag(self._domain.aligned)
        rounded = round_up(width, self._alignment()) + draw.choice((0, 1, -1), weights=(6, 1, 1))
        return rounded if aligned else width

    def _alignment(self) -> int:
        return self.draw.choice(_ALIGNMENTS, weights=(3, 1, 1)) // self._itemsize

    def layout(self, shape: Shape) -> PageLayout:
        layouts = self._domain.layouts
        # A thin tensor takes far more tiles than its elements are worth.
        wanted = self.draw.feature("tiles", 0.4) and prod(matrix_shape(shape, "tile")) <= _MOST_TILES * TILE * TILE
        return layouts[0] if len(layouts) == 1 else "tile" if wanted else "row-major"

    def storage(self, shape: Shape, layout: PageLayout) -> Storage:
        draw, domain = self.draw, self._domain
        space = draw.choice(domain.spaces, weights=[2 if space == "l1" else 1 for space in domain.spaces])
        # DRAM's banks form one row, so its blocks would be width or height shards by another name.
        distinct = [placement for placement in domain.placements if (space, placement) != ("dram", "block")]
        placement = draw.choice(distinct or domain.placements)
        strategy = next((strategy for strategy in _STRATEGIES if strategy == placement), None)
        sharding = self._sharding(shape, space, layout, strategy or "height")
        return Storage(space, layout, sharding if strategy else None)

    def _sharding(self, shape: Shape, space: Space, layout: PageLayout, strategy: Strategy) -> Sharding:
        draw = self.draw
        height, width = (1, self._chip.dram_banks) if space == "dram" else self._chip.grid
        most = max(height, width) if draw.feature("large grids", 0.25) else 4
        grid = draw.size(1, min(height, most)), draw.size(1, min(width, most))
        is_offset = draw.feature("offset grids", 0.15) and space == "l1"
        origin = draw.integer(0, height - grid[0]) * is_offset, draw.integer(0, width - grid[1]) * is_offset
        sharding = Sharding(strategy, grid, (1, 1), "column" if draw.feature("column-major", 0.3) else "row", origin)
        matrix, unit = matrix_shape(shape, layout), TILE if layout == "tile" else 1

        def even_shard(sharding: Sharding) -> tuple[int, int]:
            down, across = sharding.parts
            return round_up(matrix[0], down * unit) // down, round_up(matrix[1], across * unit) // across

        rows, columns = even_shard(sharding)
        # Shards that are larger than they need be leave the last one short, and cores without any.
        taller = draw.feature("tall shards", 0.2) * draw.size(1, max(rows // unit, 2))
        wider = draw.feature("wide shards", 0.1) * draw.size(1, max(columns // unit, 2))
        multiple = max(draw.flag(self._domain.aligned) * self._alignment(), unit)
        if strategy != "width" and len(shape) > 1:
            rows += taller * unit
        if strategy != "height":
            columns = round_up(columns, multiple) + wider * unit
        if space == "l1" and rows * round_up(columns * self._itemsize, 16) > _MOST_SHARD_BYTES:
            sharding = Sharding(strategy, (height, width), (1, 1))
            rows, columns = even_shard(sharding)
        return replace(sharding, shard=(rows, columns))

    def _widths(self, shape: Shape) -> tuple[tuple[int, int], ...]:
        """The widths of a pad: on any side, or up to whole tiles."""
        draw, most = self.draw, (1, 1, 8, 24)[-len(shape) :]
        in_front = draw.feature("pads in front")
        # Each pad multiplies the size, so a large tensor only gets wider.
        if prod(shape) > _MOST_ELEMENTS:
            most = (0,) * (len(shape) - 1) + most[-1:]
        widths = [(draw.size(0, top * in_front), draw.size(0, top)) if draw.flag(0.6) else (0, 0) for top in most]
        if not any(map(any, widths)):
            widths[-1] = (0, draw.size(1, most[-1]))
        # Drawn last, so that a shrink saves no choices by padding to tiles.
        if draw.feature("pads to tiles", 0.15) and len(shape) > 1 and shape[-1] <= 256:
            return ((0, 0),) * (len(shape) - 2) + tuple((0, -size % TILE) for size in shape[-2:])
        return tuple(widths)

    def _ranges(self, shape: Shape) -> tuple[tuple[int, int, int], ...]:
        draw, ranges = self.draw, []
        for size in shape:
            start = draw.size(0, size - 1) if draw.flag() else 0
            stop = size - draw.size(0, size - start - 1) if draw.flag() else size
            ranges.append(
                (
                    start,
                    stop,
                    draw.integer(1, self._domain.longest_stride) if draw.feature("strided slices", 0.15) else 1,
                )
            )
        return tuple(ranges)

    def step(self, shape: Shape, storage: Callable[[str, Shape], Storage]) -> Move | Padding | Crop:
        """`storage` draws where the result lies, given the step's verb and the result's shape."""
        verbs = self._domain.steps
        verb = self.draw.choice(verbs, weights=[4 if verb == "move" else 1 for verb in verbs])
        step: Move | Padding | Crop = Move(_UNDECIDED)
        if verb == "pad":
            step = Padding(_UNDECIDED, self._widths(shape), self.draw.integer(0, MAX_PAD_VALUE))
        elif verb == "slice":
            step = Crop(_UNDECIDED, self._ranges(shape))
        return replace(step, to=storage(verb, step.result(shape)))

    def buffers(self, reshard: Reshard, values: tuple[int, ...] = ()) -> tuple[Buffer, Buffer]:
        src = Buffer("src", self.dtype, prod(reshard.shape), "input", values=values)
        return src, Buffer("dst", self.dtype, prod(reshard.stages()[-1].shape), "output")


def reshard_traits(case: Case[Reshard]) -> Traits:
    reshard = case.op
    last = reshard.steps[-1].to if reshard.steps else reshard.start
    spread = f"{last.sharding.strategy}-sharded" if last.sharding else "unsharded" if last.space == "host" else ""
    layout = f"{spread or 'interleaved'} {'tiles' if last.layout == 'tile' else 'rows'}"
    return Traits(case.buffers[0].dtype, len(reshard.shape), layout, prod(reshard.shape[:-1]))


class TensixGenerator(Generator[None]):
    trips_title = "rows"
    shapes = 8

    def __init__(self, domain: ReshardDomain) -> None:
        self._domain = domain

    def kernel(self, draw: Draw) -> None:
        return None

    def case(self, draw: Draw, kernel: None) -> Case[Reshard]:
        chip = draw.choice(self._domain.chips)
        drawing = ReshardDrawing(draw, self._domain, CHIPS[chip])
        first = shape = drawing.shape()
        start = drawing.storage(shape, drawing.layout(shape))
        steps: list[Move | Padding | Crop] = []
        # A flag before each further step lets a shrink drop any of them.
        while not steps or (len(steps) < 3 and draw.feature("chains", 0.25)):
            steps.append(drawing.step(shape, lambda _, result: drawing.storage(result, drawing.layout(result))))
            shape = steps[-1].result(shape)
        reshard = Reshard(first, start, tuple(steps))
        return Case(reshard, drawing.buffers(reshard), Knobs(chip=chip), self._domain.may_refuse)

    def traits(self, case: Case[Reshard]) -> Traits:
        return reshard_traits(case)
