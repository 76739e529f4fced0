"""The Python side of `repeat.c`: many runs of one call, with no Python between them."""

import ctypes
from array import array
from collections.abc import Callable, Iterator, Sequence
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
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.rows import END, Repeated, Rows

# Words of `struct plan`, and the size of a `struct buffer`, whose last is its start.
_ROW, _LOGGED, _BUFFERS, _BUFFER_WORDS = 3, 4, 6, 9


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
    library.sf_repeat.argtypes = (ctypes.c_void_p, ctypes.c_uint64)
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
        self.results = np.zeros((len(builds), self._count), np.uint64)
        self._left = [dict(self._room_for_outputs()) for _ in builds]
        plan = self._plan = array("Q", (len(self._rooms), len(builds), _pointer(rows.placements), 0, 0, counter))
        contents = [self._content(room) for room in self._rooms]
        for buffer, room, content in zip(case.buffers, self._rooms, contents, strict=True):
            arena, length = room.arena, len(room.content)
            plan.extend((arena.address, arena.size, length, arena.last_start(length, buffer.align)))
            plan.extend((_address(room.before), room.start, *content, 0))
        for build, left, results in zip(builds, self._left, self.results, strict=True):
            extras = len(build.zeros) + bool(build.result)
            plan.extend((build.entry, len(build.arguments) // 8, len(build.pointers), len(self._rooms) + extras))
            plan.frombytes(build.arguments)
            plan.extend(chain(*build.pointers))
            for room, region, content in zip(self._rooms, build.regions, contents, strict=True):
                if room.name in left:
                    plan.extend((0, len(room.content), 1, _pointer(left[room.name]), len(room.content)))
                else:
                    same = content if rows.initial else (_address(region.after) + room.start, 0)
                    plan.extend((0, len(room.content), 0, *same))
            for address in build.zeros:
                plan.extend((address, 8, 0, _address(_ZERO), 0))
            if build.result:
                results[:] = build.result[1]
                plan.extend((build.result[0], 8, bool(rows.initial), _pointer(results), 8))
        self._address = plan.buffer_info()[0]

    def run(self) -> Repeated[Outcome]:
        _library().sf_repeat(self._address, self._count)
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

    def _room_for_outputs(self) -> Iterator[tuple[str, np.ndarray]]:
        for buffer, room in zip(self._case.buffers, self._rooms, strict=True) if self._rows.initial else ():
            if buffer.role != "input":
                yield buffer.name, np.empty((self._count, len(room.content)), np.uint8)

    def _content(self, room: Room) -> tuple[int, int]:
        rows = self._rows.initial.get(room.name)
        return (_address(room.content), 0) if rows is None else (_pointer(rows), len(room.content))

    def _setup_of(self, row: int) -> Setup:
        new = {name: rows[row].tobytes() for name, rows in self._rows.initial.items()}
        return replace(self._setup, initial=self._setup.initial | new)

    def _memory(self, row: int) -> GuardedMemory:
        placements = tuple("end" if at == END else at for at in self._rows.placements[row].tolist())
        return GuardedMemory.unfilled(replace(self._case, placements=placements), self._setup_of(row))

    def _repeated(self, last: Outcome | None) -> Repeated[Outcome]:
        def outcome(row: int) -> Outcome:
            if last and row == self._plan[_ROW]:
                return last
            rooms = self._memory(row).rooms
            return Outcome([_region(room, left, row) for left in reversed(self._left) for room in rooms], [])

        return Repeated(self._plan[_ROW], outcome, self._left)


def _region(room: Room, left: dict[str, np.ndarray], row: int) -> Region:
    before, start = room.before, room.start
    content = left[room.name][row].tobytes() if room.name in left else room.content
    return Region(room.name, before, before[:start] + content + before[start + len(content) :], start)


_ZERO = bytes(8)


def _pointer(rows: np.ndarray) -> int:
    assert rows.flags.c_contiguous
    return rows.__array_interface__["data"][0]


def _address(content: bytes) -> int:
    return ctypes.c_size_t.from_buffer(ctypes.c_char_p(content)).value
