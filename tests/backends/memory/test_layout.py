import weakref

import pytest

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.layout import between_guards, between_red_zones
from stridefuzz.oracles.case.buffer import PAGE, Buffer
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Setup
from stridefuzz.oracles.case.model import Case


@pytest.mark.parametrize("placement", [0, 48, 4080, "end"])
@pytest.mark.parametrize("length", [0, 1, 4096, 70_001, 9 << 20])
def test_a_buffer_keeps_its_placement_in_every_kind_of_memory(length, placement):
    buffer = Buffer("b", "u8", length, "input", align=16)
    wanted = (-length // 16 * 16) % PAGE if placement == "end" else placement
    tight, wide = (between_guards(length, 16, placement, margin) for margin in (0, 20_000))
    assert (tight.start % PAGE, wide.start % PAGE, tight.size % PAGE, wide.size % PAGE) == (wanted, wanted, 0, 0)
    assert 0 <= tight.size - tight.start - length < 16 if placement == "end" else tight.start == placement
    assert min(wide.start, wide.size - wide.start - length) >= 20_000
    for unit in (256, PAGE):
        block = between_red_zones(buffer, placement, 1000, 3000, unit)
        assert (block.start % unit, block.size % unit) == (wanted % unit, 0)
        assert 1000 <= block.start < 1000 + unit and 3000 <= block.size - block.start - length < 3000 + unit


def memory_of(count, length, **options):
    buffers = tuple(Buffer(f"b{slot}", "u8", length, "input") for slot in range(count))
    return GuardedMemory(Case(Call((), ()), buffers), Setup({each.name: bytes(length) for each in buffers}, **options))


def test_a_large_case_has_small_red_zones_and_its_memory_goes_with_the_next_case():
    memory = memory_of(2, 16 << 20, wide=True)
    assert sum(len(region.before) for region in memory.regions()) <= 68 << 20
    assert all(region.after is region.before for region in memory.regions())
    arena = weakref.ref(memory.rooms[0].arena)
    del memory
    memory_of(1, 8)
    assert arena() is None


def test_pages_that_are_in_use_are_found_again_however_many_there_are():
    first = memory_of(12, 1 << 20)
    assert memory_of(12, 1 << 20).addresses == first.addresses
