"""Draws what a FlyDSL kernel is made of, short of its layouts."""

from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.flydsl.plan import (
    ELEMENT_TYPES,
    AtomBits,
    Bounds,
    Dynamic,
    FlyKnobs,
    Loop,
    Method,
    Misfit,
    Via,
)
from stridefuzz.generators import layouts
from stridefuzz.generators.flydsl.algebra import Recipe, draw_recipe
from stridefuzz.oracles.case.algebra import Coalesce
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.layout import Nested, Swizzle

_DTYPES = [DTYPES[name] for name in ELEMENT_TYPES]
# FlyDSL unrolls all that one thread does, and its time grows with that.
_MOST_ATOMS, _MOST_VECTOR = 12, 32


class KernelPlan(Struct):
    """A kernel with operands that do not fit has nothing else that may be refused, so a failure has one cause."""

    dtype: DType
    knobs: FlyKnobs
    misfit: Misfit | None = None
    #: How many elements the atom moves, and the shape of what it is given.
    lanes: int = 1
    atom_shape: Nested = 1
    #: Of a mode of that shape that has one element, where any stride must do.
    unit_stride: int = 1
    #: Of the other modes. There are no sizes where each case draws its own.
    groups: tuple[int, ...] = ()
    sizes: tuple[int, ...] | None = None
    swizzles: tuple[Swizzle | None, ...] = (None, None)
    predicated: bool = False
    #: The one of src and dst that is derived, or whose atom is strided.
    side: int = 0
    recipe: Recipe | None = None


def draw_plan(draw: Draw, dynamic: Dynamic) -> KernelPlan:
    """Choices are made even where they are not used, so that a shrink can switch one thing off and keep the rest."""
    # These mostly fail alike at every shape, so they get few of the kernels that run at many.
    refusable_share = 1 if dynamic == "none" else 0.2
    misfit = draw.choice(list(Misfit), weights=(7, 1, 2)) if draw.flag(0.18 * refusable_share) else None
    methods: tuple[Method, ...] = get_args(Method)[: {None: 5, Misfit.STRIDED: 3}.get(misfit, 2)]
    method = draw.choice(methods, weights=(4, 2, 3, 4, 1)[: len(methods)])
    knobs = FlyKnobs(method, buffer=draw.feature("buffer descriptors", 0.4), dynamic=dynamic)
    # Only an atom that fits can move whole bytes of 4-bit elements.
    packs = knobs.uses_atom and not misfit and draw.feature("4-bit types", 0.1 * refusable_share)
    plan = KernelPlan(draw.choice([dtype for dtype in _DTYPES if (dtype.bits < 8) == packs]), knobs, misfit)
    keep_static = draw.integer(0, (1 << 12) - 1) if draw.feature("partly static layouts", 0.3) else 0
    index_bits = draw.choice((32, 64), weights=(3, 1))
    other_width = draw.integer(0, (1 << 12) - 1) if draw.feature("mixed index widths", 0.3) else 0
    if dynamic != "none":
        dynamic = "strides" if method in ("copy", "vector") else dynamic
        plan.knobs = replace(
            knobs, dynamic=dynamic, keep_static=keep_static, index_bits=index_bits, other_width=other_width
        )
    if knobs.uses_atom:
        _draw_atom(draw, plan)
    if method != "vector":
        plan.swizzles = tuple(_swizzle(draw, plan.lanes) if draw.feature("swizzles", 0.15) else None for _ in range(2))
    if method == "tiled":
        _draw_tiling(draw, plan)
    elif method == "elements" and draw.feature("layout algebra", 0.9):
        plan.side, plan.recipe = draw.integer(0, 1), draw_recipe(draw)
        if dynamic == "shapes":
            # Modes of unknown size never merge, so each step multiplies their number, and FlyDSL's time by more.
            first, *rest = plan.recipe.steps
            plan.recipe.steps = (first, *(step for step in rest if Coalesce() in (first, step)))
    else:
        rank = draw.integer(method != "copy", 3)
        plan.groups = layouts.draw_groups(draw, rank) if rank else ()
        if plan.knobs.dynamic != "shapes":
            is_unrolled = method == "copy" or plan.knobs.via == "indexed"
            most = _MOST_ATOMS if is_unrolled else _MOST_VECTOR if method == "vector" else 256
            plan.sizes = layouts.draw_sizes(draw, rank, most, least=1)
    _draw_wording(draw, plan)
    _draw_passing(draw, plan)
    return plan


def _draw_wording(draw: Draw, plan: KernelPlan) -> None:
    """Other ways to write the same kernel."""
    knobs, is_tiled = plan.knobs, plan.knobs.method == "tiled"
    coordinates, reduced = draw.feature("coordinates", 0.4), draw.feature("reduced predicates", 0.5)
    recast, retiled = draw.feature("recast layouts", 0.3), draw.feature("retiled registers", 0.6)
    on_tensor, steps = draw.feature("algebra on tensors", 0.5), plan.recipe.steps if plan.recipe else ()
    store_bits = draw.choice([bits for bits in get_args(AtomBits) if bits >= plan.dtype.bits])
    if plan.misfit or plan.dtype.bits < 8:
        return
    plan.knobs = replace(
        knobs,
        coordinates=coordinates and (knobs.method == "elements" or (is_tiled and plan.predicated)),
        reduced=reduced and plan.predicated and (is_tiled or (knobs.method == "copy" and bool(plan.groups))),
        recast=recast and knobs.method in ("copy", "slices") and knobs.dynamic == "none",
        on_tensor=on_tensor and bool(steps) and not any(step.sorts_strides for step in steps),
    )
    if retiled and is_tiled and knobs.via in ("registers", "fragment"):
        plan.knobs = replace(plan.knobs, store_bits=min(store_bits, knobs.atom_bits))


