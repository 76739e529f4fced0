"""The Python side of `repeat.c`: many runs of one call, with no Python between them."""

import ctypes
from array import array
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.memory.host import GuardedMemory, Room
from stridefuzz.backends.memory.runtime import runtime
from stridefuzz.backends.toolchain.compiler import support_library
from stridefuzz.oracles.case.exchange import Outcome, Region, Setup
from stridefuzz.oracles.case.holes import leeway
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.rows import END, Left, Repeated, Rows

# Words of `struct plan`, and the size of a `struct buffer`, whose last is its start.
_ROW, _LOGGED, _BUFFERS, _BUFFER_WORDS = 3, 4, 6, 10
_ZERO = bytes(8)


class PassedCall(Struct):
    """A native call, and what it left in a run that passed."""

    entry: int
    arguments: bytes
    #: (word of the arguments, buffer, offset in bytes) for each address.
    pointers: Sequence[tuple[int, int, int]]
    rooms: Sequence[Room]
    regions: Sequence[Region]
    #: The addresses of 64-bit words that the call must leave at 0.
    zeros: Sequence[int] = ()
    #: The address of the 64-bit word that it returns, and that word.
    result: tuple[int, int] | None = None


@cache
def _library() -> ctypes.CDLL:
    runtime()
    library = support_library(Path(__file__).with_name("repeat.c"))
    library.sf_repeat.argtypes = library.sf_repeat_reference.argtypes = (ctypes.c_void_p, ctypes.c_uint64)
    library.sf_begin_row.argtypes = library.sf_end_row.argtypes = (ctypes.c_void_p,)
    return library


def load() -> None:
    """Builds the native loop now, since a run has too little time for a compiler."""
    _library()


def repeat(case: Case, setup: Setup, builds: Sequence[PassedCall], rows: Rows, counter: int) -> Repeated[Outcome]:
    """A `Repeat`, given its first three arguments. The run that it stops at may be right: only the judge knows."""
    return Loop(case, setup, builds, rows, counter).run()


class Loop:
    def __init__(self, case: Case, setup: Setup, builds: Sequence[PassedCall], rows: Rows, counter: int) -> None:
        self._case, self._setup, self._rows, self._rooms = case, setup, rows, builds[0].rooms
        self._count = len(rows.placements)
        #: For each build, the words that it returned.
        self.results = np.empty((len(builds), self._count), np.uint64)
        self._left: list[dict[str, Left]] = [{} for _ in builds]
        self._all_kept = np.empty(self._count, bool)
        self._starts = rows.placements
        for slot, buffer in enumerate(case.buffers):
            if buffer.holes:
                self._starts = self._starts.copy()
                self._starts[self._starts[:, slot] != END, slot] %= leeway(buffer.align)
        plan = self._plan = array("Q", (len(self._rooms), len(builds), _pointer(self._starts), 0, 0, counter))
        contents = [_rows(rows.initial.get(room.name), room.content) for room in self._rooms]
        for buffer, room, content in zip(case.buffers, self._rooms, contents, strict=True):
            arena, length = room.arena, len(room.content)
            plan.extend((arena.address, arena.size, length, arena.last_start(length, buffer.align)))
            flips = _pointer(rows.flips[room.name]) if room.name in rows.flips else 0
            plan.extend((_address(room.before), room.start, *content, flips, 0))
        for build, left, results in zip(builds, self._left, self.results, strict=True):
            extras = len(build.zeros) + bool(build.result)
            plan.extend((build.entry, len(build.arguments) // 8, len(build.pointers), len(self._rooms) + extras))
            plan.frombytes(build.arguments)
            plan.extend(chain(*build.pointers))
            for buffer, room, region, content in zip(case.buffers, self._rooms, build.regions, contents, strict=True):
                plan.extend((0, length := len(room.content)))
                if not rows.initial:
                    plan.extend((_address(region.after) + room.start, 0, 0, 0, 0))
                elif buffer.role == "input":
                    plan.extend((*content, 0, 0, 0))
                else:
                    own = left[room.name] = Left(np.zeros(self._count, bool), np.empty((self._count, length), np.uint8))
                    plan.extend(
                        (*_rows(rows.expected.get(room.name), None), *_rows(own.rows, None), _pointer(own.differs))
                    )
            for address in build.zeros:
                plan.extend((address, 8, _address(_ZERO), 0, 0, 0, 0))
            if build.result:
                results[:], words = build.result[1], (_pointer(results), 8)
                kept = (0, 0, *words, _pointer(self._all_kept)) if rows.initial else (*words, 0, 0, 0)
                plan.extend((build.result[0], 8, *kept))
        self._address = plan.buffer_info()[0]

    def run(self) -> Repeated[Outcome]:
        library = _library()
        (library.sf_repeat_reference if self._rows.is_for_reference else library.sf_repeat)(self._address, self._count)
        row = self._plan[_ROW]
        return self._repeated(self._memory(row).outcome(self._plan[_LOGGED]) if row < self._count else None)

    def step_through(self, call: Callable[[list[int]], Outcome | None]) -> Repeated[Outcome]:
        """For a build that is not native. `call` gets the start of each buffer, and gives an outcome to stop with."""
        begin, end, plan, address = _library().sf_begin_row, _library().sf_end_row, self._plan, self._address
        starts = slice(_BUFFERS + _BUFFER_WORDS - 1, _BUFFERS + _BUFFER_WORDS * len(self._rooms), _BUFFER_WORDS)
        for row in range(self._count):
            begin(address)
            if (ending := call(plan[starts].tolist())) or not end(address):
                return self._repeated(replace(ending or Outcome([], []), regions=self._memory(row).regions()))
        return self._repeated(None)

    @property
    def setup(self) -> Setup:
        """Of the run that is under way."""
        return self._setup_of(self._plan[_ROW])

    def _setup_of(self, row: int) -> Setup:
        return replace(self._setup, initial=self._setup.initial | self._rows.starts(row))

    def _memory(self, row: int) -> GuardedMemory:
        placements = tuple("end" if at == END else at for at in self._rows.placements[row].tolist())
        return GuardedMemory.unfilled(replace(self._case, placements=placements), self._setup_of(row))

    def _region(self, room: Room, left: dict[str, Left], row: int) -> Region:
        before, start, content = room.before, room.start, room.content
        if own := left.get(room.name):
            content = (own.rows if own.differs[row] else self._rows.expected[room.name])[row].tobytes()
        return Region(room.name, before, before[:start] + content + before[start + len(content) :], start)

    def _repeated(self, last: Outcome | None) -> Repeated[Outcome]:
        def outcome(row: int) -> Outcome:
            if last and row == self._plan[_ROW]:
                return last
            rooms = self._memory(row).rooms
            return Outcome([self._region(room, left, row) for left in reversed(self._left) for room in rooms], [])

        return Repeated(self._plan[_ROW], outcome, self._left)


def _rows(rows: np.ndarray | None, for_all: bytes | None) -> tuple[int, int]:
    """A `struct rows`."""
    if rows is not None:
        return _pointer(rows), rows.strides[0] % (1 << 64)
    return (0 if for_all is None else _address(for_all)), 0


def _pointer(rows: np.ndarray) -> int:
    assert rows.strides[-1] == rows.itemsize or rows.size < 2 or rows.shape[-1] < 2
    return rows.__array_interface__["data"][0]


def _address(content: bytes) -> int:
    return ctypes.c_size_t.from_buffer(ctypes.c_char_p(content)).value
