"""Draws copies, pads and casts for the `triton` backend."""

from typing import Literal, get_args

import msgspec
from msgspec import Struct

from stridefuzz.backends.triton import knobs as triton
from stridefuzz.backends.triton.knobs import DESCRIPTOR_ALIGN, ELEMENTS, PREDICATE, TritonKnobs
from stridefuzz.draw.generator import Generator, Traits
from stridefuzz.generators import layouts
from stridefuzz.generators.program import features as program_features
from stridefuzz.generators.program.casts import Sweep
from stridefuzz.generators.triton.domain import admit, nan_pattern
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import Layout, Swizzle, View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.steps import Pad

_Work = Literal["flat", "tiled", "descriptor", "pad", "cast"]
_EXTENTS = get_args(triton.Extent)
# The interpreter's time goes by the number of blocks, and a few of them meet every edge.
_MOST_BLOCKS = 3
_MOST_IN_TILE = 4096
_CASTS = [(source, target) for source in ELEMENTS for target in ELEMENTS if triton.has_cast(source, target)]
# Most of the work in a cast, and so most of the bugs, is in rounding one float to another.
_CAST_WEIGHTS = [(1, 3, 16)[DTYPES[source].is_float + DTYPES[target].is_float] for source, target in _CASTS]


class _Kernel(Struct):
    work: _Work
    dtype: DType
    knobs: TritonKnobs
    rank: int = 2
    swizzles: tuple[Swizzle | None, ...] = (None, None)
    is_predicated: bool = False
    #: The bit pattern that a pad fills with.
    fill: int = 0
    #: What a cast goes to.
    target: str = ""

    @property
    def width(self) -> int:
        return self.dtype.pattern.itemsize

    @property
    def stored_knobs(self) -> Knobs:
        return Knobs(msgspec.to_builtins(self.knobs))


