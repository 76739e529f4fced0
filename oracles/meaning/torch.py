"""What a call of a torch function means: what the user's reference returns, and what it does to its arguments."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.case import dtypes
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Expectation, Image, Tolerance
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.results import Form, Results, form_of
from stridefuzz.oracles.case.tensors import NO_GRADIENT, as_array, as_tensor, for_torch, leaves, seed_torch, torch_type
from stridefuzz.oracles.case.tolerances import Tolerances
from stridefuzz.oracles.meaning.base import Meaning
from stridefuzz.oracles.meaning.call import CallMeaning, Reference
from stridefuzz.oracles.meaning.call_masks import unspecified, unspecified_views
from stridefuzz.oracles.meaning.layouts import offsets


class _ChangesInput(Exception):
    """Has the name of the buffer."""


class TorchMeaning(Meaning):
    def __init__(self, reference: Reference, tolerances: Tolerances, seeds: Collection[str]) -> None:
        """`reference` takes tensors. `seeds` name the gradients of results: an inout one may end as anything."""
        self._reference, self._tolerances, self._seeds = reference, tolerances, seeds

    def expect(self, case: Case[Call], prefill: int = 0) -> Expectation:
        _require_tensors(case)
        changed: list[str] = []
        while True:
            run = _OnTensors(self._reference, self._seeds)
            try:
                expectation = run.expect(self._with_inouts(case, changed) if changed else case, prefill)
                break
            except _ChangesInput as error:
                changed += error.args
        forms: dict[str, Form | None] = dict.fromkeys(run.results)
        for name, array in run.results.items():
            if array is not None:
                if name in expectation.images:
                    raise BadInput(
                        f"reports call what is returned {name!r}; give the reference's parameter another name"
                    )
                forms[name] = form_of(array)
                expectation.images[name] = self._image(case.op, array, run.marks)
                expectation.images[name].part_of = run.holders[name]
        Results(forms, changed, prefill).put_in(expectation.initial)
        return expectation

    def _image(self, call: Call, array: np.ndarray, marks: list[np.ndarray]) -> Image:
        dtype = dtypes.dtype(form_of(array).dtype)
        tolerance = call.returns[1] if call.returns and call.returns[0] == dtype.name else self._tolerance(dtype)
        marked = [_addresses(mark) for mark in marks if np.may_share_memory(mark, array)]
        unjudged = np.isin(_addresses(array), np.concatenate(marked)) if marked else None
        return Image(dtype, array.tobytes(), np.arange(array.size).reshape(array.shape or 1), unjudged, tolerance)

    def _tolerance(self, dtype: DType) -> Tolerance | None:
        # Which NaN comes out of a torch operation differs between devices, even where it only moves data.
        return self._tolerances.get(dtype.name, Tolerance() if dtype.is_float else None)

    def _with_inouts(self, case: Case[Call], names: list[str]) -> Case[Call]:
        buffers, contracts = list(case.buffers), list(case.op.contracts)
        for slot, buffer in enumerate(buffers):
            if buffer.name in names:
                buffers[slot] = replace(buffer, role="inout")
                contracts[slot] = replace(contracts[slot], tolerance=self._tolerance(DTYPES[buffer.dtype]))
        return replace(case, op=replace(case.op, contracts=tuple(contracts)), buffers=tuple(buffers))


class _OnTensors(CallMeaning):
    """What a reference of tensors does to the buffers. It keeps what the first call returned."""

    def __init__(self, reference: Reference, seeds: Collection[str]) -> None:
        super().__init__(self._on_views)
        self._on_tensors, self._seeds, self._has_run = reference, seeds, False
        self.results: dict[str, np.ndarray | None] = {}
        self.marks: list[np.ndarray] = []
        #: For each result, the buffer that it is a view of, if any.
        self.holders: dict[str, str] = {}

    def call(self, case: Case[Call], arrays: dict[str, tuple[DType, np.ndarray]]) -> object:
        self._buffers = {name: patterns for name, (_, patterns) in arrays.items()}
        return super().call(case, arrays)

    def _on_views(self, arguments: list[Any], keywords: Knobs) -> None:
        given: list[tuple[np.ndarray, np.ndarray, Any]] = []

        def tensor(view: np.ndarray) -> Any:
            # torch has no read-only tensors.
            own = view if view.flags.writeable else view.copy()
            given.append((view, own, as_tensor(own)))
            return given[-1][2]

        seed_torch()
        with unspecified_views() as marked:
            returned = self._on_tensors(*for_torch((arguments, keywords), tensor))
        marks, views = [as_array(each) for each in marked], [view for view, _, _ in given]
        for view, copy, each in given:
            is_copy = copy is not view and copy.size
            if is_copy and (each._version or copy.tobytes() != view.tobytes() or _overlaps(copy, marks)):
                raise _ChangesInput(self._holder_of(view))
        results = {name: _as_result(name, leaf) for name, leaf in leaves(returned).items()}
        seeds: list[Any] = [keywords[name] for name in self._seeds if keywords.get(name) is not None]
        for mark in marks + [seed for seed in seeds if seed.flags.writeable]:
            if _overlaps(mark, views):
                unspecified(mark)
            elif mark.size and not _overlaps(mark, results.values()):
                raise BadInput("sf.unspecified takes a slice of an argument or of a result, not a copy")
        if not self._has_run:
            self.results, self.marks, self._has_run = results, marks, True
            self.holders = {name: self._holder_of(array) for name, array in results.items()}

    def _holder_of(self, array: np.ndarray | None) -> str:
        return next((name for name, patterns in self._buffers.items() if _overlaps(patterns, [array])), "")


def _overlaps(array: np.ndarray, others: Iterable[Any]) -> bool:
    return any(np.may_share_memory(array, other) for other in others)


def _as_result(name: str, leaf: object) -> np.ndarray | None:
    if leaf is None:
        return None
    if leaf is NO_GRADIENT:
        raise BadInput(f"there is no {name}: each of grad, grad1 and so on must have the shape of that result")
    try:
        array = as_array(leaf)
    except TypeError as error:
        raise Untested(f"the reference's {name} cannot be compared: {error}") from None
    if array.dtype.kind in "OUSc":
        raise BadInput(f"the reference's {name} is {leaf!r}; return tensors and numbers, or None to leave one out")
    return array


def _addresses(array: np.ndarray) -> np.ndarray:
    return offsets(View("", Layout(array.shape, array.strides), array.ctypes.data)).ravel()


def _require_tensors(case: Case[Call]) -> None:
    for buffer, contract in zip(case.buffers, case.op.contracts, strict=True):
        dtype = DTYPES[buffer.dtype]
        if contract.struct:
            raise BadInput(f"{buffer.name} is drawn as structs, which torch lacks")
        if torch_type(dtype.numpy) is None:
            raise BadInput(f"{buffer.name} is drawn as {dtype.name}, which torch lacks; draw packed elements as u8")
        if buffer.align < dtype.pattern.itemsize:
            raise BadInput(f"{buffer.name} has align={buffer.align}, but a tensor is aligned to its elements")
    for view in case.op.views():
        if min(view.layout.strides, default=0) < 0:
            raise BadInput(f"{view.buffer} has the strides {view.layout.strides}, but torch has no negative strides")
