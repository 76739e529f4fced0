"""What a call means: whatever the user's reference does to numpy views of the same buffers."""

from collections.abc import Callable, Iterator
from functools import partial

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
from stridefuzz.oracles.meaning.base import Meaning
from stridefuzz.oracles.meaning.call_masks import (
    elements_of,
    loose_bytes,
    passed_elements,
    unjudged_mask,
    unspecified_masks,
    unspecified_views,
)
from stridefuzz.oracles.meaning.images import Images
from stridefuzz.oracles.meaning.numbers import values

Reference = Callable[[list[object], Knobs], object]
#: The bit patterns of each buffer, by its name.
Arrays = dict[str, tuple[DType, np.ndarray]]

# The reference runs on outputs filled with the first. What it writes is the same with the second.
_FILLS = (0x5555555555555555, 0x3333333333333333)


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
        inputs = _inputs(case, memory)
        first, once = self._run(case, inputs, 0), list[int]()
        marks, second = unspecified_masks(case, first.patterns, first.unspecified), list[np.ndarray]()
        for slot, (buffer, contract) in enumerate(zip(case.buffers, call.contracts, strict=True)):
            if buffer.role == "input":
                continue
            image, elements = memory.expectation.images[buffer.name], elements_of(buffer.stored(contract.view))
            unjudged = unjudged_mask(buffer, contract, first.patterns[slot].size, marks.get(slot))
            if contract.struct:
                image.struct = contract.struct
                unjudged = loose_bytes(contract.struct, np.asarray(elements), first.patterns[slot], unjudged)
            if buffer.role == "inout":
                elements = passed_elements(call, buffer, contract)
            elif buffer.role == "output":
                image.elements = elements
                if unjudged is not None or np.count_nonzero(first.patterns[slot][elements] == fill_of(image.dtype, 0)):
                    second = second or self._run(case, inputs, 1).patterns
                    elements = _written(buffer, elements, first.patterns[slot], second[slot], unjudged)
                    # Of a large case, no more copies are held than must be.
                    second[slot] = first.patterns[slot]
                else:
                    once.append(slot)
            if buffer.role != "scratch":
                memory.write(buffer.name, elements, first.patterns[slot][elements], _tolerance(case, buffer, contract))
                if image.dtype.is_float and image.tolerance is None:
                    # The image's own copy spares a cycle of references, which would keep large buffers alive.
                    image.find_any_nan = partial(self._computed_nans, case, slot, replace(image))
            image.unjudged = unjudged
        if once:
            images = {slot: memory.expectation.images[case.buffers[slot].name] for slot in once}
            memory.expectation.confirm = partial(self._confirm, case, images)
        if first.returned is not None:
            memory.expectation.returned = returned_by(call, first.returned)
        return memory.expectation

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

    def _confirm(self, case: Case[Call], images: dict[int, Image]) -> None:
        """For outputs in which one run left no fill. A kernel that agrees has shown as much with its own prefill."""
        memory = Images(case, 0)
        second = self._run(case, _inputs(case, memory), 1).patterns
        for slot, image in images.items():
            assert image.outputs is not None
            runs = map(image.dtype.unpack, (image.expected, image.dtype.pack(second[slot])))
            _written(case.buffers[slot], image.outputs, next(runs), next(runs), None)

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
        return self._run(case, inputs, 0).patterns[slot] == signalling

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
                patterns.fill(fill_of(dtype, fill))
            arrays[buffer.name] = dtype, patterns
        with unspecified_views() as marked:
            returned = self.call(case, arrays)
        return _Result([patterns for _, patterns in arrays.values()], marked, returned)


def fill_of(dtype: DType, number: int) -> int:
    return _FILLS[number] >> 64 - dtype.bits


def _inputs(case: Case[Call], memory: Images) -> dict[str, np.ndarray]:
    return {buffer.name: memory.read(buffer.name) for buffer in case.buffers if buffer.role in ("input", "inout")}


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


def _written(
    buffer: Buffer, elements: np.ndarray | slice, first: np.ndarray, second: np.ndarray, unjudged: np.ndarray | None
) -> np.ndarray | slice:
    """Those of an output's `elements` that the reference wrote."""
    one, other = first[elements], second[elements]
    if (one == other).all():
        return elements
    fills = [fill_of(DTYPES[buffer.dtype], number) for number in (0, 1)]
    accounted = (one == other) | ((one == fills[0]) & (other == fills[1]))
    if not (accounted if unjudged is None else accounted | unjudged[elements]).all():
        raise BadInput(
            f"the reference's result depends on what {buffer.name} held before, or on chance; "
            "use draw.inout for a buffer that the kernel reads too"
        )
    return np.arange(first.size)[elements][one == other]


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
