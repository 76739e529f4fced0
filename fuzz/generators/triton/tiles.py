"""Draws the tile family: a kernel with its own source, and then its scalars and its number of blocks."""

from collections.abc import Iterator
from math import prod
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.triton.knobs import ELEMENTS, Programs, Stages, TritonKnobs, Warps, is_fp8, stored
from stridefuzz.generators.triton.addressing import draw_load, draw_store
from stridefuzz.generators.triton.indices import Indices
from stridefuzz.generators.triton.variants import DIVISOR
from stridefuzz.oracles.case.buffer import Between, Buffer
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.tile import steps
from stridefuzz.oracles.case.tile.bounds import Bounds, Scope
from stridefuzz.oracles.case.tile.index import TABLE, Lookup, nodes
from stridefuzz.oracles.case.tile.operation import MOST_AXES, Tile, reach
from stridefuzz.oracles.case.tile.steps import AnyStep, Shape

_Step = Literal["reshape", "permute", "flip", "broadcast", "gather", "join", "split"]
# A move cares only for the width, and a card may lack an 8-bit float.
_DTYPES = [DTYPES[name] for name in ELEMENTS if not is_fp8(name)]
# For tiles of 1, 2, 4 and so on elements. A thread loads a vector only if the tile has more of them than threads.
_SIZE_WEIGHTS = (0.1, 0.2, 0.3, 0.4, 0.6, 0.6, 1.5, 5, 8, 9, 7, 2)
_MOST_LANES, _MOST_STEPS, _MOST_BLOCKS, _MOST_SCALARS = 4096, 4, 6, 2
# The time to compile grows with the elements that a thread holds, and for a gather with their square.
_MOST_IN_WARP = 32 * 16
_WARPS: tuple[Warps, ...] = (1, 2, 4, 8)
_TABLE_LENGTH, _TABLE_VALUES = 512, Bounds(0, 63)


class _ScalarKind(Struct, frozen=True):
    """Values for which Triton compiles one variant."""

    is_multiple: bool
    is_signed: bool

    @property
    def bounds(self) -> Bounds:
        least, most = (DIVISOR, 16 * DIVISOR) if self.is_multiple else (2, 4 * DIVISOR - 1)
        return Bounds(-most if self.is_signed else least, most)

    def value(self, draw: Draw) -> int:
        magnitude = draw.size(max(self.bounds.lo, 0), self.bounds.hi, DIVISOR if self.is_multiple else 1)
        value = -magnitude if self.is_signed and draw.flag() else magnitude
        return value if self.is_multiple or (value != 1 and value % DIVISOR) else value + 2


class TileKernel(Struct):
    #: With the most blocks, and no scalars yet.
    tile: Tile
    dtype: DType
    knobs: TritonKnobs
    scalars: tuple[_ScalarKind, ...]
    #: Of both buffers, in bytes.
    align: int

    def case(self, draw: Draw) -> Case:
        # A count of 1 would be another variant of a kernel that takes it.
        blocks = draw.integer(2 if self.knobs.programs else 1, self.tile.blocks)
        tile = replace(self.tile, blocks=blocks, scalars=tuple(kind.value(draw) for kind in self.scalars))
        has_lookup = any(isinstance(node, Lookup) for node in nodes(*(index for index, _ in tile.indices())))
        table = Buffer(TABLE, "i32", _TABLE_LENGTH, "input", DIVISOR, domain=Between(*_TABLE_VALUES))
        tables = (table,) if has_lookup else ()
        src_origin, src_length = _room([reach(load, tile.scope(shape, tables)) for load, shape in tile.loads()])
        dst_origin, dst_length = _room([reach(tile.store, tile.scope(tile.shapes[-1], tables))])
        buffers = (
            Buffer("src", self.dtype.name, src_length, "input", self.align),
            Buffer("dst", self.dtype.name, dst_length, "output", self.align),
        )
        return Case(replace(tile, src_origin=src_origin, dst_origin=dst_origin), buffers + tables, stored(self.knobs))


