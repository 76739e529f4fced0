"""Other spellings of one meaning, edges of indices, and releases that lack a spelling."""

import pytest
from inprocess import checker
from program_cases import case_of, every_step, plant, reverse, verdicts

from stridefuzz.oracles.case.exchange import Grounds
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.graph import Graph, Input
from stridefuzz.oracles.case.program.sizes import Symbol
from stridefuzz.oracles.case.program.steps import Gather, Scatter
from stridefuzz.oracles.case.program.types import Range
from stridefuzz.targets import registry

iree, tvm = pytest.mark.needs("iree"), pytest.mark.needs("tvm")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "size", "knobs"),
    [
        pytest.param("iree", "n0", {"extracts": True, "inserts": True}, marks=iree),
        pytest.param("iree", 5, {"erased_shapes": True}, marks=iree),
        pytest.param("iree", "n0", {"loops": True, "loop_step": 3}, marks=iree),
        pytest.param("tvm", 5, {"negative_strides": True, "tuples": True, "stacks": True}, marks=tvm),
        pytest.param("tvm", 5, {"no_dataflow": True}, marks=tvm),
    ],
)
def test_each_spelling_means_the_same(target, size, knobs):
    assert not any(verdicts(target, every_step(size, **knobs)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "knobs"),
    [
        pytest.param("iree", {}, marks=iree),
        pytest.param("tvm", {"indexing": "nd"}, marks=tvm),
        pytest.param("tvm", {"indexing": "numpy"}, marks=tvm),
    ],
)
def test_compiler_and_oracle_agree_on_coordinates_repeats_and_pad_modes(target, knobs):
    body = (
        Gather((0, 1), 0, depth=2),
        steps.Reverse((0,), (1,)),
        Scatter((3, 1, 2), 0, depth=2, combine="add"),
        steps.Pad((4,), (1, 2), (0, 1), (0, 0), "reflect"),
        steps.Pad((5,), (0, 9), (5, 0), (0, 0), "edge"),
    )
    graph = Graph((Input("u16", ("n0", 4)), Input("i64", (3, 2))), body, (6,), (Symbol("n0", 2, 9),))
    assert verdicts(target, [case_of(graph, (3,), [(), (2, 1, 0, 3, 2, 1)], **knobs)]) == [None]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "knobs"),
    [
        pytest.param("iree", {}, marks=iree),
        pytest.param("tvm", {}, marks=tvm),
        pytest.param("tvm", {"indexing": "numpy"}, marks=tvm),
    ],
)
def test_compiler_and_oracle_agree_on_unsigned_indices_and_hidden_amounts(target, knobs):
    body = Gather((0, 1), 0, unsigned=True), steps.Pad((2,), (2,), (1,), (0,), value=7, hides_amounts=True)
    graph = Graph((Input("i32", (250,)), Input("u8", (3,))), body, (3,))
    assert verdicts(target, [case_of(graph, values=[(), (249, 128, 5)], **knobs)]) == [None]


@tvm
def test_relax_inserts_along_several_axes_of_a_dynamic_tensor():
    insert = steps.Insert((0, 1), (Range(-3, -1), 1, Range(), Range(4, 0, -2)))
    inputs = Input("i32", ("n0", 3, "n1", 5)), Input("i32", (2, "n1", 2))
    graph = Graph(inputs, (insert,), (2,), (Symbol("n0", 3, 9), Symbol("n1", 1, 9)))
    assert verdicts("tvm", [case_of(graph, sizes) for sizes in [(3, 1), (7, 4)]]) == [None, None]


@tvm
def test_a_failure_is_put_down_to_negative_indices_only_if_it_goes_away_without_them(monkeypatch):
    graph = Graph((Input("i32", (13,)), Input("i32", (2,))), (Gather((0, 1), 0, True, outside="from end"),), (2,))
    case = case_of(graph, values=[(), (0xFFFFFFFF, 1)])
    plant(monkeypatch, "tvm", "(in0, in1, 0)", "(in0, op.abs(in1), 0)")
    assert verdicts("tvm", [case])[0].key == "a gather of elements with negative indices"
    plant(monkeypatch, "tvm", "elements(in0, ", "elements(op.flip(in0, 0), ")
    assert verdicts("tvm", [case])[0].key == "wrong result"


@tvm
def test_a_gather_that_does_not_clamp_has_one_key_whatever_it_reads(monkeypatch):
    graph = Graph((Input("i32", (13,)), Input("i32", (2,))), (Gather((0, 1), 0, clamps=True),), (2,))
    plant(monkeypatch, "tvm", '"clip"', '"fast"')
    cases = [case_of(graph, values=[(), (index, 1)]) for index in (13, 1100)]
    assert {verdict.key for verdict in verdicts("tvm", cases)} == {"a gather with indices to clamp"}


@iree
def test_a_spelling_that_an_older_release_lacks_is_said_once_and_spares_the_others(monkeypatch):
    monkeypatch.setattr("stridefuzz.backends.program.iree.compiler._WRITTEN_FOR", (99, 0))
    plant(monkeypatch, "iree", "linalg.generic", "linalg.newer")
    check = checker(registry.load_backend("iree"))
    cases = [reverse(length, device="vmvx") for length in (13, 12, 130)]
    check.prepare(cases)
    checked = [check.check(case) for case in cases]
    assert [(each.verdict, bool(each.refusal)) for each in checked] == [(None, True), (None, False), (None, True)]
    assert check.backend.build(cases[:1])[0].grounds is Grounds.UNUSED
    assert len(check.backend.notices) == 1
