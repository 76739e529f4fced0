"""Which cases a FlyDSL kernel can be written for."""

from collections.abc import Iterator
from math import prod

import numpy as np

from stridefuzz.backends.flydsl.plan import (
    ELEMENT_TYPES,
    SHARED,
    FlyKnobs,
    Misfit,
    flags,
    lanes,
    misfit,
    offsets_of,
    staged,
)
from stridefuzz.oracles.case.buffer import MAX_ELEMENTS
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.layout import flatten
from stridefuzz.oracles.case.model import Case

# FlyDSL unrolls all that one thread does, and a workgroup has no more threads than this.
_MOST_UNROLLED, _MOST_THREADS = 4096, 256


def validate(case: Case[Copy]) -> None:
    """Raises `BadInput` unless a kernel can be written that means what the case says."""
    copy, knobs = case.op, case.knobs.typed(FlyKnobs)
    src, dst = copy.src.layout, copy.dst.layout

    def need(condition: object, what: str) -> None:
        if not condition:
            raise BadInput(f"the flydsl backend needs {what}")

    names = ["src", "dst", SHARED] if knobs.via == "shared" else ["src", "dst"]
    need([buffer.name for buffer in case.buffers] == names, f"the buffers {', '.join(names)}, in this order")
    need(copy.src.buffer == "src" and src.size and src.sizes, "a copy of one element or more from src to dst")
    dtype = DTYPES[case.buffers[0].dtype]
    need(dtype.name in ELEMENT_TYPES, f"a dtype that FlyDSL has, which {dtype.name} is not")
    need(len(knobs.shared_swizzle) in (0, 3), "bits, base and shift in shared_swizzle")
    need(min(knobs.threads + knobs.values + knobs.repeats) > 0, "positive threads, values and repeats")
    need(prod(knobs.threads) <= _MOST_THREADS, f"at most {_MOST_THREADS} threads")
    need(knobs.method == "tiled" or knobs.threads == (1, 1), "the method 'tiled' for more than one thread")
    need(staged(case, knobs) <= _MOST_UNROLLED * prod(knobs.threads), f"at most {_MOST_UNROLLED} elements a thread")
    need(knobs.method == "elements" or src.shape == dst.shape, f"one shape in both layouts, not {src} and {dst}")
    need(knobs.method == "elements" or not copy.derived, "the method 'elements' for a derived layout")
    need(knobs.dynamic != "shapes" or knobs.method not in ("copy", "vector"), f"static shapes for {knobs.method!r}")
    need(not knobs.buffer or min(src.strides + dst.strides) >= 0, "strides of 0 or more for buffer descriptors")
    is_tiled, fits = knobs.method == "tiled", misfit(case) is None
    if knobs.coordinates:
        need(
            knobs.method == "elements" or (is_tiled and copy.predicate), "elements or predicated tiles for coordinates"
        )
    if knobs.reduced:
        has_rest = knobs.method == "copy" and not isinstance(src.shape, int) and len(src.shape) > 1
        need(copy.predicate and (is_tiled or has_rest), "a predicate over several modes to reduce")
    if knobs.store_bits:
        need(is_tiled and fits and knobs.via in ("registers", "fragment"), "tiles in registers for store_bits")
        need(dtype.bits <= knobs.store_bits <= knobs.atom_bits, "store_bits from an element's width to atom_bits")
    if knobs.recast:
        # FlyDSL recasts only a stride that it knows to be divisible.
        is_known = fits and knobs.dynamic == "none"
        need(knobs.method in ("copy", "slices") and is_known, "static operands that fit their atom to recast")
        need(max(buffer.length for buffer in case.buffers) * dtype.bits < 1 << 31, "under 2^31 bits to recast")
    if knobs.on_tensor:
        steps = [step for _, derivation in copy.derived for step in derivation.steps]
        need(not any(step.sorts_strides for step in steps), "a layout for a complement, a product or an inverse")
    if knobs.via == "indexed":
        need(knobs.method == "slices" and not copy.predicate, "slices with no predicate to index registers")
        need(knobs.dynamic != "shapes" and src.size <= _MOST_UNROLLED, "a small static shape to index registers")
    for condition, what in _needs_of_passing(case):
        need(condition, what)
    if not knobs.uses_atom:
        need(knobs.via == "direct" and not copy.predicate, "an atom for staging and for predicates")
        need(dtype.bits >= 8, "an atom for 4-bit elements")
        need(knobs.method == "elements" or not (src.swizzle or dst.swizzle), "layouts with no swizzle for 'vector'")
        return
    width, step = lanes(case, knobs), 1
    need(not knobs.buffer or knobs.via != "direct", "registers between two buffer descriptors")
    if knobs.via == "shared":
        shared, length = case.buffer(SHARED), knobs.shared_length(staged(case, knobs))
        is_enough = (shared.role, shared.dtype) == ("scratch", dtype.name) and shared.length >= length
        need(is_enough, f"{SHARED} to be scratch of {length} x {dtype.name}")
        need(not knobs.shared_swizzle or 1 << knobs.shared_swizzle[1] >= width, "a shared swizzle of whole atoms")
    if knobs.method == "tiled":
        need(src.shape == flatten(src.shape) and len(src.sizes) == 2, "two plain modes for a tiled copy")
        need(copy.predicate or knobs.covered(src.sizes) == src.sizes, "whole tiles, or else a predicate")
        need(prod(knobs.covered(src.sizes)) <= MAX_ELEMENTS, f"tiles of at most {MAX_ELEMENTS:,} elements in all")
        need(width and knobs.values[knobs.major] % width == src.sizes[knobs.major] % width == 0, "whole atoms")
        step = src.sizes[0] if knobs.major else 1
    elif knobs.method == "slices":
        need(not isinstance(src.shape, int) and len(src.shape) > 1, "two modes or more for 'slices'")
    if copy.predicate:
        need(misfit(case) in (None, Misfit.STRIDED), "operands of the atom's shape under a predicate")
        atoms = flags(copy).reshape(-1, width, step)
        need((atoms == atoms[:, :1]).all(), "a predicate that treats the elements of one atom alike")


