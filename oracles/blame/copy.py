"""Recognises a copy that took strided elements for contiguous ones."""

from collections.abc import Iterator, Sequence
from itertools import chain
from math import prod

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.oracles.blame.base import WRONG_DATA, Blame
from stridefuzz.oracles.blame.verdict import Bug
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.exchange import Kind, Region
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.meaning.layouts import enabled, offsets

# It names no kind and no side: one bug shows on either, as whatever the stray elements happen to hit.
_KEY = "a stride was ignored"

# Each explanation that is tried costs several passes over the case. Generators draw far smaller ones.
_MOST_ELEMENTS = 1 << 20
MEMORY_KINDS = (Kind.OVERRUN, *WRONG_DATA)
_VECTOR_LANES = (2, 4, 8, 16, 32, 64, 128)


class _Walk(Struct):
    """The offsets that code visits. In a wrong walk it stepped by `used` where the layout says `declared`."""

    offsets: np.ndarray
    declared: int = 0
    used: int = 0

    @property
    def is_wrong(self) -> bool:
        return self.declared != self.used


class _Evidence:
    """The elements of both buffers and their red zones, in one run."""

    def __init__(self, trial: Trial, copy: Copy, dtype: DType) -> None:
        regions = {region.name: region for region in reversed(trial.outcome.regions)}
        src, dst = (regions.get(view.buffer, Region("", b"", b"")) for view in (copy.src, copy.dst))
        self.source, self.src_start = _elements(dtype, src.before, src.start)
        self.result, self.dst_start = _elements(dtype, dst.after, dst.start)
        self.changed = np.flatnonzero(self.result != _elements(dtype, dst.before, dst.start)[0])

    def could_write(self, walk: _Walk) -> bool:
        at = walk.offsets + self.dst_start
        if not _inside(at, self.result):
            return False
        visited = np.zeros(self.result.size, bool)
        visited[at] = True
        return bool(visited[self.changed].all())

    def fits(self, written: _Walk, *reads: _Walk) -> bool:
        """Whether each element that `written` visits holds what one of the `reads` fetches for it."""
        at = written.offsets + self.dst_start
        if not _inside(at, self.result):
            return False
        # Where a wrong walk writes one element twice, either write may be the last.
        explained = np.zeros(self.result.size, bool)
        for read in reads:
            sources = read.offsets + self.src_start
            if not _inside(sources, self.source):
                return False
            explained[at[self.result[at] == self.source[sources]]] = True
        return bool(explained[at].all())


class CopyBlame(Blame):
    def name(self, trial: Trial, symptoms: Sequence[Symptom]) -> list[Bug]:
        of_memory = [symptom for symptom in symptoms if symptom.kind in MEMORY_KINDS]
        if of_memory and (bug := _ignored_stride(trial, of_memory)):
            return [bug, *super().name(trial, [symptom for symptom in symptoms if symptom.kind not in MEMORY_KINDS])]
        return super().name(trial, symptoms)


def _ignored_stride(trial: Trial, symptoms: Sequence[Symptom]) -> Bug | None:
    """The bug, if ignoring a stride accounts for all of the destination's memory."""
    copy = trial.case.op
    if trial.outcome.stopped or trial.outcome.refusal or not 1 < copy.src.layout.size <= _MOST_ELEMENTS:
        return None
    dtype = DTYPES[trial.case.buffer(copy.src.buffer).dtype]
    mask, evidence = enabled(copy.predicate, copy.src.layout.size), _Evidence(trial, copy, dtype)
    right_read, right_write = (_Walk(offsets(view).ravel("F")[mask]) for view in (copy.src, copy.dst))
    writes = filter(evidence.could_write, _walks(copy.dst, mask))
    for written, read in ((written, read) for written in writes for read in _walks(copy.src, mask)):
        runs = chain([evidence], (_Evidence(other, copy, dtype) for other in trial.with_other_data(dtype.bits)))
        # Code may read some rows rightly, such as those that it does not vectorise.
        if all(run.fits(written, read, right_read) and not run.fits(right_write, right_read) for run in runs):
            clauses = [
                f"the {side} with stride {walk.used}, not {walk.declared}"
                for side, walk in (("source was read", read), ("destination was written", written))
                if walk.is_wrong
            ]
            first, *rest = symptoms
            text = f"{first.text}; {' and '.join(clauses)}: the stride was ignored"
            return Bug(_KEY, (replace(first, text=text), *rest), is_precise=True)
    return None


def _walks(view: View, mask: np.ndarray) -> Iterator[_Walk]:
    """The right walk of a view, and then each one that takes runs of elements for contiguous."""
    true = offsets(view).ravel("F")
    yield _Walk(true[mask])
    sizes, index = view.layout.sizes, np.arange(true.size)
    seen = {true[mask].tobytes()}
    for mode in (mode for mode, size in enumerate(sizes) if size > 1):
        step = prod(sizes[:mode])
        whole_modes = {prod(sizes[mode:stop]) for stop in range(mode + 1, len(sizes) + 1)}
        for run in sorted(whole_modes | {lanes for lanes in _VECTOR_LANES if lanes * step < true.size}):
            lane = index // step % run
            walked = true[index - lane * step] + lane
            if (visited := walked[mask].tobytes()) not in seen:
                seen.add(visited)
                at = int(np.argmax(walked != true))
                yield _Walk(walked[mask], int(true[at] - true[at - lane[at] * step]), int(lane[at]))


def _elements(dtype: DType, memory: bytes, start: int) -> tuple[np.ndarray, int]:
    """All of a region as elements, and which of them is the buffer's first."""
    width = dtype.pattern.itemsize
    skip = start % width
    return dtype.unpack(memory[skip : len(memory) - (len(memory) - skip) % width]), (start - skip) * 8 // dtype.bits


def _inside(at: np.ndarray, memory: np.ndarray) -> bool:
    return at.size > 0 and at.min() >= 0 and at.max() < memory.size
