"""Guarded memory: each buffer lies in poisoned red zones, between pages that fault."""

import ctypes
from collections import deque
from collections.abc import Callable
from functools import cached_property, lru_cache
from weakref import WeakValueDictionary

import numpy as np
from msgspec import Struct

from stridefuzz.backends.memory.arenas import GUARD as GUARD
from stridefuzz.backends.memory.arenas import Arena as Arena
from stridefuzz.backends.memory.arenas import libc, sparse_arena
from stridefuzz.backends.memory.incidents import record_incident
from stridefuzz.backends.memory.layout import block_of, linked, unlinked
from stridefuzz.backends.memory.runtime import Logged, LogRecord, records, runtime, words
from stridefuzz.oracles.case.buffer import PAGE
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Access, Incident, Outcome, Region, Setup
from stridefuzz.oracles.case.holes import pieces
from stridefuzz.oracles.case.model import MAX_BUFFERS, Case

# A wide red zone has this and the size of all buffers, times enough for an element 8 times too large.
_WIDE, _WIDE_FACTOR = 16 << 10, 8
# Shared out among the buffers. An access beyond it is still caught, by the guard page.
_MOST_WIDE = 16 << 20
# The sizes from which few arenas are kept for later cases, and from which only those of the latest case are.
_SMALL, _HUGE = 1 << 20, 8 << 20

_in_use: WeakValueDictionary[tuple[int, int], Arena] = WeakValueDictionary()
_kept: deque[Arena] = deque(maxlen=8)
_of_latest_case: list[Arena] = []


@lru_cache(maxsize=512)
def _small_arena(slot: int, size: int) -> Arena:
    """`slot` keeps the buffers of one case apart."""
    return Arena(size)


def _large_arena(slot: int, size: int) -> Arena:
    if (arena := _in_use.get((slot, size))) is None:
        arena = _in_use[slot, size] = Arena(size)
        if size < _HUGE:
            _kept.append(arena)
    return arena


def spare_arena(number: int, size: int) -> Arena:
    """Of at least that size, for what a call is given besides the buffers of its case."""
    return _small_arena(-1 - number, 1 << max(size, PAGE).bit_length())


def forget_arenas() -> None:
    """Later cases get new ones."""
    _small_arena.cache_clear()
    _in_use.clear()


class Room(Struct):
    """One buffer in its arena."""

    name: str
    arena: Arena
    start: int
    content: bytes
    #: All of the arena, as it starts.
    before: bytes
    #: All of it, as it was last seen.
    _latest: bytes = b""
    #: The words of the buffer that point to others, and their addresses.
    links: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def address(self) -> int:
        """Of the buffer, as a kernel sees it."""
        return self.arena.address + self.arena.shift + self.start

    def pieces(self) -> list[tuple[int, int, int]]:
        """The memory that is there: (its stored offset in the buffer, the kernel's address for it, its length)."""
        arena = self.arena
        first = arena.address + arena.shift
        return [(stored - self.start, first + at, length) for stored, at, length in pieces(arena.holes, arena.size)]

    def now(self) -> bytes:
        """A large arena is copied only if it holds something new."""
        arena = self.arena
        if self.links:
            return unlinked(arena.map[arena.pages], self.before, self.start, self.links)
        for known in (self.before, self._latest) if arena.size >= _SMALL else ():
            if known and not libc.memcmp(arena.address, known, arena.size):
                return known
        self._latest = arena.map[arena.pages]
        return self._latest


