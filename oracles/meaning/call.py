"""What a call means: whatever the user's reference does to numpy views of the same buffers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.call import Call, Contract, Pointer, Real, Scalar
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation, Image, Returned, Tolerance
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.structs import StructType
from stridefuzz.oracles.meaning.base import Meaning
from stridefuzz.oracles.meaning.images import Images
from stridefuzz.oracles.meaning.layouts import offsets
from stridefuzz.oracles.meaning.numbers import is_nan, values

Reference = Callable[[list[object], Knobs], object]
#: The bit patterns of each buffer, by its name.
Arrays = dict[str, tuple[DType, np.ndarray]]

# The reference runs once on outputs filled with each of these. What it writes is the same both times.
FILLS = (0x5555555555555555, 0x3333333333333333)
_unspecified: ContextVar[list[np.ndarray]] = ContextVar("unspecified")


def unspecified(view: Any) -> None:
    """In a reference: says that the kernel may leave anything in `view`, a slice of one of its outputs."""
    if not (isinstance(view, np.ndarray) or hasattr(view, "data_ptr")):
        raise BadInput("sf.unspecified takes a slice of an output, such as dst[i : i + 1], not an element")
    _unspecified.get([]).append(view)


@contextmanager
def unspecified_views() -> Iterator[list[Any]]:
    """Collects what a reference gives to `unspecified`."""
    token = _unspecified.set(marked := list[Any]())
    try:
        yield marked
    finally:
        _unspecified.reset(token)


class _Result(Struct):
    """One run of the reference."""

    #: The bit patterns of each buffer afterwards.
    patterns: list[np.ndarray]
    unspecified: list[np.ndarray]
    returned: object


class CallMeaning(Meaning):
    def __init__(self, reference: Reference) -> None:
        self._reference = reference

    def expect(self, case: Case[Call], prefill: int = 0) -> Expectation:
        call = case.op
        memory = Images(case, prefill)
        inputs = {buffer.name: memory.read(buffer.name) for buffer in case.buffers if buffer.role in ("input", "inout")}
        first = self._run(case, inputs, FILLS[0])
        has_outputs = any(buffer.role == "output" for buffer in case.buffers)
        second = self._run(case, inputs, FILLS[1]) if has_outputs else first
        marks = unspecified_masks(case, first.patterns, first.unspecified)
        for slot, (buffer, contract) in enumerate(zip(case.buffers, call.contracts, strict=True)):
            if buffer.role == "input":
                continue
            image, elements = memory.expectation.images[buffer.name], _elements(buffer.stored(contract.view))
            unjudged = unjudged_mask(buffer, contract, first.patterns[slot].size, marks.get(slot))
            if contract.struct:
                image.struct = contract.struct
                unjudged = _loose_bytes(contract.struct, np.asarray(elements), first.patterns[slot], unjudged)
            if buffer.role == "inout":
                elements = _passed_elements(call, buffer, contract)
            elif buffer.role == "output":
                image.elements = elements
                elements = _written(buffer, elements, first.patterns[slot], second.patterns[slot], unjudged)
                # Of a large case, no more copies are held than must be.
                second.patterns[slot] = first.patterns[slot]
            if buffer.role != "scratch":
                memory.write(buffer.name, elements, first.patterns[slot][elements], _tolerance(case, buffer, contract))
                if image.dtype.is_float and image.tolerance is None:
                    # The image's own copy spares a cycle of references, which would keep large buffers alive.
                    image.find_any_nan = partial(self._computed_nans, case, slot, replace(image))
            image.unjudged = unjudged
        if first.returned is not None:
            memory.expectation.returned = returned_by(call, first.returned)
        return memory.expectation

    def bounds(self, case: Case[Call], prefill: int = 0) -> Expectation:
        """Says only which memory must stay as it is."""
        expectation = Images(case, prefill).expectation
        for buffer, contract in zip(case.buffers, case.op.contracts, strict=True):
            if buffer.role != "input":
                image = expectation.images[buffer.name]
                size = len(image.expected) * 8 // image.dtype.bits
                image.unjudged = unjudged_mask(replace(buffer, role="scratch"), contract, size, None)
        return expectation

    def call(self, case: Case[Call], arrays: Arrays) -> object:
        """Runs the reference on the bit patterns of each buffer, and gives what it returns."""
        arguments = case.op.as_numpy(lambda view: _view(*arrays[view.buffer], case.buffer(view.buffer).stored(view)))
        with np.errstate(all="ignore"):
            return self._reference(*case.op.split(arguments))

    def call_rows(self, case: Case[Call], arrays: Arrays, count: int) -> list[object]:
        """The same for each of `count` rows of bit patterns. Those may overlap, so others take their place in
        `arrays`. It may end early, at a row that the reference fails on.
        """
        call = case.op
        make_apart(case, arrays)
        is_plain = all(
            isinstance(each, Scalar | Real) or (type(each) is Pointer and each.view.layout.sizes)
            for each in call.arguments
        )
        if not is_plain or any(contract.struct for contract in call.contracts):
            return [self.call(case, row) for row in each_row(arrays, count)]
        views = call.as_numpy(lambda view: _view(*arrays[view.buffer], case.buffer(view.buffer).stored(view)))
        columns = [
            view if type(each) is Pointer else [view] * count for each, view in zip(call.arguments, views, strict=True)
        ]
        reference, split = self._reference, call.split
        with np.errstate(all="ignore"):
            return [reference(*split(row)) for row in map(list, zip(*columns, strict=True))]

    def _computed_nans(self, case: Case[Call], slot: int, image: Image) -> np.ndarray:
        """A NaN that is moved keeps its bits. Which NaN comes out of arithmetic is up to the hardware."""
        expected = image.dtype.unpack(image.expected)
        nans = image.output_mask(expected.size) & np.isnan(values(image.dtype, expected))
        return nans & ~self._moves_nans(case, slot) if nans.any() else nans

    def _moves_nans(self, case: Case[Call], slot: int) -> np.ndarray:
        """Where the reference passes on a signalling NaN as it is, which no arithmetic does."""
        dtype = DTYPES[case.buffers[slot].dtype]
        fraction = ml_dtypes.finfo(dtype.numpy).nmant
        signalling = dtype.pattern.type((1 << dtype.bits - 1) - (1 << fraction) + 1)
        inputs = {}
        for position, buffer in enumerate(case.buffers):
            if buffer.role in ("input", "inout"):
                own = DTYPES[buffer.dtype]
                patterns = own.unpack(own.pack(case.input_elements(position)))
                # Integers that are held to some values are indices or counts, and -1 has the bits of a NaN.
                if own.bits == dtype.bits and (own.is_float or not (buffer.domain or buffer.values)):
                    patterns = np.where(np.isnan(values(dtype, patterns)), signalling, patterns)
                inputs[buffer.name] = patterns
        return self._run(case, inputs, FILLS[0]).patterns[slot] == signalling

    def _run(self, case: Case[Call], inputs: dict[str, np.ndarray], fill: int) -> _Result:
        arrays: Arrays = {}
        for buffer in case.buffers:
            dtype = DTYPES[buffer.dtype]
            if buffer.role == "input":
                patterns = inputs[buffer.name]
                patterns.flags.writeable = False
            elif buffer.role == "inout":
                patterns = inputs[buffer.name].copy()
            else:
                patterns = np.empty(buffer.nbytes * 8 // dtype.bits, dtype.pattern)
                patterns.fill(fill >> 64 - dtype.bits)
            arrays[buffer.name] = dtype, patterns
        marked: list[np.ndarray] = []
        _unspecified.set(marked)
        returned = self.call(case, arrays)
        return _Result([patterns for _, patterns in arrays.values()], marked, returned)


def _view(dtype: DType, patterns: np.ndarray, view: View) -> np.ndarray:
    """Of rows of bit patterns, it has a further axis for the rows."""
    width, layout = patterns.itemsize, view.layout
    strides = [*patterns.strides[:-1], *[stride * width for stride in layout.strides]]
    return np.ndarray(patterns.shape[:-1] + layout.sizes, dtype.numpy, patterns, view.offset * width, strides)


def make_apart(case: Case[Call], arrays: Arrays) -> None:
    """Gives each row memory of its own. That of inputs cannot be written."""
    for buffer in case.buffers:
        dtype, rows = arrays[buffer.name]
        rows = np.ascontiguousarray(rows).view() if buffer.role == "input" else rows.copy()
        rows.flags.writeable = buffer.role != "input"
        arrays[buffer.name] = dtype, rows


def each_row(arrays: Arrays, count: int) -> Iterator[Arrays]:
    return ({name: (dtype, rows[row]) for name, (dtype, rows) in arrays.items()} for row in range(count))


def _elements(view: View) -> np.ndarray | slice:
    layout = view.layout
    return slice(0, layout.size) if layout.strides == (1,) and not view.offset else offsets(view)


def _passed_elements(call: Call, buffer: Buffer, contract: Contract) -> np.ndarray | slice:
    """The elements of a buffer that the reference can reach."""
    if Pointer(contract.view) in call.arguments or contract.view in (views := set(call.views())):
        return _elements(buffer.stored(contract.view))
    passed = (buffer.stored(view) for view in views if view.buffer == buffer.name)
    return np.unique(np.concatenate([offsets(view).ravel() for view in passed]))


def _loose_bytes(
    struct: StructType, elements: np.ndarray, patterns: np.ndarray, unjudged: np.ndarray | None
) -> np.ndarray | None:
    """Adds the padding of some structs, and their NaNs, which may have been computed and so have any bits."""
    rows = elements.reshape(-1, struct.size) if elements.ndim else np.arange(struct.size)[None]
    loose, held = np.ones(rows.shape, bool), patterns[rows]
    for _, offset, dtype in struct.numbers:
        own = slice(offset, offset + dtype.pattern.itemsize)
        loose[:, own] = dtype.is_float and is_nan(dtype, held[:, own].copy().view(dtype.pattern))
    if not loose.any():
        return unjudged
    mask = np.zeros(patterns.size, bool) if unjudged is None else unjudged.copy()
    mask[rows[loose]] = True
    return mask


def _written(
    buffer: Buffer, elements: np.ndarray | slice, first: np.ndarray, second: np.ndarray, unjudged: np.ndarray | None
) -> np.ndarray | slice:
    """Those of an output's `elements` that the reference wrote."""
    one, other = first[elements], second[elements]
    if (one == other).all():
        return elements
    fills = [first.dtype.type(fill >> 64 - DTYPES[buffer.dtype].bits) for fill in FILLS]
    accounted = (one == other) | ((one == fills[0]) & (other == fills[1]))
    if not (accounted if unjudged is None else accounted | unjudged[elements]).all():
        raise BadInput(
            f"the reference's result depends on what {buffer.name} held before, or on chance; "
            "use draw.inout for a buffer that the kernel reads too"
        )
    return np.arange(first.size)[elements][one == other]


