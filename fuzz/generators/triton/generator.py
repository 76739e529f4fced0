"""Draws tiles, copies, pads and casts for the `triton` backend."""

from collections.abc import Callable
from typing import Protocol

from msgspec.structs import replace

from stridefuzz.backends.triton.knobs import TritonKnobs, is_fp8
from stridefuzz.draw.generator import Generator, Traits
from stridefuzz.generators import layouts
from stridefuzz.generators.program import features as program_features
from stridefuzz.generators.triton import features, moves
from stridefuzz.generators.triton.domain import admit
from stridefuzz.generators.triton.tiles import draw_tile_kernel
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Program
from stridefuzz.oracles.case.tile.operation import Tile


class Kernel(Protocol):
    def case(self, draw: Draw) -> Case:
        """Draws what varies at run time, so that few variants of the kernel are compiled."""


#: With their weights. Only tiles have source of their own, so only they keep showing the compiler something new.
_WORKS: dict[Callable[[Draw], Kernel], float] = {
    moves.draw_flat_copy: 1,
    moves.draw_tiled_copy: 1,
    moves.draw_described_copy: 1,
    moves.draw_pad: 0.5,
    moves.draw_cast: 1.5,
    draw_tile_kernel: 20,
}


class TritonGenerator(Generator[Kernel]):
    kernels, shapes, placements = 4, 16, 2
    specialised_to = 16

    def kernel(self, draw: Draw) -> Kernel:
        return draw.choice(list(_WORKS), list(_WORKS.values()))(draw)

    def case(self, draw: Draw, kernel: Kernel) -> Case:
        case = kernel.case(draw)
        # Each card has only some of the 8-bit floats.
        return replace(case, may_refuse=any(is_fp8(each.dtype) for each in case.buffers))

    def admit(self, case: Case) -> None:
        admit(case)

    def traits(self, case: Case) -> Traits:
        knobs, dtype = case.knobs.typed(TritonKnobs), case.buffers[0].dtype
        if isinstance(case.op, Tile):
            trips = -(-case.op.blocks // knobs.programs) if knobs.programs else 1
            return Traits(dtype, len(case.op.shape), "rearranged tile" if case.op.steps else "indexed tile", trips)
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
        if isinstance(case.op, Tile):
            return features.signature(case)
        knobs = case.knobs.typed(TritonKnobs)
        own = frozenset([knobs.style, *["transposed"] * knobs.transposed])
        return own | program_features.signature(case) if isinstance(case.op, Program) else own
