"""Draws copies, pads and casts, which run on the backend's fixed kernels.

Triton specialises those on every size and stride. So the largest case is drawn with the kernel, and the others are
parts of it.
"""

from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.triton import knobs as triton
from stridefuzz.backends.triton.knobs import DESCRIPTOR_ALIGN, ELEMENTS, PREDICATE, TritonKnobs, stored
from stridefuzz.generators import layouts
from stridefuzz.generators.program.casts import Sweep
from stridefuzz.generators.triton.domain import nan_pattern
from stridefuzz.generators.triton.variants import DIVISOR, draw_smaller
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.steps import Pad

_EXTENTS = get_args(triton.Extent)
# A few blocks meet every edge.
_MOST_BLOCKS = 3
_MOST_IN_TILE = 4096
_CASTS = [(source, target) for source in ELEMENTS for target in ELEMENTS if triton.has_cast(source, target)]
# Most of the work in a cast, and so most of the bugs, is in rounding one float to another.
_CAST_WEIGHTS = [(1, 3, 16)[DTYPES[source].is_float + DTYPES[target].is_float] for source, target in _CASTS]


class CastKernel(Struct):
    sweep: Sweep
    knobs: TritonKnobs
    align: int

    def case(self, draw: Draw) -> Case:
        return self.sweep.draw_case(draw, stored(self.knobs), self.align)


class CopyKernel(Struct):
    largest: Case[Copy]

    def case(self, draw: Draw) -> Case:
        copy, (src, dst, *predicate) = self.largest.op, self.largest.buffers
        sizes = tuple(draw_smaller(draw, size, least=1) for size in copy.src.layout.sizes)
        views = [replace(view, layout=replace(view.layout, shape=sizes)) for view in (copy.src, copy.dst)]
        buffers = [
            replace(buffer, length=view.offset + view.layout.reach()[1])
            for buffer, view in zip((src, dst), views, strict=True)
        ]
        return replace(self.largest, op=Copy(views[0], views[1], copy.predicate), buffers=(*buffers, *predicate))


class PadKernel(Struct):
    dtype: DType
    knobs: TritonKnobs
    #: Of the largest source, and of the result.
    shape: tuple[int, int]
    padded: tuple[int, int]
    low: tuple[int, int]
    #: A bit pattern.
    fill: int

    def case(self, draw: Draw) -> Case:
        units = (1, _unit(self.dtype))
        shape = tuple(draw_smaller(draw, size, unit, unit) for size, unit in zip(self.shape, units, strict=True))
        low = tuple(draw_smaller(draw, size, 0, unit) for size, unit in zip(self.low, units, strict=True))
        high = tuple(
            draw_smaller(draw, padded, before + size) - before - size
            for padded, before, size in zip(self.padded, low, shape, strict=True)
        )
        pad = Pad((0,), low, high, (0, 0), value=self.fill)
        program = Program(Graph((Input(self.dtype.name, shape),), (pad,), (1,)))
        return Case(program, program.buffers(DESCRIPTOR_ALIGN), stored(self.knobs))


def draw_cast(draw: Draw) -> CastKernel:
    (source, target), columns = draw.choice(_CASTS, _CAST_WEIGHTS), draw.choice(_EXTENTS[-4:])
    knobs = TritonKnobs(columns=columns, num_warps=_warps(draw))
    return CastKernel(Sweep(source, target), knobs, _align(draw, DTYPES[source], DTYPES[target]))


def draw_flat_copy(draw: Draw) -> CopyKernel:
    dtype, programs = DTYPES[draw.choice(ELEMENTS)], draw.choice(get_args(triton.Programs), (3, 1, 1, 1))
    knobs = TritonKnobs(columns=draw.choice(_EXTENTS[:11]), num_warps=_warps(draw), programs=programs)
    sizes = layouts.draw_sizes(draw, draw.integer(1, 4), 2 * _MOST_BLOCKS * knobs.columns)
    src, dst = (
        replace(layout, swizzle=layouts.draw_swizzle(draw)) if draw.feature("swizzles", 0.12) else layout
        for layout in _layouts(draw, sizes)
    )
    predicate = layouts.draw_predicate(draw, src.size) if draw.feature("predicates", 0.3) else ""
    return _strided_copy(draw, dtype, knobs, src, dst, predicate)


