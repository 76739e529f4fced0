"""The buffers that a draw function declares, and the slices of them that it passes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from operator import index
from types import EllipsisType
from typing import Literal

import numpy as np

from stridefuzz.generators.call.values import exactly
from stridefuzz.oracles.case.buffer import Between, Buffer, Role
from stridefuzz.oracles.case.call import MAX_STRIDE, Contract, Link
from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Tolerance
from stridefuzz.oracles.case.holes import MAX_SPAN, PAGE, Holes, cut_holes
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.case.structs import StructType
from stridefuzz.oracles.meaning.layouts import offsets, overlaps

Shape = int | Sequence[int]
Values = (
    range
    | tuple[float, float]
    | Literal["finite"]
    | Callable[[np.random.Generator], object]
    | Mapping[str, object]
    | None
)
#: Bytes after the elements, or (before, after).
Allowance = int | tuple[int, int]
Index = int | slice | EllipsisType

# A buffer that spans no more elements than this is never sparse.
_DENSE = 1 << 18
_ALIGNMENTS = frozenset(1 << bits for bits in range(PAGE.bit_length()))
# What `data_ptr` gives is no real address, but this mark with the buffer's number in units of `_APART`.
# A table stores the mark alone, and the backend puts in the address.
_MARK, _APART = 0x5F3 << 52, 4 * MAX_SPAN


def is_address(value: object) -> bool:
    return type(value) is _Address


class _Address(int):
    pass


@dataclass(eq=False)
class Declared:
    """A buffer that has no name yet: that comes from the reference's parameter."""

    dtype: DType
    role: Role
    layout: Layout
    align: int
    tolerance: Tolerance | None
    overread: tuple[int, int]
    overwrite: tuple[int, int]
    #: The buffers of its case whose `data_ptr` has been asked for.
    addressed: list["Declared"]
    struct: StructType | None = None
    values: tuple[int, ...] = ()
    domain: Between | Literal["finite"] | None = None
    holes: Holes = ()
    #: As in a `Link`.
    links: tuple[tuple[int, "DrawnView", int], ...] = ()
    is_table: bool = False
    is_drawn: bool = False

    def __post_init__(self) -> None:
        self.layout.validate(MAX_STRIDE)
        if self.role != "input" and overlaps(self.layout):
            raise BadInput(f"with shape and strides {self.layout}, elements of an {self.role} overlap")
        if self.struct and self.tolerance:
            raise BadInput("structs are compared bit for bit, and take no ulps, atol or rtol")
        # The allowances lie inside the buffer, and its lead keeps the first element as aligned as the buffer.
        bits, (low, high) = self.dtype.bits, self.layout.reach()
        before, after = [-(-count * 8 // bits) for count in map(max, self.overread, self.overwrite)]
        unit = max(self.align * 8 // bits, 1)
        self.lead = -((low - before) // unit) * unit
        #: In elements, with the holes and without them.
        self.span = self.length = self.lead + high + after
        if self.span > _DENSE:
            self.holes = cut_holes(self.layout, bits, self.align, self.lead + low, max(*self.overread, *self.overwrite))
            self.length -= sum([length for _, length in self.holes]) * 8 // bits
        # A buffer beyond the limits is refused while the user's line is still on the stack.
        if self.span > _DENSE or self.align not in _ALIGNMENTS:
            self.buffer(self.role).validate()

    def buffer(self, name: str) -> Buffer:
        return Buffer(
            name, self.dtype.name, self.length, self.role, self.align, "global", self.values, self.domain, self.holes
        )

    def contract(self, names: Mapping["Declared", str]) -> Contract:
        links: tuple[Link, ...] = ()
        if self.links:
            links = tuple([Link(at, to.view(names[to.declared]), shift) for at, to, shift in self.links])
        view = View(names[self], self.layout, self.lead)
        return Contract(
            view, self.tolerance, self.overread, self.overwrite, self.struct, links, self.is_table, self.is_drawn
        )

    def hold(self, given: object) -> None:
        """Makes `given`, an array of the declared shape or one that broadcasts to it, the buffer's data."""
        patterns = np.zeros(self.length, self.dtype.pattern)
        typed = self.struct.as_bytes(given) if self.struct else exactly(self.dtype, given)
        if self.layout.size:
            at = offsets(self.buffer("").stored(View("", self.layout, self.lead)))
            patterns[at] = np.broadcast_to(typed, self.layout.sizes).view(self.dtype.pattern)
            if self.addressed and (self.struct or self.dtype.name in ("i64", "u64")):
                self._find_links(patterns.view(np.uint8)[: patterns.nbytes & -8].view(np.uint64))
        self.values = tuple(patterns.tolist())
        self.buffer(self.role).validate()

    def point_to(self, entries: Sequence["DrawnView | None"]) -> None:
        """Makes a contiguous buffer a table of pointers."""
        if self.dtype.name not in ("i64", "u64"):
            raise BadInput(f"a table of pointers is of i64 or u64, not {self.dtype.name}")
        self.values = tuple([0 if entry is None else _MARK for entry in entries])
        self.links = tuple([(8 * at, entry, 0) for at, entry in enumerate(entries) if entry is not None])
        self.is_table = self.is_drawn = True

    def _find_links(self, words: np.ndarray) -> None:
        links = []
        for at in np.flatnonzero(words - np.uint64(_MARK) < np.uint64(_APART * len(self.addressed))).tolist():
            number, place = divmod(int(words[at]) - _MARK, _APART)
            whole = self.addressed[number]
            sizes, strides = (
                whole.struct.of_bytes(whole.layout) if whole.struct else (whole.layout.sizes, whole.layout.strides)
            )
            links.append((8 * at, DrawnView(whole, 0, sizes, strides), place - _APART // 2))
            words[at] = _MARK
        self.links = tuple(links)


class DrawnView:
    """A buffer, or part of one, as an argument. It slices like a numpy array, but has no data yet."""

    __slots__ = ("_values", "declared", "offset", "shape", "strides")

    def __init__(self, declared: Declared, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> None:
        self.declared, self.shape = declared, shape
        #: In elements; the offset is from the buffer's first.
        self.offset, self.strides = offset, strides

    def view(self, name: str) -> View:
        declared, struct = self.declared, self.declared.struct
        layout = struct.in_bytes(self.shape, self.strides) if struct else Layout(self.shape, self.strides)
        offset = declared.lead + (self.offset * struct.size if struct else self.offset)
        # An empty slice may start anywhere.
        if self.offset and 0 in self.shape:
            offset = min(max(offset, 0), declared.span)
        return View(name, layout, offset)

    def holding(self, values: np.ndarray) -> "DrawnView":
        """For contents that were drawn, and that later draws may depend on."""
        self.declared.hold(values)
        self.declared.is_drawn, self._values = True, values
        values.flags.writeable = False
        return self

    @property
    def values(self) -> np.ndarray:
        """What `draw.indices` or `draw.offsets` has drawn."""
        if not hasattr(self, "_values"):
            raise BadInput("only what draw.indices and draw.offsets give has values while it is drawn")
        return self._values

    def data_ptr(self) -> int:
        """For the array that a `values=` function makes, where it becomes the address. Bytes may be added to it."""
        declared, addressed = self.declared, self.declared.addressed
        addressed += [] if declared in addressed else [declared]
        offset = declared.dtype.nbytes(self.view("").offset - declared.lead)
        return _Address(_MARK + addressed.index(declared) * _APART + _APART // 2 + offset)

    @property
    def dtype(self) -> np.dtype:
        return (self.declared.struct or self.declared.dtype).numpy

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        struct = self.declared.struct
        return self.size * struct.size if struct else self.declared.dtype.nbytes(self.size)

    @property
    def T(self) -> "DrawnView":
        return DrawnView(self.declared, self.offset, self.shape[::-1], self.strides[::-1])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Index | tuple[Index, ...]) -> "DrawnView":
        keys = list(key) if isinstance(key, tuple) else [key]
        at = keys.index(...) if ... in keys else len(keys)
        keys[at : at + 1] = [slice(None)] * (len(self.shape) - len(keys) + (... in keys))
        if len(keys) != len(self.shape):
            raise BadInput(f"too many indices for a buffer of shape {self.shape}")
        offset, shape, strides = self.offset, list[int](), list[int]()
        for part, size, stride in zip(keys, self.shape, self.strides, strict=True):
            chosen = range(size)[part]  # type: ignore[index]
            if isinstance(chosen, range):
                shape.append(len(chosen))
                strides.append(stride * chosen.step)
            offset += stride * (max(chosen.start, 0) if isinstance(chosen, range) else chosen)
        sliced = DrawnView(self.declared, offset, tuple(shape), tuple(strides))
        if self.declared.dtype.bits == 4 and sliced.view("").offset % 2:
            raise BadInput("a slice of 4-bit elements must start on a whole byte")
        return sliced


def table_entries(entries: object) -> tuple[tuple[int, ...], list[DrawnView | None]]:
    """The shape of some nested lists of buffers, and the buffers in order."""
    shape, level = [], [entries]
    while level and all(isinstance(each, list | tuple) and len(each) == len(level[0]) for each in level):  # type: ignore[arg-type]
        shape.append(len(level[0]))  # type: ignore[arg-type]
        level = [entry for each in level for entry in each]  # type: ignore[attr-defined]
    if not shape or not all(isinstance(each, DrawnView | None) for each in level):
        raise BadInput("draw.pointers takes a list of buffers or None, or equally long lists of them")
    return tuple(shape), level  # type: ignore[return-value]


def integers(what: str, numbers: Shape) -> tuple[int, ...]:
    try:
        return tuple(map(index, numbers)) if isinstance(numbers, (tuple, list)) else (index(numbers),)  # type: ignore[arg-type]
    except TypeError:
        raise BadInput(f"{what} must be an integer or a tuple of them, not {numbers!r}") from None


def row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (1,) if len(shape) == 1 else tuple([prod(shape[axis + 1 :]) for axis in range(len(shape))])


def allowance(given: Allowance) -> tuple[int, int]:
    if given == 0:
        return 0, 0
    *before, after = integers("an allowance", given)
    if len(before) > 1 or min([*before, after]) < 0:
        raise BadInput(f"an allowance is a number of bytes, or a pair (before, after), not {given!r}")
    return sum(before), after
