import contextlib
import json
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stridefuzz.backends.program.iree.knobs import IreeKnobs
from stridefuzz.backends.program.spelling import NoSpelling
from stridefuzz.backends.program.tvm.relax import expression
from stridefuzz.draw.generator import Generator
from stridefuzz.draw.sequence import Sequence, draw_case
from stridefuzz.draw.shrink import Shrinker
from stridefuzz.draw.sources import RandomDraw, Swarm, replay
from stridefuzz.generators.program import features as program_features
from stridefuzz.generators.program.casts import Sweep
from stridefuzz.generators.program.draft import Domain
from stridefuzz.generators.program.graphs import draw_graph
from stridefuzz.generators.program.steps import KINDS
from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.oracles.meaning.casts import Latitude
from stridefuzz.oracles.meaning.program.values import Values
from stridefuzz.targets import registry

IREE, TVM = registry.load_backend("iree"), registry.load_backend("tvm")
FAILED = Verdict.of([Bug.of(Symptom(Kind.MISMATCH, "planted"))])


def programs(generator, count):
    """One case of each of `count` programs, with its choices, from many batches."""
    for number in range(count):
        sequence = Sequence(generator, number // 3)
        start = number % 3 * sequence.per_kernel
        (shape,) = sequence.shapes(start, start + 1)
        yield shape.cases[0], [index for index, _ in shape.choices(start)]


def stored(case):
    return case_file.encode(case_file.CaseFile(format=case_file.FORMAT, target="iree", case=case))


def test_each_kind_of_step_is_drawn_for_some_compiler():
    cases = [case for target in (IREE, TVM) for case, _ in programs(target.generator, 100)]
    assert {type(step) for case in cases for step in case.op.graph.steps} == set(get_args(steps.AnyStep))


def test_casts_go_there_and_back():
    def has_round_trip(graph):
        casts = {at: step for at, step in enumerate(graph.steps, len(graph.inputs)) if isinstance(step, steps.Cast)}
        pairs = [(casts[step.operands[0]], step) for step in casts.values() if step.operands[0] in casts]
        return any(graph.types[there.operands[0]].dtype == back.dtype != there.dtype for there, back in pairs)

    assert sum(has_round_trip(case.op.graph) for case, _ in programs(TVM.generator, 600)) >= 6


def test_a_step_that_a_compiler_cannot_spell_is_neither_drawn_nor_admitted(monkeypatch):
    def kinds(case):
        return {step.kind for step in case.op.graph.steps}

    def without_slices(step, *rest):
        if step.kind == "slice":
            raise NoSpelling
        return expression(step, *rest)

    sliced = next(case for case, _ in programs(TVM.generator, 30) if "slice" in kinds(case))
    monkeypatch.setattr("stridefuzz.generators.program.tvm.expression", without_slices)
    assert not any("slice" in kinds(case) for case, _ in programs(TVM.generator, 30))
    with pytest.raises(BadInput, match="the target has no slice"):
        TVM.generator.admit(sliced)


@pytest.mark.parametrize("target", [IREE, TVM], ids=["iree", "tvm"])
def test_drawn_programs_are_valid_and_varied(target):
    kinds, features = set(), set()
    for case, choices in programs(target.generator, 300):
        target.generator.admit(case)
        assert case_file.decode(stored(case)).case == case
        assert draw_case(target.generator, replay(choices), case.seed, case.data) == case
        graph = case.op.graph
        arrays = Values(case.op, target.meaning.expect(case).initial, Latitude()).arrays
        assert [array.shape for array in arrays] == [value.at(case.op.bindings) for value in graph.types]
        kinds.update(map(type, graph.steps))
        features |= target.generator.signature(case)
        uses = [operand for step in graph.steps for operand in step.operands]
        features |= {"shared"} if len(set(uses)) < len(uses) else set()
        features |= {"several"} if len(graph.inputs) > 1 and len(graph.results) > 1 else set()
    assert len(kinds) >= 19
    assert features >= {"dynamic", "empty", "strided", "narrow float", "shared", "several"}


@pytest.fixture(scope="module", params=[IREE, TVM], ids=["iree", "tvm"])
def campaign(request):
    """The first case of each program, for a round of all pairs of steps."""
    sequence = Sequence(request.param.generator, 0)
    starts = range(0, len(KINDS) ** 2 * sequence.per_kernel, sequence.per_kernel)
    return [next(sequence.shapes(start, start + 1)).cases[0] for start in starts]


def test_one_round_brings_most_pairs_of_steps_together(campaign):
    met = set()
    for graph in (case.op.graph for case in campaign):
        made = dict(graph.numbered_steps())
        met |= {(made[x].kind, step.kind) for step in graph.steps for x in step.operands if x in made}
    names = {kind.name for kind in KINDS}
    assert len({pair for pair in met if names.issuperset(pair)}) > 0.8 * len(KINDS) ** 2


def test_each_kind_of_step_is_drawn_on_dynamic_shapes_and_indices_leave_their_axes(campaign):
    drawn = [(step, case.op.graph.types[step.operands[0]]) for case in campaign for step in case.op.graph.steps]
    assert {step.kind for step, operand in drawn if not operand.is_static} >= {kind.name for kind in KINDS}
    assert any(step.kind == "scatter" and step.per_element and not operand.is_static for step, operand in drawn)
    for kind in ("gather", "scatter"):
        assert any(step.kind == kind and step.outside != "none" for step, _ in drawn)
        assert any(step.kind == kind and step.unsigned for step, _ in drawn)


def test_one_round_has_splits_that_are_uneven_and_past_the_end(campaign):
    drawn = [(step, case.op.graph.types[step.operands[0]]) for case in campaign for step in case.op.graph.steps]
    splits = [(step.cuts, x.shape[step.axis]) for step, x in drawn if step.kind == "split" and x.is_static]
    assert sum(isinstance(cuts, int) and size % cuts > 0 for cuts, size in splits) >= 2
    assert sum(isinstance(cuts, tuple) and cuts[-1] > size for cuts, size in splits) >= 2


def test_a_batch_is_compiled_with_one_set_of_flags():
    sequence = Sequence(IREE.generator, 5)
    knobs = [
        next(sequence.shapes(at, at + 1)).cases[0].knobs for at in range(0, sequence.per_batch, sequence.per_kernel)
    ]
    assert len({drawn.typed(IreeKnobs).flags() for drawn in knobs}) == 1


@settings(max_examples=150)
@given(st.randoms(use_true_random=True), st.sampled_from([IREE, TVM]))
def test_any_choices_draw_a_valid_program(dice, target):
    case = draw_case(target.generator, replay([dice.choice((0, 1, 2, 3, 7, 99)) for _ in range(450)]), 0)
    case.validate()
    target.generator.admit(case)
    target.meaning.expect(case)


def transposes_a_pad(case):
    graph = case.op.graph
    made = dict(graph.numbered_steps())
    return any(s.kind == "transpose" and isinstance(made.get(s.operands[0]), steps.Pad) for s in graph.steps)


def test_a_long_program_shrinks_to_the_two_steps_that_matter_in_few_compiles():
    case, choices = next(
        drawn
        for drawn in programs(IREE.generator, 3000)
        if len(drawn[0].op.graph.steps) > 5 and transposes_a_pad(drawn[0])
    )
    compiled = set()

    def fails(candidate):
        compiled.add((candidate.op.graph, candidate.knobs))
        return FAILED if transposes_a_pad(candidate) else None

    shrinker = Shrinker(IREE.generator, case, choices, fails, IREE.spare_builds)
    shrinker.run()
    assert [step.kind for step in shrinker.case.op.graph.steps] == ["pad", "transpose"]
    assert not shrinker.case.knobs
    assert len(compiled) < 45


class OneSweep(Generator):
    kernels, shapes, placements = 4, 32, 1

    def kernel(self, draw):
        return Sweep("f16", "f8e5m2")

    def case(self, draw, kernel):
        return kernel.draw_case(draw, Knobs(), 2)

    def traits(self, case):
        return program_features.traits(case)


def test_a_sweep_covers_every_pattern_and_shrinks_to_the_one_wrong_value():
    generator = OneSweep()
    shapes = list(Sequence(generator, 0).shapes(0, 128))
    whole = next(shape for shape in shapes if len(set(shape.cases[0].buffers[0].values)) == 65536)
    choices = [index for index, _ in whole.choices(whole.start)]
    shrinker = Shrinker(generator, whole.cases[0], choices, lambda c: FAILED if 0x3F80 in c.buffers[0].values else None)
    shrinker.run()
    assert shrinker.case.buffers[0].values == (0x3F80,)


def leaves(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from leaves(child)


SAMPLES = [stored(case) for case, _ in programs(IREE.generator, 40) if case.nbytes < 4096]


@settings(max_examples=600)
@given(st.randoms(use_true_random=True))
def test_a_damaged_program_is_refused_or_still_makes_sense(dice):
    document = json.loads(dice.choice(SAMPLES))
    node, key = dice.choice(list(leaves(document["case"]["op"])))
    node[key] = dice.choice([-1, 0, 1, 2, 5, 1 << 40, -(1 << 70), [], [0], None, "n0", "f16", 'n0"); evil("'])
    with contextlib.suppress(BadInput):
        case = case_file.decode(json.dumps(document)).case
        IREE.generator.admit(case)
        IREE.meaning.expect(case)
        assert "evil" not in case.describe()


def test_a_compiler_may_have_one_type_and_no_integers():
    domain = Domain(lambda *_: None, ["f32"])
    draws = [replay([]), *(RandomDraw(seed, Swarm(seed)) for seed in range(100))]
    assert {value.dtype for draw in draws for value in draw_graph(draw, domain).graph.types} == {"f32"}