def draw_tiled_copy(draw: Draw) -> CopyKernel:
    dtype = DTYPES[draw.choice(ELEMENTS)]
    knobs = _block(draw, "tiled", 1, transposed=draw.feature("transposes"))
    sizes = (_extent(draw, knobs.columns), _extent(draw, knobs.rows), draw.integer(1, 2))[: draw.integer(2, 3)]
    return _strided_copy(draw, dtype, knobs, *_layouts(draw, sizes), predicate="")


def draw_described_copy(draw: Draw) -> CopyKernel:
    dtype = DTYPES[draw.choice(ELEMENTS)]
    unit = _unit(dtype)
    knobs = _block(draw, "descriptor", unit, transposed=draw.feature("transposes"))
    sizes = (_extent(draw, knobs.columns, 1), _extent(draw, knobs.rows, 1))

    def pitch(length: int) -> int:
        return (-(-length // unit) + draw.size(0, 3)) * unit

    src = Layout(sizes, (1, pitch(sizes[0])))
    dst = Layout(sizes, (pitch(sizes[1]), 1) if knobs.transposed else (1, pitch(sizes[0])))
    buffers = _buffers(dtype, src.reach()[1], dst.reach()[1], DESCRIPTOR_ALIGN)
    return CopyKernel(Case(Copy(View("src", src), View("dst", dst)), buffers, stored(knobs)))


def draw_pad(draw: Draw) -> PadKernel:
    """Blocks hang over each edge of the source, or lie wholly outside it."""
    dtype = DTYPES[draw.choice(ELEMENTS)]
    unit = _unit(dtype)
    knobs = _block(draw, "descriptor", unit, transposed=False)
    fill = nan_pattern(dtype) if dtype.is_float and draw.flag() else 0
    shape = (draw.size(1, 2 * knobs.rows + 1), draw.size(unit, 2 * knobs.columns + unit, unit))
    low = (draw.size(0, knobs.rows + 1), draw.size(0, knobs.columns + unit, unit))
    padded = (low[0] + shape[0] + draw.size(0, knobs.rows + 1), low[1] + shape[1] + draw.size(0, knobs.columns + 1))
    return PadKernel(dtype, knobs, shape, padded, low, fill)


def _unit(dtype: DType) -> int:
    """The rows of a descriptor are a multiple of this many elements."""
    return DESCRIPTOR_ALIGN // dtype.pattern.itemsize


def _warps(draw: Draw) -> triton.Warps:
    return draw.choice(get_args(triton.Warps))


def _align(draw: Draw, *dtypes: DType) -> int:
    return DIVISOR if draw.flag() else max(dtype.pattern.itemsize for dtype in dtypes)


def _extent(draw: Draw, block: int, least: int = 0) -> int:
    return draw.size(least, _MOST_BLOCKS * block + 1)


def _block(draw: Draw, style: Literal["tiled", "descriptor"], least: int, *, transposed: bool) -> TritonKnobs:
    extents = [each for each in _EXTENTS if each <= triton.MOST_DESCRIBED]
    columns = draw.choice([each for each in extents if each >= least])
    rows = draw.choice([each for each in extents if (least if transposed else 1) <= each <= _MOST_IN_TILE // columns])
    return TritonKnobs(style, columns, rows, _warps(draw), transposed)


def _layouts(draw: Draw, sizes: tuple[int, ...]) -> tuple[Layout, Layout]:
    src = Layout(sizes, layouts.draw_strides(draw, sizes, negative=True, broadcast=True))
    return src, Layout(sizes, layouts.draw_strides(draw, sizes, negative=True, broadcast=False))


def _strided_copy(draw: Draw, dtype: DType, knobs: TritonKnobs, src: Layout, dst: Layout, predicate: str) -> CopyKernel:
    (source, src_length), (target, dst_length) = (
        layouts.draw_view(draw, "src", src),
        layouts.draw_view(draw, "dst", dst),
    )
    buffers = _buffers(dtype, src_length, dst_length, _align(draw, dtype))
    if predicate:
        buffers += (Buffer(PREDICATE, "u8", len(predicate), "input", values=tuple(map(int, predicate))),)
    return CopyKernel(Case(Copy(source, target, predicate), buffers, stored(knobs)))


def _buffers(dtype: DType, src_length: int, dst_length: int, align: int) -> tuple[Buffer, ...]:
    return Buffer("src", dtype.name, src_length, "input", align), Buffer("dst", dtype.name, dst_length, "output", align)
