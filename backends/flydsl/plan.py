"""The ways in which a FlyDSL kernel can be asked to copy, and which operands fit their atom."""

from collections.abc import Iterator
from enum import StrEnum
from math import prod
from typing import Literal

import numpy as np
from msgspec import Struct

from stridefuzz.oracles.case.buffer import MAX_ELEMENTS
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.layout import Layout, Swizzle, flatten
from stridefuzz.oracles.case.model import Case

SHARED = "shared"


#: Our name for each element type that FlyDSL has, with FlyDSL's.
ELEMENT_TYPES = {
    "i32": "Int32",
    "f32": "Float32",
    "f16": "Float16",
    "bf16": "BFloat16",
    "i16": "Int16",
    "i8": "Int8",
    "u8": "Uint8",
    "u16": "Uint16",
    "u32": "Uint32",
    "i64": "Int64",
    "u64": "Uint64",
    "f64": "Float64",
    "f8e4m3fn": "Float8E4M3FN",
    "f8e4m3fnuz": "Float8E4M3FNUZ",
    "f8e5m2": "Float8E5M2",
    "i4": "Int4",
    "f4e2m1fn": "Float4E2M1FN",
}

Method = Literal["copy", "slices", "tiled", "elements", "vector"]
AtomBits = Literal[8, 16, 32, 64, 128]
Via = Literal["direct", "registers", "fragment", "shared", "indexed"]
Dynamic = Literal["none", "strides", "shapes"]
Bounds = Literal["none", "layout", "given", "predicate"]
Loop = Literal["none", "plain", "prefetch"]