def _draw_passing(draw: Draw, plan: KernelPlan) -> None:
    """How memory and work reach the kernel."""
    knobs, bits = plan.knobs, plan.dtype.bits
    bounds, loop = draw.choice(get_args(Bounds), (3, 2, 1, 2)), draw.choice(get_args(Loop), (4, 1, 2))
    tensors, soffset = draw.feature("tensor arguments", 0.4), draw.feature("soffset", 0.4)
    align = draw.choice((0, 4, 8, 16, 32, 64), (5, 1, 1, 3, 1, 1))
    if plan.misfit or bits < 8:
        return
    is_plain = not (plan.recipe or any(plan.swizzles) or knobs.recast)
    if bounds == "predicate" and (not plan.predicated or knobs.method == "tiled" or knobs.reduced):
        bounds = "given"
    if loop == "prefetch" and (
        knobs.method != "slices" or knobs.via not in ("registers", "fragment") or plan.predicated
    ):
        loop = "plain"
    soffset = soffset and knobs.buffer and knobs.uses_atom and is_plain
    plan.knobs = replace(
        knobs,
        bounds=bounds if knobs.buffer and is_plain and not soffset else "none",
        soffset=soffset,
        loop=loop if knobs.via != "shared" and knobs.method not in ("copy", "vector") else "none",
        tensors=tensors and is_plain and not soffset,
        align=align if align * 8 >= bits else 0,
    )


def _swizzle(draw: Draw, lanes: int) -> Swizzle:
    """One that moves whole atoms."""
    swizzle = layouts.draw_swizzle(draw)
    return replace(swizzle, base=swizzle.base % 3 + lanes.bit_length() - 1)


def _draw_atom(draw: Draw, plan: KernelPlan) -> None:
    least = plan.dtype.bits * (2 if plan.misfit in (Misfit.STRIDED, Misfit.SPLIT) else 1)
    bits = draw.choice([bits for bits in get_args(AtomBits) if bits >= least])
    plan.lanes = plan.atom_shape = lanes = bits // plan.dtype.bits
    if plan.misfit is Misfit.SIZE:
        size = draw.size(1, 3 * lanes)
        plan.atom_shape = size + (size >= lanes)
    elif plan.misfit is Misfit.SPLIT:
        inner = 1 << draw.integer(0, lanes.bit_length() - 1)
        plan.atom_shape = (inner, lanes // inner)
    elif plan.misfit is Misfit.STRIDED:
        plan.side = draw.integer(0, 1)
    plan.unit_stride = draw.choice((1, 0, 2, 3), weights=(6, 1, 1, 1))
    via: Via = draw.choice(get_args(Via))
    # A buffer atom moves only to and from registers, and a fragment would take after a strided operand.
    if (via == "direct" and plan.knobs.buffer) or (via == "fragment" and plan.misfit is Misfit.STRIDED):
        via = "registers"
    if via == "indexed" and (plan.knobs.method != "slices" or plan.misfit or plan.knobs.dynamic == "shapes"):
        via = "registers"
    swizzle = _swizzle(draw, lanes) if via == "shared" and draw.feature("swizzles") else None
    shared_swizzle = (swizzle.bits, swizzle.base, swizzle.shift) if swizzle else ()
    plan.knobs = replace(plan.knobs, atom_bits=bits, via=via, shared_swizzle=shared_swizzle)
    plan.predicated = plan.atom_shape == lanes and via != "indexed" and draw.feature("predicates", 0.4)


def _draw_tiling(draw: Draw, plan: KernelPlan) -> None:
    def pair(options: tuple[int, ...], weights: tuple[int, ...]) -> tuple[int, int]:
        return draw.choice(options, weights), draw.choice(options, weights)

    major = draw.choice((0, 1))
    rows, columns = pair((1, 2, 3), (6, 2, 1))
    plan.knobs = replace(
        plan.knobs,
        major=major,
        values=(rows, columns * plan.lanes) if major else (rows * plan.lanes, columns),
        threads=pair((1, 2, 3, 4, 8), (3, 4, 2, 2, 1)),
        repeats=pair((1, 2), (4, 1)),
    )
    if plan.knobs.dynamic != "shapes":
        plan.sizes = draw_matrix_shape(draw, plan)


def draw_matrix_shape(draw: Draw, plan: KernelPlan) -> tuple[int, ...]:
    """Whole tiles, less any that a predicate cuts off at the edges."""
    sizes = []
    for mode, tile in enumerate(plan.knobs.block_tile):
        count, unit = draw.integer(1, 3), plan.lanes if mode == plan.knobs.major else 1
        is_ragged = plan.predicated and draw.feature("ragged tiles")
        sizes.append(count * tile - (draw.size(0, tile - unit, multiple_of=unit) if is_ragged else 0))
    return tuple(sizes)