def unspecified_masks(case: Case[Call], buffers: list[np.ndarray], marked: list[np.ndarray]) -> dict[int, np.ndarray]:
    """By slot, from the bit patterns of each buffer and the views of them that the reference has marked."""
    masks: dict[int, np.ndarray] = {}
    for view in (view for view in marked if view.size):
        owners = (slot for slot, patterns in enumerate(buffers) if np.may_share_memory(view, patterns))
        slot = next(owners, None)
        if slot is None or case.buffers[slot].role == "input" or view.itemsize != buffers[slot].itemsize:
            raise BadInput("sf.unspecified takes a slice of an output, not a copy or an input")
        patterns = buffers[slot]
        mask = masks.setdefault(slot, np.zeros(patterns.size, bool))
        start = (view.ctypes.data - patterns.ctypes.data) // view.itemsize
        np.ndarray(view.shape, bool, mask, start, [stride // view.itemsize for stride in view.strides])[...] = True
    return masks


def declared_mask(buffer: Buffer, contract: Contract, size: int) -> np.ndarray:
    declared = np.zeros(size, bool)
    declared[_elements(buffer.stored(contract.view))] = True
    return declared


def unjudged_mask(buffer: Buffer, contract: Contract, size: int, marked: np.ndarray | None) -> np.ndarray | None:
    """The elements that may hold anything: the unspecified, scratch, and the gaps that may be overwritten."""
    if buffer.role != "scratch" and contract.overwrite == (0, 0):
        return marked
    declared = declared_mask(buffer, contract, size)
    if contract.overwrite == (0, 0):
        return declared
    before, after = (-(-count * 8 // DTYPES[buffer.dtype].bits) for count in contract.overwrite)
    running = np.cumsum(np.pad(declared, (after + 1, before)))
    near = running[before + after + 1 :] > running[:size]
    unjudged = near if buffer.role == "scratch" else near & ~declared
    return unjudged if marked is None else unjudged | marked


def _tolerance(case: Case[Call], buffer: Buffer, contract: Contract) -> Tolerance | None:
    """A float with no input of its width to be moved from is computed, so any NaN will do."""
    dtype = DTYPES[buffer.dtype]
    if contract.tolerance or not dtype.is_float:
        return contract.tolerance
    for other in case.buffers:
        if other.role in ("input", "inout") and DTYPES[other.dtype].bits == dtype.bits:
            return None
    return Tolerance()


def returned_by(call: Call, value: object) -> Returned:
    array = np.asarray(value)
    if array.ndim or (array.dtype.kind in "OUSc" and not isinstance(value, int)):
        raise BadInput(f"the reference must write into its outputs, and return a number or None, not {type(value)}")
    number = array.item()
    return Returned(number, DTYPES[call.returns[0]], call.returns[1]) if call.returns else Returned(number)
