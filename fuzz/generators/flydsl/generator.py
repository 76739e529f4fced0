"""Draws copies for the `flydsl` backend."""

from math import prod
from typing import get_args

import msgspec
from msgspec.structs import replace

from stridefuzz.backends.flydsl import plan as fly
from stridefuzz.backends.flydsl.plan import Dynamic, FlyKnobs, Misfit
from stridefuzz.backends.flydsl.validation import validate
from stridefuzz.draw.generator import Generator, Traits
from stridefuzz.generators import layouts
from stridefuzz.generators.flydsl.plans import KernelPlan, draw_matrix_shape, draw_plan
from stridefuzz.oracles.case.algebra import Derivation, Step
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import Layout, Nested, View, flatten
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.meaning import algebra

_MOST_BLOCKS = 512
# What FlyDSL declares for dynamic shared memory.
_SHARED_ALIGN = 1024


class FlyDSLGenerator(Generator[KernelPlan | None]):
    """A dynamic kernel runs at `shapes` shapes. A static one has but one, so each of its cases is another kernel."""

    kernels, shapes, placements = 10, 8, 1

    def kernel(self, draw: Draw) -> KernelPlan | None:
        dynamic = draw.choice(get_args(Dynamic), weights=(4, 2, 4))
        return None if dynamic == "none" else draw_plan(draw, dynamic)

    def case(self, draw: Draw, kernel: KernelPlan | None) -> Case[Copy]:
        plan = kernel or draw_plan(draw, "none")
        dtype, knobs = plan.dtype, plan.knobs
        pair, derivations = _draw_derived(draw, plan) if plan.recipe else (_draw_layouts(draw, plan), [None, None])
        views, buffers = [], []
        align = max(knobs.atom_bits // 8 if knobs.uses_atom else dtype.bits // 8, knobs.align)
        # A tensor's pointer is that of its first element.
        unit = max(plan.lanes, knobs.align * 8 // dtype.bits * knobs.tensors)
        for name, role, layout, swizzle in zip(("src", "dst"), ("input", "output"), pair, plan.swizzles, strict=True):
            layout = replace(layout, swizzle=swizzle)
            low, high = layout.reach()
            lead = draw.size(0, 9) if knobs.soffset or draw.feature("offsets", 0.6 if knobs.align else 0.2) else 0
            offset = (lead - low // unit) * unit
            views.append(View(name, layout, offset))
            buffers.append(Buffer(name, dtype.name, offset + high, role, align))  # type: ignore[arg-type]
        copy = Copy(views[0], views[1], _draw_predicate(draw, plan, pair[0]), *derivations)
        if knobs.bounds == "predicate":
            offsets = fly.offsets_of(copy.dst.layout)
            starts = sorted(offsets[:: plan.lanes].tolist())
            end = starts[-1 - draw.size(0, len(starts) - 1)]
            copy = replace(copy, predicate="".join("01"[offset < end] for offset in offsets.tolist()))
        case = Case(copy, tuple(buffers), Knobs(msgspec.to_builtins(knobs)), may_refuse=plan.misfit is not None)
        if knobs.via == "shared":
            length = knobs.shared_length(fly.staged(case, knobs))
            shared = Buffer(fly.SHARED, dtype.name, length, "scratch", _SHARED_ALIGN, space="shared")
            case = replace(case, buffers=(*buffers, shared))
        return case

    def traits(self, case: Case[Copy]) -> Traits:
        copy, knobs = case.op, case.knobs.typed(FlyKnobs)
        src = copy.src.layout
        layout = "misfit" if case.may_refuse else "derived" if copy.derived else "predicated" if copy.predicate else ""
        trips = src.size // max(fly.lanes(case, knobs), 1) if knobs.uses_atom else src.size
        return Traits(
            case.buffers[0].dtype, len(src.sizes), layout or layouts.layout_class(src, copy.dst.layout), trips
        )

    def admit(self, case: Case[Copy]) -> None:
        validate(case)
        for view, derivation in case.op.derived:
            derived, layout = algebra.derive(derivation), view.layout
            if derived.size != layout.size or algebra.table(derived) != algebra.table(layout):
                raise BadInput(f"{derivation} is {derived}, not the {layout} of {view.buffer}")

    def signature(self, case: Case[Copy]) -> frozenset[str]:
        copy, knobs = case.op, case.knobs.typed(FlyKnobs)
        if fly.misfit(case) in (Misfit.STRIDED, Misfit.SIZE):
            # Their failures have keys of their own, whatever else the kernel holds.
            return frozenset()
        parts = {
            knobs.method: not knobs.uses_atom,
            "buffer descriptors": knobs.buffer,
            "fragment": knobs.via == "fragment",
            "shared memory": knobs.via == "shared",
            "indexed registers": knobs.via == "indexed",
            "retile": knobs.store_bits,
            "coordinates": knobs.coordinates,
            "reduced predicate": knobs.reduced,
            "recast": knobs.recast,
            "algebra on a tensor": knobs.on_tensor,
            "bounds": knobs.bounds != "none",
            "soffset": knobs.soffset,
            "loop": knobs.loop != "none",
            "tensor arguments": knobs.tensors,
            "declared alignment": knobs.align,
            "dynamic layouts": knobs.dynamic != "none",
            "predicate": copy.predicate,
            "swizzle": copy.src.layout.swizzle or copy.dst.layout.swizzle or knobs.shared_swizzle,
        }
        steps = [_part(derivation, step) for _, derivation in copy.derived for step in derivation.steps]
        return frozenset([*(part for part, is_present in parts.items() if is_present), *steps])


def _part(derivation: Derivation, step: Step) -> str:
    """A tile on a layout of one plain mode takes one path through FlyDSL, whichever step it is for."""
    is_tiled_leaf = isinstance(step.operand, tuple) and isinstance(derivation.start.shape, int)
    return "divide" if is_tiled_leaf else type(step).__name__.lower()


def _draw_strides(draw: Draw, plan: KernelPlan, sizes: tuple[int, ...], side: int) -> tuple[int, ...]:
    strides = layouts.draw_strides(draw, sizes, negative=True, broadcast=side == 0)
    return tuple([_allowed(plan, stride) for stride in strides])


def _allowed(plan: KernelPlan, stride: int) -> int:
    """An offset into a buffer descriptor is unsigned."""
    return abs(stride) if plan.knobs.buffer else stride


def _draw_layouts(draw: Draw, plan: KernelPlan) -> list[Layout]:
    knobs, sizes = plan.knobs, plan.sizes
    if knobs.method == "tiled":
        sizes = sizes or draw_matrix_shape(draw, plan)
        return [_draw_matrix(draw, plan, sizes, side) for side in (0, 1)]
    if sizes is None:
        sizes = layouts.draw_sizes(draw, sum(plan.groups), _MOST_BLOCKS, least=1)
    if knobs.uses_atom:
        return [_draw_operand(draw, plan, sizes, side) for side in (0, 1)]
    shape = layouts.nest(sizes, plan.groups)
    return [Layout(shape, layouts.nest(_draw_strides(draw, plan, sizes, side), plan.groups)) for side in (0, 1)]


def _draw_atom_stride(draw: Draw, plan: KernelPlan, side: int) -> int:
    if plan.misfit is not Misfit.STRIDED or side != plan.side:
        return 1
    stride = draw.size(2, 33)
    unusual = [-stride if plan.knobs.buffer else -1, -stride, 0 if side == 0 else stride]
    return _allowed(plan, draw.choice(unusual)) if draw.feature("negative strides", 0.15) else stride


def _draw_operand(draw: Draw, plan: KernelPlan, sizes: tuple[int, ...], side: int) -> Layout:
    """Mode 0 is for the atom, and the other modes step by whole atoms."""
    step, shape = _draw_atom_stride(draw, plan, side), plan.atom_shape
    stride: Nested = step
    if isinstance(shape, tuple):
        inner, outer = flatten(shape)
        stride = (1 if inner > 1 else plan.unit_stride, inner if outer > 1 else plan.unit_stride)
    elif shape == 1:
        stride = plan.unit_stride
    if not sizes and isinstance(shape, int):
        return Layout(shape, stride)
    unit = -(-prod(flatten(shape)) * max(abs(step), 1) // plan.lanes) * plan.lanes
    strides = [unit * stride for stride in _draw_strides(draw, plan, sizes, side)]
    return Layout((shape, *_modes(sizes, plan.groups)), (stride, *_modes(tuple(strides), plan.groups)))


def _modes(flat: tuple[int, ...], groups: tuple[int, ...]) -> tuple[Nested, ...]:
    nested = layouts.nest(flat, groups)
    return (nested,) if isinstance(nested, int) else nested


def _draw_matrix(draw: Draw, plan: KernelPlan, shape: tuple[int, ...], side: int) -> Layout:
    if plan.lanes == 1:
        return Layout(shape, _draw_strides(draw, plan, shape, side))
    major, step = plan.knobs.major, _draw_atom_stride(draw, plan, side)
    pitch = shape[major] * max(abs(step), 1) + plan.lanes * (draw.size(0, 17) if draw.feature("gaps", 0.4) else 0)
    if draw.feature("negative strides", 0.1):
        pitch = _allowed(plan, -pitch)
    return Layout(shape, (pitch, step) if major else (step, pitch))


def _draw_derived(draw: Draw, plan: KernelPlan) -> tuple[list[Layout], list[Derivation | None]]:
    """The other side is one plain mode, so that a mistake in the algebra cannot cancel out."""
    recipe = plan.recipe
    assert recipe
    stride = recipe.stride
    if stride is None:
        stride = layouts.nest(_draw_strides(draw, plan, recipe.sizes, plan.side), recipe.groups)
    derivation = Derivation(Layout(recipe.shape, stride), recipe.steps)
    derived = algebra.derive(derivation)
    plain = Layout(derived.size, 1)
    return ([plain, derived], [None, derivation]) if plan.side else ([derived, plain], [derivation, None])


def _draw_predicate(draw: Draw, plan: KernelPlan, layout: Layout) -> str:
    """A digit for each element, the same for all of one atom."""
    if not plan.predicated:
        return ""
    atoms = layout.size // plan.lanes
    digits = layouts.draw_predicate(draw, atoms)
    step = layout.sizes[0] if plan.knobs.major else 1
    if step > 1:
        digits = (digits * atoms)[:atoms]
    return "".join([digits[at : at + step] * plan.lanes for at in range(0, len(digits), step)])
