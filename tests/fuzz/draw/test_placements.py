from random import Random

import pytest

from stridefuzz.draw.generator import Generator
from stridefuzz.draw.placements import draw_placements
from stridefuzz.draw.sequence import Sequence, draw_case
from stridefuzz.draw.sources import replay
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.model import Case


def rows(aligns, cases, per_shape=8):
    random = Random(0).random
    shapes = (range(start, start + per_shape) for start in range(0, cases, per_shape))
    return [row for numbers in shapes for row in draw_placements(random, aligns, numbers, phase=12345)]


class Aligned(Generator):
    shapes, placements = 4, 32

    def __init__(self, *aligns):
        self.aligns = aligns

    def kernel(self, draw):
        return None

    def case(self, draw, kernel):
        buffers = (Buffer(f"b{at}", "u8", draw.size(1, 99), "input", align) for at, align in enumerate(self.aligns))
        return Case(Call((), ()), tuple(buffers))

    def traits(self, case):
        raise NotImplementedError


@pytest.mark.parametrize("aligns", [(), (1,), (64,), (4096,), (2, 2048, 16), (4096, 4096), (1,) * 9])
def test_placed_cases_are_distinct_aligned_and_replay(aligns):
    generator = Aligned(*aligns)
    for shape in Sequence(generator, 3).shapes(2**62, 2**62 + 512):
        assert len(set(shape.cases)) == 32
        for index, case in enumerate(shape.cases, shape.start):
            assert all(at == "end" or (0 <= at < 4096 and at % each.align == 0) for each, at in case.placed())
            assert draw_case(generator, replay([chosen for chosen, _ in shape.choices(index)]), case.seed) == case


def test_every_pair_of_alignments_comes_sooner_than_by_even_dice():
    # Even dice need 1,570 cases on average for all 256, and here only every other case sweeps.
    assert len({(a % 16, b % 16) for a, b in rows((1, 1), 1400) if "end" not in (a, b)}) == 16 * 16


@pytest.mark.parametrize("per_shape", [1, 8])
def test_buffers_lie_at_guard_pages_at_equal_offsets_and_anywhere(per_shape):
    drawn = rows((1, 1), 2000, per_shape)
    assert {("end", "end"), ("end", 0), (0, "end"), (0, 0)} <= set(drawn)
    assert sum(a == b and a not in (0, "end") for a, b in drawn) > 20
    assert any(a != "end" and a > 2048 for a, _ in drawn)
