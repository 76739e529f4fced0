"""Guarded memory: each buffer lies in poisoned red zones, between pages that fault."""

import ctypes
import mmap
import os
import signal
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from stridefuzz.backends.native.runtime import Logged, Record, records, runtime
from stridefuzz.backends.source_lines import source_line
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.exchange import Access, Incident, Kind, Outcome, Region, Setup
from stridefuzz.oracles.case.model import Case

#: Address space only. A fault within it is charged to the buffer; one beyond it is a crash.
#: It is no power of two, so that a store which is off by one does not land next to another buffer.
GUARD = 75 << 20
# The least red zone on the side that does not lie against a guard page.
_RED_ZONE = 256
# A wide red zone has this and the size of all buffers, times enough for an element 8 times too large.
_WIDE, _WIDE_FACTOR, _MOST_WIDE = 16 << 10, 8, 64 << 20
_SMALL = 1 << 20

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


class Arena:
    """Whole pages that can be read and written, between two guards."""

    def __init__(self, slot: int, size: int) -> None:
        # `slot` only tells the arenas of one case apart, in the caches below.
        self.size = size
        self.map = mmap.mmap(-1, size + 2 * GUARD, flags=mmap.MAP_PRIVATE)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.map)) + GUARD
        self.pages = slice(GUARD, GUARD + size)
        self.close_guards()

    def close_guards(self) -> None:
        for guard in (self.address - GUARD, self.address + self.size):
            if _libc.mprotect(guard, GUARD, 0):
                raise OSError(ctypes.get_errno(), "cannot protect a guard page")


_small_arena, _large_arena = lru_cache(maxsize=512)(Arena), lru_cache(maxsize=8)(Arena)


def _whole_pages(size: int) -> int:
    """Rounds up to one of few sizes, so that arenas are used again."""
    unit = max(mmap.PAGESIZE, 1 << size.bit_length() >> 4)
    return -(-size // unit) * unit


class GuardedMemory:
    """The buffers of one case, placed and filled. Making another takes over this one's pages."""

    def __init__(self, case: Case, setup: Setup) -> None:
        #: Of each buffer, in the order of the case.
        self.addresses: list[int] = []
        self._placed: list[tuple[str, Arena, bytes, int, int]] = []
        margin = _whole_pages(min(_WIDE + _WIDE_FACTOR * case.nbytes, _MOST_WIDE)) if setup.wide else 0
        for slot, buffer in enumerate(case.buffers):
            content = setup.initial[buffer.name]
            length = len(content)
            placement = case.placements[slot] if case.placements else 0
            if placement == "end":
                size = _whole_pages(length + buffer.align + _RED_ZONE)
                start = (size - length) & -buffer.align
            else:
                size, start = _whole_pages(placement + length + _RED_ZONE), placement
            size, start = size + 2 * margin, start + margin
            arena = _small_arena(slot, size) if size < _SMALL else _large_arena(slot, size)
            poison = data.poison(case.seed, slot, size - length, setup.poison).data
            before = b"".join((poison[:start], content, poison[start:]))
            arena.map[arena.pages] = before
            self.addresses.append(arena.address + start)
            self._placed.append((buffer.name, arena, before, start, length))

    def array(self, slot: int) -> np.ndarray:
        """The bytes of a buffer, in place."""
        _, arena, _, start, length = self._placed[slot]
        return np.frombuffer(arena.map, np.uint8, length, GUARD + start)

    def refill(self) -> None:
        """Puts back what the memory started with, for another build to run on."""
        for _, arena, before, _, _ in self._placed:
            arena.map[arena.pages] = before

    def regions(self) -> list[Region]:
        return [Region(name, before, arena.map[arena.pages], start) for name, arena, before, start, _ in self._placed]

    def call(self, entry: int, arguments: int | bytes | ctypes.Array) -> Outcome:
        """Runs the native `void entry(void *arguments)`. A fault or the worker's timeout ends the call."""
        logged = runtime().sf_call(entry, arguments)
        return Outcome(self.regions(), [self._event(record) for record in records(logged)] if logged else [])

    def watch(self, function: Callable[[], object]) -> Outcome:
        """Runs code that cannot be left by a jump, such as Python. A guard page that faults opens for it."""
        arenas = [arena for _, arena, *_ in self._placed]
        bounds = [bound for arena in arenas for bound in (arena.address - GUARD, arena.address + arena.size + GUARD)]
        ranges = (ctypes.c_size_t * len(bounds))(*bounds)
        runtime().sf_watch(ranges, len(arenas))
        try:
            function()
        finally:
            logged = runtime().sf_unwatch()
            for arena in arenas if logged else ():
                arena.close_guards()
        return Outcome(self.regions(), [self._event(record) for record in records(logged)])

    def locate(self, address: int) -> tuple[str, int]:
        """The buffer whose arena or guards hold `address`, and the offset from its start; or no name."""
        for name, arena, _, start, _ in self._placed:
            if -GUARD <= address - arena.address < arena.size + GUARD:
                return name, address - arena.address - start
        return "", 0

    def _event(self, record: Record) -> Access | Incident:
        name, offset = self.locate(record.first) if record.type <= Logged.WRITE_FAULT else ("", 0)
        return Access(name, offset, record.type == Logged.WRITE_FAULT) if name else record_incident(record)


def record_incident(record: Record) -> Incident:
    if record.type not in (Logged.PROMISE, Logged.ASSERTION):
        return signal_incident(record.second)
    text = record.text.decode(errors="replace")
    where = source_line(os.fsdecode(record.file), record.line) if record.file else ""
    if record.type == Logged.PROMISE:
        return Incident(Kind.PROMISE, text % (record.first, record.second), where=where)
    return Incident(Kind.CRASH, text, where=where)


def signal_incident(number: int) -> Incident:
    """What it means that a signal stopped a kernel. SIGALRM is how a worker is told that time is up."""
    if number == signal.SIGALRM:
        return Incident(Kind.HANG, "the kernel did not return in time")
    return Incident(Kind.CRASH, f"the kernel died of {signal.Signals(number).name}")
