"""The ways in which a FlyDSL kernel can be asked to copy, and which operands fit their atom."""

from enum import StrEnum
from math import prod
from typing import Literal

import numpy as np
from msgspec import Struct

from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.layout import Layout, Swizzle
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


def offsets_of(layout: Layout) -> np.ndarray:
    """Of each element, from the start of the view."""
    return np.array(layout.strides) @ np.unravel_index(np.arange(layout.size), layout.sizes, order="F")
