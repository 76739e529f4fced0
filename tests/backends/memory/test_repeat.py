import ctypes
import struct

import pytest
from msgspec.structs import replace

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.repeat import PassedCall, repeat
from stridefuzz.backends.memory.runtime import function_address
from stridefuzz.backends.toolchain.compiler import support_library
from stridefuzz.draw.placements import as_array
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.rows import Rows

POKE = "void poke(long *arguments) { ((char *)arguments[0])[arguments[1]] ^= *(char *)arguments[2]; }"


@pytest.mark.parametrize(("first", "second"), [(40, 1000), (1000, 40), (40, 44), (44, 40), (8, "end"), ("end", 8)])
def test_a_repeat_sees_a_stray_write_to_any_byte_of_the_red_zones(first, second):
    flip, counter = ctypes.c_char(), ctypes.c_int64()
    poke = function_address(support_library(POKE), "poke")
    case = Case(Call((), ()), (Buffer("b", "u8", 16, "input"),), placements=(first,))
    moved, setup = replace(case, placements=(second,)), Setup({"b": bytes(range(16))})
    memory, (room,) = GuardedMemory(case, setup), GuardedMemory.unfilled(moved, setup).rooms
    passed = memory.regions()

    def is_same(at):
        arguments = struct.pack("3q", 0, at - room.start, ctypes.addressof(flip))
        build = PassedCall(poke, arguments, [(0, 0, 0)], memory.rooms, passed)
        return repeat(case, setup, [build], Rows(as_array([moved.placements])), ctypes.addressof(counter)).count

    assert is_same(0)
    assert memory.regions()[0].after == room.before
    flip.value = b"\1"
    assert not any(map(is_same, range(room.arena.size)))
