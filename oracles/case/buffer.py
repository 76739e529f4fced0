"""Buffers, and where they lie in memory."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput, unknown
from stridefuzz.oracles.case.holes import MAX_HOLES, Holes, leeway, packed, validate_holes
from stridefuzz.oracles.case.holes import PAGE as PAGE
from stridefuzz.oracles.case.layout import Layout, View

MAX_BYTES = 256 << 20
MAX_ELEMENTS = 1 << 27

Role = Literal["input", "output", "inout", "scratch"]

#: How many bytes after a guard page a buffer starts, or "end": as near before one as its alignment allows.
Placement = int | Literal["end"]


class Between(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Values from `lo` to `hi`, both included and both exact in the dtype. Integers go in steps."""

    lo: int | float
    hi: int | float
    step: int = 1


class Buffer(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    dtype: str
    #: In elements, less those in its holes.
    length: int
    role: Role
    #: What the code under test may assume of the address, in bytes.
    align: int = 1
    space: str = "global"
    #: Bit patterns, in memory order and repeated as needed, in place of the data that the seed gives.
    values: tuple[int, ...] = ()
    #: What the data from the seed is held to.
    domain: Between | Literal["finite"] | None = None
    #: With any, it is sparse.
    holes: Holes = ()

    @property
    def nbytes(self) -> int:
        return DTYPES[self.dtype].nbytes(self.length)

    @property
    def is_free(self) -> bool:
        """It starts with data, and that may be anything in its domain."""
        return self.role in ("input", "inout") and not self.values

    @property
    def span(self) -> int:
        """In elements, as a kernel sees it."""
        return self.length + sum([length for _, length in self.holes]) * 8 // DTYPES[self.dtype].bits

    def stored(self, view: View) -> View:
        """The same elements among those that are stored."""
        return _stored(view, self.holes, DTYPES[self.dtype].bits) if self.holes else view

    def page_offset(self, placement: Placement) -> int:
        """The buffer's address modulo the page size."""
        offset = (-self.nbytes & -self.align) % PAGE if placement == "end" else placement
        return offset % leeway(self.align) if self.holes else offset

    def validate(self) -> None:
        if not self.name.isidentifier():
            raise BadInput(f"the buffer name {self.name!r} is not an identifier")
        if self.dtype not in DTYPES:
            raise unknown("dtype", self.dtype, DTYPES)
        if self.length < 0:
            raise BadInput(f"{self.name} has a negative length")
        if self.length > MAX_ELEMENTS or self.nbytes > MAX_BYTES:
            raise BadInput(
                f"{self.name} has {self.length:,} elements in {self.nbytes:,} bytes; "
                f"the limit is {MAX_ELEMENTS:,} elements and {MAX_BYTES >> 20} MiB. "
                f"The gaps between rows do not count if they are wide, and the rows no more than {MAX_HOLES:,}"
            )
        if self.holes:
            validate_holes(self.name, self.holes, self.nbytes)
        if not 0 < self.align <= PAGE or self.align & (self.align - 1):
            raise BadInput(f"the alignment of {self.name} must be a power of two up to {PAGE}")
        if isinstance(self.domain, Between) and not (self.domain.lo <= self.domain.hi and self.domain.step > 0):
            raise BadInput(f"the range of values of {self.name} is empty")
        if self.values and not 0 <= min(self.values) <= max(self.values) < 1 << DTYPES[self.dtype].bits:
            raise BadInput(f"a value of {self.name} is not a bit pattern of {self.dtype}")


@lru_cache(maxsize=64)
def _stored(view: View, holes: Holes, bits: int) -> View:
    sizes = view.layout.sizes
    if 0 in sizes:
        return View(view.buffer, Layout(sizes, (0,) * len(sizes)))

    def place(element: int) -> int:
        if (byte := packed(holes, element * bits // 8)) is None:
            raise BadInput(f"{view} has elements in a hole of its buffer")
        return (8 * byte + element * bits % 8) // bits

    first, modes = place(view.offset), zip(sizes, view.layout.strides, strict=True)
    # A stride that is never taken must still leave a contiguous axis contiguous.
    strides = [place(view.offset + stride) - first if size > 1 else min(abs(stride), PAGE) for size, stride in modes]
    return View(view.buffer, Layout(sizes, tuple(strides)), first)


def find_buffer(buffers: Sequence[Buffer], name: str) -> Buffer:
    for buffer in buffers:
        if buffer.name == name:
            return buffer
    raise unknown("buffer", name, (buffer.name for buffer in buffers))


def validate_view(view: View, buffers: Sequence[Buffer], max_stride: int = 1 << 31) -> Buffer:
    """Checks that `view` stays inside its buffer, and returns that buffer."""
    buffer = find_buffer(buffers, view.buffer)
    view.layout.validate(max_stride)
    if view.layout.size > MAX_ELEMENTS:
        raise BadInput(f"{view} has {view.layout.size:,} elements; the limit is {MAX_ELEMENTS:,}")
    low, high = view.layout.reach()
    if view.offset + low < 0 or view.offset + high > buffer.span:
        raise BadInput(f"{view} reaches outside the {buffer.span} elements of {buffer.name}")
    return buffer
