from collections import Counter

import pytest
from inprocess import drawn_cases

from stridefuzz.draw.generator import Generator
from stridefuzz.draw.sequence import Sequence, draw_case
from stridefuzz.draw.shrink import Shrinker
from stridefuzz.draw.shrink.handover import hand_to_hypothesis
from stridefuzz.draw.sources import RandomDraw, Swarm, replay
from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import Layout, View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.targets.builtin.c import TARGET

FAILED = Verdict.of([Bug.of(Symptom(Kind.MISMATCH, "wrong"))])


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
        assert draw_case(TARGET.generator, replay([index for index, _ in choices]), case.seed, case.data) == case


def test_sizes_favour_boundaries():
    sizes = Counter(RandomDraw(seed, Swarm(seed // 50)).size(0, 5000) for seed in range(10_000))
    assert all(sizes[size] >= 10 for size in (0, 1, 2, 3, 63, 64, 65, 255, 256, 257, 1024, 4999, 5000))
    assert len(sizes) > 1000


@pytest.mark.parametrize("seed", range(4))
def test_a_remainder_shrinks_to_its_minimum(seed):
    case = shrunk(lambda case: case.buffers[0].length > 100 and case.buffers[0].length % 8 == 1, seed)
    assert (case.buffers[0].length, case.buffers[0].dtype, case.placements) == (105, "f32", (0, 0))


def test_a_shrink_tries_the_same_cases_each_time():
    def tried():
        sums = []

        def still_fails(draw):
            sums.append(sum(weight * draw.size(0, 255) for weight in range(1, 9)))
            return sums[-1] % 97 == 50 and sums[-1] > 3000

        hand_to_hypothesis([(104, 255)] * 7 + [(103, 255)], still_fails)
        assert len(sums) > 50
        return sums

    assert tried() == tried() == tried()


@pytest.mark.parametrize("seed", range(4))
def test_a_bug_in_one_value_shrinks_to_one_element(seed):
    def holds_negative_zero(case):
        return case.buffers[0].dtype == "f32" and 0x80000000 in case.input_elements(0)

    case = shrunk(holds_negative_zero, seed)
    assert case.input_elements(0).tolist() == [0x80000000]


class TwoSizes(Lines):
    def case(self, draw, kernel):
        buffers = Buffer("a", kernel, draw.size(0, 4096), "input"), Buffer("b", kernel, draw.size(0, 4096), "input")
        return Case(Call((), ()), buffers)


@pytest.mark.parametrize(
    ("holds", "found", "smallest"),
    [
        (lambda a, b: a >= 64 and b == 3 * a, (1001, 3003), (64, 192)),
        (lambda a, b: a >= 50 and b == a + 1000, (2222, 3222), (50, 1050)),
        (lambda a, b: a >= 50 and a + b == 3000, (2500, 500), (50, 2950)),
    ],
)
def test_related_sizes_shrink_together(holds, found, smallest):
    def lengths(case):
        return tuple(buffer.length for buffer in case.buffers)

    indices = [0, *found, 0, 0]
    case = draw_case(TwoSizes(), replay(indices), 0)
    shrinker = Shrinker(TwoSizes(), case, indices, lambda case: FAILED if holds(*lengths(case)) else None)
    shrinker.run()
    assert lengths(shrinker.case) == smallest


class Chain(Lines):
    """Compiles a list of numbers, each of which takes as many choices as its first one says."""

    def kernel(self, draw):
        numbers = []
        while True:
            with draw.span("number"):
                if not (terms := draw.integer(0, 9)):
                    return tuple(numbers)
                numbers.append(sum(draw.integer(0, 99) for _ in range(terms)))

    def case(self, draw, kernel):
        return Case(Call((), ()), (), Knobs(numbers=kernel, size=draw.size(0, 1000)))


def shrunk_chain(spare_builds):
    """The knobs at the end, and the kernels that were asked for."""
    indices, kernels = [9, *[50] * 9, 1, 77, 9, *[60] * 9, 3, 1, 2, 3, 0, 900], set()

    def fails(case):
        kernels.add(case.knobs["numbers"])
        return FAILED if any(70 < each < 99 for each in case.knobs["numbers"]) and case.knobs["size"] > 800 else None

    shrinker = Shrinker(Chain(), draw_case(Chain(), replay(indices), 0), indices, fails, spare_builds)
    shrinker.run()
    return shrinker.case.knobs, kernels


def test_spans_are_dropped_in_few_builds_and_leave_the_later_choices_alone():
    knobs, kernels = shrunk_chain(0)
    assert knobs == {"numbers": (77,), "size": 801}
    assert len(kernels) <= 12


def test_spare_builds_bound_the_search_for_the_least_kernel():
    assert len(shrunk_chain(2)[1]) == len(shrunk_chain(0)[1]) + 2
    assert shrunk_chain(100)[0] == {"numbers": (71,), "size": 801}


def test_choices_that_draw_another_case_are_not_shrunk():
    with pytest.raises(Untested, match="no longer draw this case"):
        Shrinker(Lines(), draw_case(Lines(), replay([0, 9]), 0), [0, 8], lambda case: FAILED)
