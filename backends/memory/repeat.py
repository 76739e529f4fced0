"""The Python side of `repeat.c`: many placements of one case in one native call."""

import ctypes
from array import array
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from msgspec import Struct

from stridefuzz.backends.memory.host import GuardedMemory, Room
from stridefuzz.backends.memory.runtime import runtime
from stridefuzz.backends.toolchain.compiler import support_library
from stridefuzz.oracles.case.exchange import Outcome, Region, Setup
from stridefuzz.oracles.case.model import Case

_END = (1 << 64) - 1


class Build(Struct):
    """A native call, and what it left in a run that passed."""

    entry: int
    arguments: bytes
    #: (word of the arguments, buffer, offset in bytes) for each address.
    pointers: Sequence[tuple[int, int, int]]
    rooms: Sequence[Room]
    regions: Sequence[Region]
    #: (address, value) of 64-bit words that the call must set as it did then.
    signs: Sequence[tuple[int, int]] = ()


@cache
def _library() -> ctypes.CDLL:
    runtime()
    library = support_library(Path(__file__).with_name("repeat.c"))
    library.sf_repeat.argtypes = (ctypes.c_void_p, *[ctypes.c_int] * 3, ctypes.c_void_p)
    return library


class Repeater:
    def __init__(self) -> None:
        # Built now, since a run has too little time for a compiler.
        _library()
        #: The run at which `repeat` stopped. It may be right all the same: only the judge knows.
        self.differing: tuple[Case, Outcome] | None = None

    def repeat(self, cases: Sequence[Case], setup: Setup, builds: Sequence[Build], counter: int) -> int:
        """How many of the leading `cases` leave what `builds` did."""
        same = _repeat(cases, builds, counter)
        self.differing = None
        if same < len(cases):
            logged = ctypes.c_int.in_dll(_library(), "sf_differing_records").value
            self.differing = cases[same], GuardedMemory.unfilled(cases[same], setup).outcome(logged)
        return same

    def complete(self, case: Case, outcome: Outcome) -> Outcome:
        """Adds what a run lacks of the differing one, so that a failure that does not recur still counts."""
        if self.differing and self.differing[0] is case:
            earlier, seen = self.differing[1], [region.after for region in outcome.regions]
            regions = [region for region in earlier.regions if region.after not in seen and not earlier.events]
            events = outcome.events or earlier.events
            outcome = Outcome(outcome.regions + regions, events, outcome.returned + earlier.returned)
        self.differing = None
        return outcome


def _repeat(cases: Sequence[Case], builds: Sequence[Build], counter: int) -> int:
    rooms, words = builds[0].rooms, array("Q")
    for buffer, room in zip(cases[0].buffers, rooms, strict=True):
        arena, length = room.arena, len(room.content)
        words.extend((arena.address, arena.size, length, arena.last_start(length, buffer.align)))
        words.extend((_address(room.before), room.start))
    for build in builds:
        words.extend((build.entry, len(build.arguments) // 8, len(build.pointers), len(build.signs)))
        words.frombytes(build.arguments)
        words.extend(chain(*build.pointers, *build.signs))
        words.extend([_address(region.after) for region in build.regions])
    words.extend([_END if at == "end" else at for case in cases for at in case.placements])
    return _library().sf_repeat(words.buffer_info()[0], len(rooms), len(builds), len(cases), counter)


def _address(content: bytes) -> int:
    return ctypes.c_size_t.from_buffer(ctypes.c_char_p(content)).value
