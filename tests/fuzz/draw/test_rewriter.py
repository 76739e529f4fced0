"""Shrinking cases that no choices draw."""

import json

from checkout import ROOT
from flydsl_cases import copy_case

from stridefuzz.draw.shrink import Rewriter
from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import Layout
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.sizes import Symbol
from stridefuzz.oracles.case.program.types import Range
from stridefuzz.targets import registry


def shrunk(target, case, fails):
    rewriter = Rewriter(registry.load_backend(target).generator, case, lambda each: fails(each) or None)
    rewriter.run()
    return rewriter.case


def test_a_program_loses_the_steps_knobs_and_sizes_that_its_bug_does_not_need():
    body = (
        steps.Reverse((0,), (0,)),
        steps.Concat((2, 1, 2), 1),
        steps.Pad((3,), (0, 5), (2, 0), (0, 0)),
        steps.Transpose((4,), (1, 0)),
        steps.Slice((5,), (Range(1), Range())),
    )
    graph = Graph((Input("f16", ("n0", 9)), Input("f16", ("n0", 7))), body, (6, 2), (Symbol("n0", 2, 40),))
    program = Program(graph, (33,))

    def fails(case):
        made = dict(case.op.graph.numbered_steps())
        pads = [made.get(step.operands[0]) for step in made.values() if step.kind == "transpose"]
        return "loops" in case.knobs and any(isinstance(pad, steps.Pad) and pad.low[1] > 2 for pad in pads)

    case = shrunk("iree", Case(program, program.buffers(64), Knobs(loops=True, level="O2")), fails)
    assert case.op.graph == Graph(
        (Input("i32", (2, 2)),), (steps.Pad((0,), (0, 3), (0, 0), (0, 0)), steps.Transpose((1,), (1, 0))), (2,)
    )
    assert case.knobs == {"loops": True}


def test_both_sides_of_a_copy_shrink_together():
    case = copy_case(Layout((2, 48), (1, 6)), Layout((2, 48), (1, 2)), via="registers", method="slices")
    case = shrunk("flydsl", case, lambda each: each.op.src.layout.sizes[0] == 2 and each.op.src.layout.sizes[1] > 4)
    assert (case.op.src.layout.shape, case.op.dst.layout.shape, case.knobs) == ((2, 5), (2, 5), {})


def test_the_command_makes_a_finding_of_a_case_file_and_leaves_the_file(quick, tmp_path):
    text = (ROOT / "tests/fuzz/store/release_0_2/out/c-mismatch-1/original.json").read_text()
    (tmp_path / "mine.json").write_text(text)
    done = quick("shrink", "mine.json")
    (folder,) = (tmp_path / "stridefuzz-out").glob("c-*")
    assert (done.exit_code, (tmp_path / "mine.json").read_text()) == (1, text)
    assert case_file.read(folder / "case.json").case.nbytes < case_file.decode(text).case.nbytes
    (tmp_path / "mine.json").write_text(json.dumps({**json.loads(text), "fault": None}))
    done = quick("shrink", "mine.json")
    assert done.exit_code == 0 and "nothing to shrink" in done.stdout