class TritonGenerator(Generator[_Kernel]):
    kernels, shapes, placements = 8, 8, 2

    def kernel(self, draw: Draw) -> _Kernel:
        work = draw.choice(get_args(_Work), (3, 3, 2, 1, 4))
        if work == "cast":
            (source, target), columns = draw.choice(_CASTS, _CAST_WEIGHTS), draw.choice(_EXTENTS[-4:])
            return _Kernel(work, DTYPES[source], TritonKnobs(columns=columns, num_warps=_warps(draw)), target=target)
        dtype = DTYPES[draw.choice(ELEMENTS)]
        if work == "flat":
            programs = draw.choice(get_args(triton.Programs), (3, 1, 1, 1))
            knobs = TritonKnobs(columns=draw.choice(_EXTENTS[:11]), num_warps=_warps(draw), programs=programs)
            swizzles = tuple(layouts.draw_swizzle(draw) if draw.feature("swizzles", 0.12) else None for _ in range(2))
            return _Kernel(work, dtype, knobs, draw.integer(1, 4), swizzles, draw.feature("predicates", 0.3))
        transposed = work != "pad" and draw.feature("transposes")
        least = 1 if work == "tiled" else DESCRIPTOR_ALIGN * 8 // dtype.bits
        extents = [each for each in _EXTENTS if each <= triton.MOST_DESCRIBED]
        columns = draw.choice([each for each in extents if each >= least])
        rows = draw.choice(
            [each for each in extents if (least if transposed else 1) <= each <= _MOST_IN_TILE // columns]
        )
        knobs = TritonKnobs("tiled" if work == "tiled" else "descriptor", columns, rows, _warps(draw), transposed)
        if work == "pad":
            return _Kernel(work, dtype, knobs, fill=nan_pattern(dtype) if dtype.is_float and draw.flag() else 0)
        return _Kernel(work, dtype, knobs, draw.integer(2, 3) if work == "tiled" else 2)

    def case(self, draw: Draw, kernel: _Kernel) -> Case:
        if kernel.work == "cast":
            align = max(kernel.width, DTYPES[kernel.target].pattern.itemsize)
            case = Sweep(kernel.dtype.name, kernel.target).draw_case(draw, kernel.stored_knobs, align)
        else:
            case = {"pad": _pad, "descriptor": _described_copy}.get(kernel.work, _copy)(draw, kernel)
        # Each card has only some of the 8-bit floats.
        return msgspec.structs.replace(case, may_refuse=any(triton.is_fp8(each.dtype) for each in case.buffers))

    def admit(self, case: Case) -> None:
        admit(case)

    def traits(self, case: Case) -> Traits:
        knobs, dtype = case.knobs.typed(TritonKnobs), case.buffers[0].dtype
        if isinstance(case.op, Program):
            shape = case.op.shapes[-1]
            return Traits(dtype, len(shape), case.op.graph.steps[0].kind, -(-shape[-1] // knobs.columns))
        assert isinstance(case.op, Copy)
        src, dst = case.op.src.layout, case.op.dst.layout
        layout = "predicated" if case.op.predicate else layouts.layout_class(src, dst)
        columns = src.size if knobs.style == "flat" else src.sizes[0]
        return Traits(
            dtype, len(src.sizes), "descriptor" if knobs.style == "descriptor" else layout, -(-columns // knobs.columns)
        )

    def signature(self, case: Case) -> frozenset[str]:
        knobs = case.knobs.typed(TritonKnobs)
        own = frozenset([knobs.style, *["transposed"] * knobs.transposed])
        return own | program_features.signature(case) if isinstance(case.op, Program) else own


def _warps(draw: Draw) -> triton.Warps:
    return draw.choice(get_args(triton.Warps))


def _draw_extent(draw: Draw, block: int, least: int = 0, multiple_of: int = 1) -> int:
    return draw.size(least, _MOST_BLOCKS * block + 1, multiple_of)


def _copy(draw: Draw, kernel: _Kernel) -> Case:
    knobs = kernel.knobs
    if kernel.work == "flat":
        sizes = layouts.draw_sizes(draw, kernel.rank, 2 * _MOST_BLOCKS * knobs.columns)
    else:
        sizes = (_draw_extent(draw, knobs.columns), _draw_extent(draw, knobs.rows), draw.integer(1, 2))[: kernel.rank]
    src_strides = layouts.draw_strides(draw, sizes, negative=True, broadcast=True)
    dst_strides = layouts.draw_strides(draw, sizes, negative=True, broadcast=False)
    src = layouts.draw_view(draw, "src", Layout(sizes, src_strides, kernel.swizzles[0]))
    dst = layouts.draw_view(draw, "dst", Layout(sizes, dst_strides, kernel.swizzles[1]))
    predicate = layouts.draw_predicate(draw, src[0].layout.size) if kernel.is_predicated else ""
    buffers = _buffers(kernel, src[1], dst[1], kernel.width)
    if predicate:
        buffers += (Buffer(PREDICATE, "u8", len(predicate), "input", values=tuple(map(int, predicate))),)
    return Case(Copy(src[0], dst[0], predicate), buffers, kernel.stored_knobs)


def _described_copy(draw: Draw, kernel: _Kernel) -> Case:
    knobs, unit = kernel.knobs, DESCRIPTOR_ALIGN // kernel.width
    sizes = (_draw_extent(draw, knobs.columns, 1), _draw_extent(draw, knobs.rows, 1))

    def pitch(length: int) -> int:
        return (-(-length // unit) + draw.size(0, 3)) * unit

    src = Layout(sizes, (1, pitch(sizes[0])))
    dst = Layout(sizes, (pitch(sizes[1]), 1) if knobs.transposed else (1, pitch(sizes[0])))
    buffers = _buffers(kernel, src.reach()[1], dst.reach()[1], DESCRIPTOR_ALIGN)
    return Case(Copy(View("src", src), View("dst", dst)), buffers, kernel.stored_knobs)


def _buffers(kernel: _Kernel, src_length: int, dst_length: int, align: int) -> tuple[Buffer, ...]:
    dtype = kernel.dtype.name
    return Buffer("src", dtype, src_length, "input", align), Buffer("dst", dtype, dst_length, "output", align)


def _pad(draw: Draw, kernel: _Kernel) -> Case:
    """Blocks hang over each edge of the source, or lie wholly outside it."""
    knobs, unit = kernel.knobs, DESCRIPTOR_ALIGN // kernel.width
    shape = (draw.size(1, 2 * knobs.rows + 1), draw.size(unit, 2 * knobs.columns + unit, unit))
    low = (draw.size(0, knobs.rows + 1), draw.size(0, knobs.columns + unit, unit))
    high = (draw.size(0, knobs.rows + 1), draw.size(0, knobs.columns + 1))
    program = Program(
        Graph((Input(kernel.dtype.name, shape),), (Pad((0,), low, high, (0, 0), value=kernel.fill),), (1,))
    )
    return Case(program, program.buffers(DESCRIPTOR_ALIGN), kernel.stored_knobs)
