from collections import Counter

import pytest
from inprocess import drawn_cases

from stridefuzz.draws import RandomDraw, Swarm, replay
from stridefuzz.generators.base import Generator
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.verdict import Symptom, Verdict
from stridefuzz.sequence import Sequence, draw_case
from stridefuzz.shrink import Shrinker
from stridefuzz.targets.c import TARGET

FAILED = Verdict.of([Symptom(Kind.MISMATCH, "wrong")])


class Lines(Generator):
    shapes, placements = 50, 2

    def kernel(self, draw):
        return draw.choice(["f32", "f16"])

    def case(self, draw, kernel):
        count = draw.size(1, 100_000)
        buffers = Buffer("src", kernel, count, "input", 4), Buffer("dst", kernel, count, "output", 4)
        return Case(Copy(View("src", Layout(count, 1)), View("dst", Layout(count, 1))), buffers)

    def traits(self, case):
        raise NotImplementedError


def shrunk(is_failure, seed):
    shapes = Sequence(Lines(), seed).shapes(0, 100_000)
    shape = next(shape for shape in shapes if shape.cases[0].buffers[0].length > 500 and is_failure(shape.cases[0]))
    indices = [index for index, _ in shape.choices(shape.start)]
    shrinker = Shrinker(Lines(), shape.cases[0], indices, lambda case: FAILED if is_failure(case) else None)
    shrinker.run()
    return shrinker.case


def test_a_case_depends_on_the_seed_and_its_number_alone():
    whole = drawn_cases(TARGET, 6000, seed=5)
    for index in (0, 13, 511, 512, 4095, 4096, 5999):
        (shape,) = Sequence(TARGET.generator, 5).shapes(index, index + 1)
        assert shape.cases[index - shape.start] == whole[index]
    assert len(set(whole)) == len(whole)
    assert not set(whole) & set(drawn_cases(TARGET, 6000, seed=6))


def test_recorded_choices_draw_the_same_valid_case():
    for shape in Sequence(TARGET.generator, 1).shapes(0, 8192):
        case, choices = shape.cases[-1], shape.choices(shape.start + len(shape.cases) - 1)
        case.validate()
        assert draw_case(TARGET.generator, replay([index for index, _ in choices]), case.seed) == case


def test_sizes_favour_boundaries():
    sizes = Counter(RandomDraw(seed, Swarm(seed // 50)).size(0, 5000) for seed in range(10_000))
    assert all(sizes[size] >= 10 for size in (0, 1, 2, 3, 63, 64, 65, 255, 256, 257, 1024, 4999, 5000))
    assert len(sizes) > 1000


def test_placements_reach_every_pair_of_alignments():
    draw = RandomDraw(0, Swarm(0))
    pairs = {(draw.placement(1), draw.placement(1)) for _ in range(40_000)}
    assert len({(a % 16, b % 16) for a, b in pairs if "end" not in (a, b)}) == 256
    assert ("end", "end") in pairs


@pytest.mark.parametrize("seed", range(4))
def test_a_remainder_shrinks_to_its_minimum(seed):
    case = shrunk(lambda case: case.buffers[0].length > 100 and case.buffers[0].length % 8 == 1, seed)
    assert (case.buffers[0].length, case.buffers[0].dtype, case.placements) == (105, "f32", (0, 0))


@pytest.mark.parametrize("seed", range(4))
def test_a_bug_in_one_value_shrinks_to_one_element(seed):
    def holds_negative_zero(case):
        return case.buffers[0].dtype == "f32" and 0x80000000 in data.input_elements(case.buffers[0], case.seed, 0)

    case = shrunk(holds_negative_zero, seed)
    assert data.input_elements(case.buffers[0], case.seed, 0).tolist() == [0x80000000]


def test_choices_that_draw_another_case_are_not_shrunk():
    with pytest.raises(Untested, match="no longer draw this case"):
        Shrinker(Lines(), draw_case(Lines(), replay([0, 9]), 0), [0, 8], lambda case: FAILED)
