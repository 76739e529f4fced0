"""The Python side of `repeat.c`: many placements of one case in one native call."""

import ctypes
from array import array
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.memory.host import GuardedMemory, Room
from stridefuzz.backends.memory.runtime import runtime
from stridefuzz.backends.toolchain.compiler import support_library
from stridefuzz.oracles.case.buffer import Placement
from stridefuzz.oracles.case.exchange import Outcome, Region, Setup
from stridefuzz.oracles.case.model import Case

_END = (1 << 64) - 1


class PassedCall(Struct):
    """A native call, and what it left in a run that passed."""

    entry: int
    arguments: bytes
    #: (word of the arguments, buffer, offset in bytes) for each address.
    pointers: Sequence[tuple[int, int, int]]
    rooms: Sequence[Room]
    regions: Sequence[Region]
    #: (address, value) of 64-bit words that the call must set as it did then.
    expected: Sequence[tuple[int, int]] = ()


@cache
def _library() -> ctypes.CDLL:
    runtime()
    library = support_library(Path(__file__).with_name("repeat.c"))
    library.sf_repeat.argtypes = (ctypes.c_void_p, *[ctypes.c_int] * 3, ctypes.c_void_p)
    return library


def load() -> None:
    """Builds the native loop now, since a run has too little time for a compiler."""
    _library()


def repeat(
    case: Case, setup: Setup, builds: Sequence[PassedCall], placements: Sequence[tuple[Placement, ...]], counter: int
) -> tuple[int, Outcome | None]:
    """A `Repeat`, given its first three arguments. The run that it stops at may be right: only the judge knows."""
    same = _repeat(case, builds, placements, counter)
    if same == len(placements):
        return same, None
    logged = ctypes.c_int.in_dll(_library(), "sf_differing_records").value
    return same, GuardedMemory.unfilled(replace(case, placements=placements[same]), setup).outcome(logged)


def _repeat(case: Case, builds: Sequence[PassedCall], placements: Sequence[tuple[Placement, ...]], counter: int) -> int:
    rooms, words = builds[0].rooms, array("Q")
    for buffer, room in zip(case.buffers, rooms, strict=True):
        arena, length = room.arena, len(room.content)
        words.extend((arena.address, arena.size, length, arena.last_start(length, buffer.align)))
        words.extend((_address(room.before), room.start))
    for build in builds:
        words.extend((build.entry, len(build.arguments) // 8, len(build.pointers), len(build.expected)))
        words.frombytes(build.arguments)
        words.extend(chain(*build.pointers, *build.expected))
        words.extend([_address(region.after) for region in build.regions])
    words.extend([_END if at == "end" else at for row in placements for at in row])
    return _library().sf_repeat(words.buffer_info()[0], len(rooms), len(builds), len(placements), counter)


def _address(content: bytes) -> int:
    return ctypes.c_size_t.from_buffer(ctypes.c_char_p(content)).value
