"""Which elements of a call's buffers are outputs, and which may hold anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.call import Call, Contract, Pointer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.structs import StructType
from stridefuzz.oracles.meaning.layouts import offsets
from stridefuzz.oracles.meaning.numbers import is_nan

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


def elements_of(view: View) -> np.ndarray | slice:
    layout = view.layout
    return slice(0, layout.size) if layout.strides == (1,) and not view.offset else offsets(view)


def passed_elements(call: Call, buffer: Buffer, contract: Contract) -> np.ndarray | slice:
    """The elements of a buffer that the reference can reach."""
    if Pointer(contract.view) in call.arguments or contract.view in (views := set(call.views())):
        return elements_of(buffer.stored(contract.view))
    passed = (buffer.stored(view) for view in views if view.buffer == buffer.name)
    is_passed = np.zeros(buffer.length, bool)
    for view in passed:
        is_passed[elements_of(view)] = True
    return np.flatnonzero(is_passed)


def loose_bytes(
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
    declared[elements_of(buffer.stored(contract.view))] = True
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