def _rooms(case: Case, setup: Setup, first_slot: int = 0) -> list[Room]:
    rooms = []
    margin = min(_WIDE + _WIDE_FACTOR * case.nbytes, _MOST_WIDE // max(len(case.buffers), 1)) if setup.wide else 0
    for slot, buffer in enumerate(case.buffers):
        content = setup.initial[buffer.name]
        block = block_of(buffer, len(content), case.placements[slot] if case.placements else 0, margin)
        if buffer.holes:
            arena: Arena = sparse_arena(first_slot + slot, block.size, buffer.holes)
        else:
            arena = (_small_arena if block.size < _SMALL else _large_arena)(first_slot + slot, block.size)
        before = block.filled(content, case.seed, slot, setup.poison)
        rooms.append(Room(buffer.name, arena, block.start, content, before))
    if _in_use:
        _of_latest_case[:] = [room.arena for room in rooms]
    for slot, contract in enumerate(case.op.contracts if type(case.op) is Call else ()):
        if contract.links:
            rooms[slot].links = linked(case, contract.view.buffer, [each.address for each in rooms])
    return rooms


class GuardedMemory:
    """The buffers of one case, placed and filled. Making another may take over this one's pages."""

    def __init__(self, case: Case, setup: Setup) -> None:
        self.rooms = _rooms(case, setup)
        self.refill()

    @classmethod
    def unfilled(cls, case: Case, setup: Setup) -> "GuardedMemory":
        """For native code that fills the pages by itself."""
        memory = cls.__new__(cls)
        memory.rooms = _rooms(case, setup)
        return memory

    @classmethod
    def apart(cls, case: Case, setup: Setup) -> "GuardedMemory":
        """On other pages than one that is in use."""
        memory = cls.__new__(cls)
        memory.rooms = _rooms(case, setup, MAX_BUFFERS)
        memory.refill()
        return memory

    @property
    def addresses(self) -> list[int]:
        """Of each buffer, in the order of the case."""
        return [room.address for room in self.rooms]

    def array(self, slot: int) -> np.ndarray:
        """The bytes of a buffer, in place, with any holes."""
        room = self.rooms[slot]
        return room.arena.array(room.start, len(room.content))

    def refill(self) -> None:
        """Puts in what the memory starts with."""
        for room in self.rooms:
            room.arena.map[room.arena.pages] = room.before
            if room.links:
                at, addresses = room.links
                np.frombuffer(room.arena.map, np.uint64, len(room.content) // 8, GUARD + room.start)[at] = addresses

    def regions(self) -> list[Region]:
        return [Region(room.name, room.before, room.now(), room.start) for room in self.rooms]

    def outcome(self, logged: int) -> Outcome:
        """The memory as it is now, with the first `logged` records of the latest call."""
        return Outcome(self.regions(), [self._event(record) for record in records(logged)] if logged else [])

    def call(self, entry: int, arguments: int | bytes | ctypes.Array) -> Outcome:
        """Runs the native `void entry(void *arguments)`. A fault or the worker's timeout ends the call."""
        return self.outcome(runtime().sf_call(entry, arguments))

    def watch(self, function: Callable[[], object]) -> Outcome:
        """Runs code that cannot be left by a jump, such as Python. A guard page that faults opens for it."""
        return self.outcome(self.watched(function))

    def watched(self, function: Callable[[], object]) -> int:
        """The same, but gives only the number of records."""
        runtime().sf_watch(self._bounds, len(self.rooms))
        try:
            function()
        finally:
            logged = runtime().sf_unwatch()
            for room in self.rooms if logged else ():
                room.arena.close_guards()
        return logged

    @cached_property
    def _bounds(self) -> bytes:
        return words(*(bound for room in self.rooms for bound in room.arena.bounds))

    def locate(self, address: int) -> tuple[str, int]:
        """The buffer whose arena or guards hold `address`, and the offset from its start; or no name."""
        for room in self.rooms:
            if room.arena.bounds[0] <= address < room.arena.bounds[1]:
                return room.name, address - room.address
        return "", 0

    def _event(self, record: LogRecord) -> Access | Incident:
        name, offset = self.locate(record.first) if record.type <= Logged.WRITE_FAULT else ("", 0)
        return Access(name, offset, record.type == Logged.WRITE_FAULT) if name else record_incident(record)
