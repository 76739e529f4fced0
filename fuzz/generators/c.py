"""Draws copies for the `c` backend."""

from typing import get_args

from msgspec import Struct

from stridefuzz.backends.c import plan
from stridefuzz.backends.c.backend import STAGE
from stridefuzz.draw.generator import Generator, Traits
from stridefuzz.generators import layouts
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import COMMON_DTYPES, DTYPES, DType
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import Layout, Swizzle
from stridefuzz.oracles.case.model import Case

MOST_ELEMENTS = 4096


class _Kernel(Struct):
    dtype: DType
    groups: tuple[int, ...]
    src_swizzle: Swizzle | None
    dst_swizzle: Swizzle | None
    predicated: bool
    knobs: Knobs


class CGenerator(Generator[_Kernel]):
    kernels, shapes, placements = 6, 32, 8

    def kernel(self, draw: Draw) -> _Kernel:
        dtype = draw.choice(list(COMMON_DTYPES.values()))
        knobs = plan.CopyKnobs(
            vector=draw.choice(get_args(plan.VectorBytes)),
            unroll=draw.choice(get_args(plan.Unroll)),
            peel=draw.feature("peel"),
            tail=draw.choice(get_args(plan.Tail)),
            staged=draw.feature("stage", 0.25),
            opt=draw.setting("optimisation", get_args(plan.Optimisation)),
        )
        groups = layouts.draw_groups(draw, draw.choice((1, 2, 3, 4), weights=(4, 3, 2, 1)))
        src, dst = (layouts.draw_swizzle(draw) if draw.feature("swizzles", 0.12) else None for _ in range(2))
        return _Kernel(dtype, groups, src, dst, draw.feature("predicates", 0.2), Knobs.of(knobs))

    def case(self, draw: Draw, kernel: _Kernel) -> Case[Copy]:
        dtype, groups = kernel.dtype, kernel.groups
        sizes = layouts.draw_sizes(draw, sum(groups), MOST_ELEMENTS)
        shape, align = layouts.nest(sizes, groups), dtype.pattern.itemsize
        src_strides = layouts.draw_strides(draw, sizes, negative=True, broadcast=True)
        dst_strides = layouts.draw_strides(draw, sizes, negative=True, broadcast=False)
        src_layout = Layout(shape, layouts.nest(src_strides, groups), kernel.src_swizzle)
        dst_layout = Layout(shape, layouts.nest(dst_strides, groups), kernel.dst_swizzle)
        src, src_length = layouts.draw_view(draw, "src", src_layout)
        dst, dst_length = layouts.draw_view(draw, "dst", dst_layout)
        buffers = [
            Buffer("src", dtype.name, src_length, "input", align),
            Buffer("dst", dtype.name, dst_length, "output", align),
        ]
        if kernel.knobs["staged"]:
            buffers.append(Buffer(STAGE, "u8", 2 * align, "scratch", align))
        predicate = layouts.draw_predicate(draw, src_layout.size) if kernel.predicated else ""
        return Case(Copy(src, dst, predicate), tuple(buffers), kernel.knobs)

    def traits(self, case: Case[Copy]) -> Traits:
        copy, knobs = case.op, case.knobs.typed(plan.CopyKnobs)
        dtype, sizes = DTYPES[case.buffers[0].dtype], copy.src.layout.sizes
        layout = "predicated" if copy.predicate else layouts.layout_class(copy.src.layout, copy.dst.layout)
        lanes = max(knobs.vector * 8 // dtype.bits, 1) * knobs.unroll if layout == "contiguous" else 1
        return Traits(dtype.name, len(sizes), layout, sizes[0] // lanes)