class FlyKnobs(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """docs/flydsl.md says what each does."""

    method: Method = "copy"
    #: Global memory is reached through buffer descriptors and `BufferCopy`, not pointers and `UniversalCopy`.
    buffer: bool = False
    atom_bits: AtomBits = 32
    via: Via = "direct"
    shared_swizzle: tuple[int, ...] = ()
    dynamic: Dynamic = "none"
    #: A bit for each number that `dynamic` would pass at run time, in the kernel's order: 1 keeps it static.
    keep_static: int = 0
    index_bits: Literal[32, 64] = 32
    #: A bit for each number that is passed at run time: 1 gives it the other width than `index_bits`.
    other_width: int = 0
    #: Of a tiled copy: the mode that atoms lie along, and then threads, values a thread and tiles a block by mode.
    major: Literal[0, 1] = 0
    threads: tuple[int, int] = (1, 1)
    values: tuple[int, int] = (1, 1)
    repeats: tuple[int, int] = (1, 1)
    #: Of a tiled copy: the width of another atom that stores the registers, once they are retiled.
    store_bits: AtomBits | None = None
    #: Elements, or the flags of a tiled copy's predicate, are looked up by coordinate and not by number.
    coordinates: bool = False
    #: The predicate has no mode for the atom.
    reduced: bool = False
    #: Layouts are written in bits, and then recast to elements.
    recast: bool = False
    #: The steps of a derivation are applied to the tensor, and not to its layout.
    on_tensor: bool = False
    #: Where a buffer descriptor ends: nowhere, where FlyDSL finds that its layout does, at the same place given as an
    #: argument, or for dst before the elements that the predicate is off for.
    bounds: Bounds = "none"
    #: The offsets of the views are the `soffset` of the atoms.
    soffset: bool = False
    #: One block does the work of all in a loop. With "prefetch", registers carry each slice into the next trip.
    loop: Loop = "none"
    #: src and dst are passed as tensors, with their layouts, and not as pointers.
    tensors: bool = False
    #: The alignment in bytes that the kernel's signature declares for them, if any.
    align: Literal[0, 4, 8, 16, 32, 64] = 0

    @property
    def uses_atom(self) -> bool:
        return self.method in ("copy", "slices", "tiled")

    @property
    def block_tile(self) -> tuple[int, int]:
        rows, columns = (self.threads[mode] * self.values[mode] * self.repeats[mode] for mode in (0, 1))
        return rows, columns

    def covered(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """A matrix, grown to whole tiles."""
        return tuple([-(-size // tile) * tile for size, tile in zip(shape, self.block_tile, strict=True)])

    def shared_length(self, size: int) -> int:
        """The elements of shared memory that staging `size` of them takes."""
        return Layout(size, 1, Swizzle(*self.shared_swizzle) if self.shared_swizzle else None).reach()[1]


class Misfit(StrEnum):
    """Why FlyDSL may refuse an operand. An atom moves one contiguous run of memory, of its own width."""

    STRIDED = "its elements are not contiguous"
    SIZE = "it has another size than the atom"
    SPLIT = "it is split into several modes"


def lanes(case: Case[Copy], knobs: FlyKnobs) -> int:
    """How many elements the atom moves; 0 if it is narrower than one."""
    return knobs.atom_bits // DTYPES[case.buffers[0].dtype].bits


def atom_mode(layout: Layout, knobs: FlyKnobs, width: int) -> Layout:
    """The part of an operand that one call of an atom of `width` elements is given."""
    if knobs.method == "tiled":
        return Layout(width, layout.strides[knobs.major])
    if isinstance(layout.shape, int) or isinstance(layout.stride, int):
        return Layout(layout.shape, layout.stride)
    return Layout(layout.shape[0], layout.stride[0])


def misfit(case: Case[Copy]) -> Misfit | None:
    copy, knobs = case.op, case.knobs.typed(FlyKnobs)
    if not knobs.uses_atom:
        return None
    width, found = lanes(case, knobs), None
    for layout in (copy.src.layout, copy.dst.layout):
        mode = atom_mode(layout, knobs, width)
        if mode.size != width:
            return Misfit.SIZE
        modes = enumerate(zip(mode.sizes, mode.strides, strict=True))
        in_order = all(size == 1 or stride == prod(mode.sizes[:at]) for at, (size, stride) in modes)
        if not in_order or (layout.swizzle and 1 << layout.swizzle.base < width):
            found = Misfit.STRIDED
        elif not isinstance(mode.shape, int):
            found = found or Misfit.SPLIT
    return found


def flags(copy: Copy) -> np.ndarray:
    """Whether each element of a copy with a predicate is wanted."""
    size = copy.src.layout.size
    digits = copy.predicate.encode() * (size // len(copy.predicate) + 1)
    return np.frombuffer(digits, np.uint8, size) == ord("1")


def staged(case: Case[Copy], knobs: FlyKnobs) -> int:
    """How many elements one block moves."""
    layout = case.op.src.layout
    if knobs.method == "tiled":
        return prod(knobs.block_tile)
    if knobs.method == "slices":
        return atom_mode(layout, knobs, 0).size
    return 1 if knobs.method == "elements" else layout.size


def dst_offsets(copy: Copy) -> np.ndarray:
    """Of each element, from the start of the view."""
    layout = copy.dst.layout
    return np.array(layout.strides) @ np.unravel_index(np.arange(layout.size), layout.sizes, order="F")


def needs_of_passing(case: Case[Copy]) -> Iterator[tuple[object, str]]:
    """What the knobs need that say how memory and work reach the kernel: each condition, with its words."""
    copy, knobs = case.op, case.knobs.typed(FlyKnobs)
    is_plain = not (copy.derived or copy.src.layout.swizzle or copy.dst.layout.swizzle or knobs.recast or misfit(case))
    bits = DTYPES[case.buffers[0].dtype].bits
    if knobs.bounds != "none":
        # Chips differ in whether soffset counts against the bounds.
        yield knobs.buffer and is_plain and not knobs.soffset, "plain buffer descriptors with no soffset for bounds"
    if knobs.bounds == "predicate":
        yield copy.predicate and knobs.method != "tiled" and not knobs.reduced, "a plain predicate to bound dst by"
        wanted, offsets = flags(copy), dst_offsets(copy)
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
    for condition, what in needs_of_passing(case):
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
