"""What became of each element of memory in a failed run, and where its content came from."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum

import numpy as np
from msgspec import Struct

from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.exchange import Access, Incident, Outcome, Region
from stridefuzz.oracles.case.holes import packed
from stridefuzz.oracles.judge.elements import wrong_mask
from stridefuzz.oracles.judge.strays import stray_bytes
from stridefuzz.oracles.judge.trial import Trial

#: A map is made of whole rows of this many elements, counted from the start of the buffer.
ROW = 32
_MOST_ROWS, _MOST_REGIONS = 12, 6
# Tracing takes several runs, and eight bytes for each element.
_MOST_TRACED_BYTES = 8 << 20
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class ByteState(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    UNWRITTEN = "unwritten"
    #: Written, although it is no output.
    STRAY = "stray"
    #: Read, although it may not be.
    OVERREAD = "overread"
    #: No output, and as it was.
    KEPT = "kept"


class Element(Struct, array_like=True):
    #: From the start of the buffer. Below 0 and from its length on lie the red zones.
    index: int
    state: ByteState
    holds: str
    #: The place that it was copied from, if one is known.
    origin: str = ""
    expected: str = ""


class RegionMap(Struct):
    name: str
    dtype: str
    length: int
    #: Of the whole region, of which `elements` may show only part.
    counts: dict[ByteState, int]
    elements: list[Element]


_STATES = list(ByteState)
_BAD = [_STATES.index(state) for state in (ByteState.WRONG, ByteState.UNWRITTEN, ByteState.STRAY, ByteState.OVERREAD)]


class _Grid:
    """A region as elements, on the grid of its buffer."""

    def __init__(self, trial: Trial, position: int) -> None:
        self.position, self.region = position, trial.outcome.regions[position]
        self.image = image = trial.expectation.images.get(self.region.name)
        self.dtype: DType = image.dtype if image else DTYPES["u8"]
        size, start = self.dtype.pattern.itemsize, self.region.start
        self.span = slice(start % size, len(self.region.after) - (len(self.region.after) - start) % size)
        #: The position of the buffer's first element.
        self.zero = (start - self.span.start) * 8 // self.dtype.bits
        self.length = len(image.expected) * 8 // self.dtype.bits if image else 0
        self.inside = slice(self.zero, self.zero + self.length)

    def patterns(self, memory: bytes) -> np.ndarray:
        return self.dtype.unpack(memory[self.span])

    def name(self, position: int) -> str:
        index, name = position - self.zero, self.region.name
        if self.image is None:
            return f"byte {index} of {name}"
        side = "" if 0 <= index < self.length else " (before its start)" if index < 0 else " (past its end)"
        return f"{name} element {self.seen(index)}{side}"

    def seen(self, index: int) -> int:
        """A stored element's index with any holes."""
        return self.image.seen_element(index, self.region.start) if self.image else index


def map_memory(trial: Trial, events: Sequence[Access | Incident]) -> list[RegionMap]:
    """A map of each region that went wrong, or else of each output. Of several builds, the first is shown."""
    trial = _with_inputs(trial)
    grids = [_Grid(trial, position) for position in range(len(trial.outcome.regions))]
    accesses = [event for event in (*events, *trial.outcome.events) if isinstance(event, Access)]
    judged = [(grid, _states(trial, grid, accesses)) for grid in grids]
    bad = [(grid, states) for grid, states in judged if np.isin(states, _BAD).any()]
    shown: dict[str, tuple[_Grid, np.ndarray]] = {}
    for grid, states in bad or judged:
        if (states != _STATES.index(ByteState.KEPT)).any():
            shown.setdefault(grid.region.name, (grid, states))
    tracer = _Tracer(trial, grids)
    return [_map(grid, states, tracer) for grid, states in list(shown.values())[:_MOST_REGIONS]]


def _with_inputs(trial: Trial) -> Trial:
    """Elements are traced to regions, and a backend that copies its inputs returns none for them."""
    outcome, images = trial.outcome, trial.expectation.images
    returned = {region.name for region in outcome.regions}
    inputs = [
        Region(name, content, content)
        for name, content in trial.expectation.initial.items()
        if name not in returned and name in images and images[name].is_input and images[name].outputs is None
    ]
    return replace(trial, outcome=Outcome(outcome.regions + inputs, outcome.events))


