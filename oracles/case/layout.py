"""Layouts in the `shape:stride` notation of CuTe, and views of buffers through them."""

from math import prod
from typing import TYPE_CHECKING

from msgspec import Struct

from stridefuzz.oracles.case.errors import BadInput

if TYPE_CHECKING:
    Nested = int | tuple["Nested", ...]
else:
    # msgspec cannot follow a recursive alias, so files may nest six deep.
    Nested = int
    for _ in range(6):
        Nested = int | tuple[Nested, ...]

#: numpy 1 has no more axes than this.
MAX_MODES = 32


def flatten(nested: Nested) -> tuple[int, ...]:
    if isinstance(nested, int):
        return (nested,)
    for mode in nested:
        if not isinstance(mode, int):
            return tuple(leaf for mode in nested for leaf in flatten(mode))
    return nested  # type: ignore[return-value]


def congruent(left: Nested, right: Nested) -> bool:
    if isinstance(left, int) or isinstance(right, int):
        return isinstance(left, int) and isinstance(right, int)
    return len(left) == len(right) and all(map(congruent, left, right))


def _show(nested: Nested) -> str:
    return str(nested) if isinstance(nested, int) else f"({','.join(map(_show, nested))})"


class Swizzle(Struct, frozen=True, forbid_unknown_fields=True):
    """XORs the `bits` bits of an offset that start at `base + shift` onto those that start at `base`."""

    bits: int
    base: int
    shift: int

    def __post_init__(self) -> None:
        if not (self.base >= 0 and 0 <= self.bits <= self.shift <= 32 - self.base):
            raise BadInput(f"{self} needs 0 <= bits <= shift and 0 <= base <= 32 - shift")

    def __str__(self) -> str:
        return f"swizzle({self.bits},{self.base},{self.shift})"


class Layout(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Maps coordinates to offsets, in elements. The first mode runs fastest; the swizzle applies last."""

    shape: Nested
    stride: Nested
    swizzle: Swizzle | None = None

    @property
    def sizes(self) -> tuple[int, ...]:
        return flatten(self.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        return flatten(self.stride)

    @property
    def size(self) -> int:
        return prod(flatten(self.shape))

    def reach(self) -> tuple[int, int]:
        """Bounds on the offsets, as (lowest, highest + 1). A swizzle widens them to whole blocks."""
        low = high = 0
        for size, stride in zip(flatten(self.shape), flatten(self.stride), strict=True):
            if size == 0:
                return 0, 0
            if stride < 0:
                low += (size - 1) * stride
            else:
                high += (size - 1) * stride
        if self.swizzle:
            block = (1 << self.swizzle.base + self.swizzle.bits) - 1
            low, high = low & ~block, high | block
        return low, high + 1

    def validate(self, limit: int = 1 << 31) -> None:
        sizes, strides = self.sizes, self.strides
        is_flat = sizes is self.shape and strides is self.stride
        if not (len(sizes) == len(strides) if is_flat else congruent(self.shape, self.stride)):
            raise BadInput(f"layout {self}: the shape and the stride are nested differently")
        if len(sizes) > MAX_MODES:
            raise BadInput(f"a layout has {len(sizes)} modes; the limit is {MAX_MODES}")
        if sizes and min(sizes) < 0:
            raise BadInput(f"layout {self}: a size is negative")
        if sizes and max(*sizes, *map(abs, strides)) >= limit:
            raise BadInput(f"layout {self}: a size or stride is beyond the limit of {limit.bit_length()} bits")

    def __str__(self) -> str:
        text = f"{_show(self.shape)}:{_show(self.stride)}"
        return f"{self.swizzle} o {text}" if self.swizzle else text


class View(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The elements `offset + layout(coordinate)` of the buffer of that name."""

    buffer: str
    layout: Layout
    offset: int = 0

    def __str__(self) -> str:
        return f"{self.buffer}{f'+{self.offset}' if self.offset else ''} as {self.layout}"

    def measures(self) -> dict[str, int | str]:
        layout, name = self.layout, self.buffer
        return {
            f"{name}.size": layout.size,
            **{f"{name}.shape[{axis}]": size for axis, size in enumerate(layout.sizes)},
            **{f"{name}.strides[{axis}]": stride for axis, stride in enumerate(layout.strides)},
        }