def _needs_of_passing(case: Case[Copy]) -> Iterator[tuple[object, str]]:
    """What the knobs need that say how memory and work reach the kernel: each condition, with its words."""
    copy, knobs = case.op, case.knobs.typed(FlyKnobs)
    is_plain = not (copy.derived or copy.src.layout.swizzle or copy.dst.layout.swizzle or knobs.recast or misfit(case))
    bits = DTYPES[case.buffers[0].dtype].bits
    if knobs.bounds != "none":
        # Chips differ in whether soffset counts against the bounds.
        yield knobs.buffer and is_plain and not knobs.soffset, "plain buffer descriptors with no soffset for bounds"
    if knobs.bounds == "predicate":
        yield copy.predicate and knobs.method != "tiled" and not knobs.reduced, "a plain predicate to bound dst by"
        wanted, offsets = flags(copy), offsets_of(copy.dst.layout)
        yield np.array_equal(wanted, offsets <= offsets[wanted].max(initial=-1)), "a predicate that cuts dst short"
    if knobs.soffset:
        yield knobs.buffer and knobs.uses_atom and is_plain and not knobs.tensors, "plain buffer atoms for soffset"
    if knobs.loop != "none":
        yield knobs.via != "shared" and knobs.method not in ("copy", "vector"), "blocks with no barrier for a loop"
    if knobs.loop == "prefetch":
        is_staged = knobs.method == "slices" and knobs.via in ("registers", "fragment")
        yield is_staged and not copy.predicate, "slices in registers with no predicate to prefetch"
    if knobs.tensors:
        yield is_plain and bits >= 8 and len(copy.src.layout.sizes) <= 8, "plain layouts of whole bytes for tensors"
    if knobs.align:
        for view, buffer in zip((copy.src, copy.dst), case.buffers, strict=False):
            start = view.offset * bits // 8 * knobs.tensors
            yield buffer.align % knobs.align == start % knobs.align == 0, f"{buffer.name} to be aligned as declared"
        yield knobs.align * 8 >= bits, "the alignment of an element or more"