def _room(reaches: list[Bounds]) -> tuple[int, int]:
    """The element that the pointer points at, which is aligned as the buffer is, and the buffer's length."""
    origin = -(min(0, *(each.lo for each in reaches)) // DIVISOR) * DIVISOR
    return origin, origin + max(0, *(each.hi for each in reaches)) + 1


def draw_tile_kernel(draw: Draw) -> TileKernel:
    dtype = draw.choice(_DTYPES)
    align = dtype.pattern.itemsize if draw.feature("unaligned tiles", 0.08) else DIVISOR
    warps = draw.choice(_WARPS, (8, 2, 2, 0.7))
    with draw.span("loop"):
        programs: Programs = draw.choice(get_args(Programs)[1:]) if draw.feature("loops", 0.2) else 0
        stages: Stages = draw.choice(get_args(Stages)) if programs else 1
        blocks = _MOST_BLOCKS if programs else 3 if draw.flag() else 1
    scalars = tuple(_scalar_kinds(draw))
    with draw.span("shape"):
        shape = _split(draw, draw.choice(range(len(_SIZE_WEIGHTS)), _SIZE_WEIGHTS), (5, 5, 1))
    scope = Scope(shape, blocks, tuple(kind.bounds for kind in scalars), _TABLE_LENGTH, _TABLE_VALUES)
    with draw.span("load"):
        load = draw_load(draw, scope, dtype)
    drawn = list[AnyStep]()
    for _ in range(_MOST_STEPS):
        with draw.span("step"):
            if not draw.feature("steps", 0.65):
                break
            for step in _steps(draw, scope, dtype):
                drawn.append(step)
                scope = replace(scope, shape=step.result(scope.shape))
    with draw.span("store"):
        tile = Tile(shape, load, draw_store(draw, scope), tuple(drawn), blocks)
    warps = next(each for each in _WARPS if each >= warps and each * _MOST_IN_WARP >= max(map(prod, tile.shapes)))
    return TileKernel(tile, dtype, TritonKnobs(num_warps=warps, programs=programs, stages=stages), scalars, align)


def _scalar_kinds(draw: Draw) -> Iterator[_ScalarKind]:
    for _ in range(_MOST_SCALARS):
        with draw.span("scalar"):
            if not draw.flag(0.6):
                return
            kind = _ScalarKind(is_multiple=not draw.flag(0.35), is_signed=draw.feature("negative scalars", 0.3))
        yield kind


def _split(draw: Draw, bits: int, rank_weights: tuple[float, ...]) -> Shape:
    """A shape of 2**bits elements."""
    sizes = []
    for _ in range(draw.choice(range(len(rank_weights)), rank_weights)):
        taken = draw.choice(range(bits + 1), [1 if 0 < each < bits - 1 else 0.3 for each in range(bits + 1)])
        sizes.append(1 << taken)
        bits -= taken
    return (*sizes, 1 << bits)


def _steps(draw: Draw, scope: Scope, dtype: DType) -> list[AnyStep]:
    """One step, with any that it needs before it. None if the tile does not suit the kind that is drawn."""
    shape, kind = scope.shape, draw.choice(get_args(_Step), (3, 3, 1.5, 1.5, 3, 2.5, 2.5))
    rank, lanes = len(shape), prod(shape)
    bits, room = lanes.bit_length() - 1, (_MOST_LANES // lanes).bit_length() - 1
    if kind == "reshape":
        return [steps.Reshape(_split(draw, bits, (2, 3, 2, 1)))]
    if kind == "permute":
        before: list[AnyStep] = [steps.Reshape(_split(draw, bits, (0, 3, 2, 1)))] if rank == 1 else []
        axes = list(range(len(before[0].result(shape) if before else shape)))[::-1]
        return [*before, steps.Permute(tuple(axes.pop(draw.integer(0, len(axes) - 1)) for _ in range(len(axes))))]
    if kind == "flip":
        return [steps.Flip(draw.integer(0, rank - 1))]
    if kind == "gather":
        axis = draw.integer(0, rank - 1)
        size = max(shape[axis] * draw.choice((4, 2, 1, 8), (5, 1, 1, 1 if room else 0)) // 4, 1)
        size = size if room else min(size, shape[axis])
        indices = Indices(draw, replace(scope, shape=(*shape[:axis], size, *shape[axis + 1 :])))
        return [steps.Gather(axis, size, indices.below(indices.chain(indices.range(axis), 0.7), shape[axis]))]
    if kind == "split":
        return _halved(draw, shape) if bits else []
    if not room or rank == MOST_AXES:
        return []
    if kind == "broadcast":
        return [steps.Broadcast(draw.integer(0, rank), 1 << draw.integer(1, min(room, 4)))]
    return [steps.Join(draw_load(draw, scope, dtype))]


def _halved(draw: Draw, shape: Shape) -> list[AnyStep]:
    """Into every other element, or into the first and the second half."""
    split, half = steps.Split(draw.integer(0, 1)), prod(shape) // 2
    if draw.flag(0.3):
        return [steps.Reshape((2, half)), steps.Permute((1, 0)), split]
    if len(shape) > 1 and shape[-1] == 2:
        return [split]
    is_rowwise = shape[-1] > 1 and len(shape) < MOST_AXES
    return [steps.Reshape((*shape[:-1], shape[-1] // 2, 2) if is_rowwise else (half, 2)), split]