def _states(trial: Trial, grid: _Grid, accesses: Sequence[Access]) -> np.ndarray:
    region, image, bits = grid.region, grid.image, grid.dtype.bits
    stray = stray_bytes(image, region)
    # A stray byte can equal the one that it lands on.
    if twin := trial.again(poison=1).counterpart(grid.position, region):
        stray |= stray_bytes(image, twin)
    stray = stray[grid.span]
    stray = np.repeat(stray, 2) if bits == 4 else stray.view(grid.dtype.pattern) != 0
    states = np.full(stray.size, _STATES.index(ByteState.KEPT), np.uint8)
    for access in accesses:
        offset = packed(image.holes if image else (), access.offset, region.start)
        if access.buffer == region.name and offset is not None and region.start + offset + access.size >= 0:
            first, last = (grid.zero + byte * 8 // bits for byte in (offset, offset + access.size - 1))
            state = ByteState.STRAY if access.is_write else ByteState.OVERREAD
            states[max(first, 0) : max(first + 1, last + 1, 0)] = _STATES.index(state)
    states[stray] = _STATES.index(ByteState.STRAY)
    if image:
        wrong, outputs = wrong_mask(image, region), image.output_mask(grid.length)
        unwritten = wrong & _unchanged(grid, region)
        if twin := trial.again(prefill=1).counterpart(grid.position, region):
            unwritten &= _unchanged(grid, twin)
        for state, mask in ((ByteState.RIGHT, outputs), (ByteState.WRONG, wrong), (ByteState.UNWRITTEN, unwritten)):
            states[grid.inside][mask & outputs] = _STATES.index(state)
    return states


def _unchanged(grid: _Grid, region: Region) -> np.ndarray:
    return (grid.patterns(region.after) == grid.patterns(region.before))[grid.inside]


class _Tracer:
    """An element came from the place that it agrees with in every run, whatever the data and the poison are."""

    def __init__(self, trial: Trial, grids: list[_Grid]) -> None:
        self._trial, self._grids = trial, grids
        self._is_feasible = not trial.is_large and sum(len(grid.region.after) for grid in grids) <= _MOST_TRACED_BYTES

    def origins(self, grid: _Grid, positions: np.ndarray) -> tuple[list[str], list[str]]:
        """For each position: where its content came from, and where it should have."""
        if not self._is_feasible:
            return [""] * positions.size, [""] * positions.size
        runs = [self._trial, *map(_with_inputs, self._trial.with_other_data(grid.dtype.bits))]
        sources = [other for other in self._grids if other.dtype.bits == grid.dtype.bits]
        runs = [run for run in runs if all(run.counterpart(other.position, other.region) for other in sources)]
        held = _fingerprints([grid.patterns(run.outcome.regions[grid.position].after)[positions] for run in runs])
        due = _fingerprints([_due(grid, run)[positions] for run in runs])
        places: dict[int, dict[str, None]] = {}
        for source in sources if len(runs) > 1 else ():
            before = _fingerprints([source.patterns(run.outcome.regions[source.position].before) for run in runs])
            for position in np.flatnonzero(np.isin(before, [held, due]))[: 64 * positions.size].tolist():
                places.setdefault(int(before[position]), {})[source.name(position)] = None
        named = {
            fingerprint: next(iter(names)) + " or an equal one" * (len(names) > 1)
            for fingerprint, names in places.items()
        }
        return [named.get(each, "") for each in held.tolist()], [named.get(each, "") for each in due.tolist()]


def _fingerprints(runs: list[np.ndarray]) -> np.ndarray:
    fingerprints = np.zeros(runs[0].size, np.uint64)
    for patterns in runs:
        fingerprints = (fingerprints + patterns) * _MULTIPLIER
    return fingerprints


def _due(grid: _Grid, run: Trial) -> np.ndarray:
    """What each element of the region should hold after that run."""
    due = grid.patterns(run.outcome.regions[grid.position].before).copy()
    if image := run.expectation.images.get(grid.region.name):
        due[grid.inside] = image.dtype.unpack(image.expected)
    return due


def _shown(grid: _Grid, states: np.ndarray) -> np.ndarray:
    """The positions in the rows that matter most: the first and last bad ones, the buffer's ends, then the rest."""
    bad = np.unique((np.flatnonzero(np.isin(states, _BAD)) - grid.zero) // ROW).tolist()
    last = (grid.length - 1) // ROW
    ends = [0, last] if grid.length else []
    wanted = [*bad[: _MOST_ROWS // 2], *bad[-2:], *ends, *bad[:_MOST_ROWS], *range(min(last, _MOST_ROWS))]
    rows = sorted(list(dict.fromkeys(wanted))[:_MOST_ROWS])
    positions = (np.array(rows, np.intp)[:, None] * ROW + np.arange(ROW) + grid.zero).ravel()
    return positions[(positions >= 0) & (positions < states.size)]


def _map(grid: _Grid, states: np.ndarray, tracer: _Tracer) -> RegionMap:
    positions, show = _shown(grid, states), grid.dtype.show
    held = grid.patterns(grid.region.after)
    expected = grid.dtype.unpack(grid.image.expected) if grid.image else held
    elements = []
    for position, origin, due in zip(positions.tolist(), *tracer.origins(grid, positions), strict=True):
        element = Element(grid.seen(position - grid.zero), _STATES[states[position]], show(held[position]))
        if element.state in (ByteState.RIGHT, ByteState.WRONG, ByteState.STRAY) and origin != grid.name(position):
            element.origin = origin
        if element.state in (ByteState.WRONG, ByteState.UNWRITTEN):
            element.expected = show(expected[position - grid.zero]) + (f", from {due}" if due else "")
        elements.append(element)
    counts = {_STATES[state]: int(number) for state, number in enumerate(np.bincount(states)) if number}
    counts.pop(ByteState.KEPT, None)
    return RegionMap(grid.region.name, grid.dtype.name, grid.seen(grid.length), counts, elements)
