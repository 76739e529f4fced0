"""The dma family on the `aie` backend."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from folders import write
from inprocess import checker, drawn_cases
from msgspec.structs import replace

from stridefuzz.backends.aie.plan import DmaKnobs
from stridefuzz.commands.shared.simulation import simulate_file
from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.dma import Dma, HostView, Operand
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Grounds, Kind, Setup
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.meaning.dma.rules import broken_rule
from stridefuzz.targets.builtin.aie import TARGET, aie_target

CASES = drawn_cases(TARGET, 640, seed=5)
SMALL = [case for case in CASES if case.op.rows * case.op.columns <= 4]
LEGAL = [case for case in SMALL if not TARGET.meaning.expect(case).illegal]


def first_verdict(target, cases, fault=None):
    return next(filter(None, (checker(target, fault).check(case).verdict for case in cases)), None)


def test_drawn_cases_pass_and_survive_their_files():
    check = checker(TARGET)
    for case in CASES[::3]:
        assert (
            case_file.from_seed(case_file.to_seed(case_file.CaseFile(format=1, target="aie", case=case))).case == case
        )
        assert check.check(case).verdict is None


def test_draws_reach_every_grid_dtype_and_feature():
    operands = [operand for case in CASES for operand in case.op.inputs]
    many = drawn_cases(TARGET, 1500)
    assert len({(case.op.rows, case.op.columns) for case in many}) == 32
    assert len({case.buffers[0].dtype for case in CASES}) == 16
    assert {sum(map(any, operand.padding)) for operand in operands} >= {0, 1, 2, 3}
    assert {len(operand.to_stream) for operand in operands} >= {0, 1, 2, 3, 4}
    assert {operand.repeat for operand in operands} == {1, 2, 3}
    assert {len(operand.at_l2) for case in CASES for operand in case.op.operands} >= {0, 1, 2, 3}
    assert any(case.op.rows > 1 and case.op.output.object_rows > 1 for case in CASES)
    assert len(set(map(broken_rule, many))) > 5


def test_results_do_not_depend_on_the_order_of_agents():
    check = checker(TARGET)
    for case in LEGAL[:12]:
        setup = Setup(check.expect(case).initial)
        orders = [replace(case, knobs=Knobs(case.knobs | {"order": order})) for order in range(5)]
        first, *others = [check.run(other, setup) for other in orders]
        assert all(other == first for other in others)


def padding_example(**changes):
    """The example of mlir-aie's padding pull request."""
    source = Operand(HostView("a", ((41, 1),), 41, 0), to_stream=((5, 5), (5, 5)), padding=((2, 0), (3, 0)))
    dma = Dma("npu1", 1, 1, 1, (replace(source, **changes),), Operand(HostView("out", ((56, 1),), 56, 0)))
    buffers = (Buffer("a", "i32", 41, "input", values=tuple(range(1, 42))), Buffer("out", "i32", 56, "output"))
    return Case(dma, buffers, Knobs.of(DmaKnobs(era=2026)))


def test_oracle_gives_the_published_padding_example():
    expected = np.frombuffer(TARGET.meaning.expect(padding_example()).images["out"].expected, np.int32).reshape(7, 8)
    assert expected[2].tolist() == [0, 0, 0, 1, 6, 11, 16, 21]
    assert expected[6].tolist() == [0, 0, 0, 21, 26, 31, 36, 41]
    assert not expected[:2].any()


def test_an_illegal_pattern_is_refused():
    check, case = checker(TARGET), padding_example(from_stream=((56, 0),))
    expectation = check.expect(case)
    assert expectation.illegal
    assert check.run(case, Setup(expectation.initial)).refusal


def test_a_stored_case_without_meaning_is_bad_input():
    with pytest.raises(BadInput, match="each element of an object once"):
        checker(TARGET).check(padding_example(from_stream=((2, 1), (28, 1))))


@pytest.mark.parametrize("case", LEGAL[:14], ids=lambda case: f"{case.buffers[0].dtype}-{case.knobs['era']}")
def test_emitted_designs_read_back_to_the_same_result(tmp_path, case):
    check = checker(TARGET)
    expectation = check.expect(case)
    files = check.backend.reproducer(case, expectation)
    inputs = [(number, tmp_path / f"in{number}.npy") for number in range(len(case.buffers))]
    write(tmp_path, files)
    subprocess.run([sys.executable, "data.py"], cwd=tmp_path, check=True)
    for name in ("fifos.mlir", "design.mlir"):
        report = simulate_file(tmp_path / name, inputs, [(len(inputs) - 1, tmp_path / "out.npy")], 0, None)
        assert not report.problems
        assert np.load(tmp_path / "out.npy").tobytes() == expectation.images["out"].expected


def test_the_data_script_checks_outputs_and_any_inputs_that_it_is_given(tmp_path, monkeypatch):
    check, case = checker(TARGET), LEGAL[0]
    expectation, last = check.expect(case), len(case.buffers) - 1
    exec(check.backend.reproducer(case, expectation)["data.py"], script := {"__name__": __name__})
    monkeypatch.chdir(tmp_path)
    for content, count in ((expectation.initial["out"], 1), (expectation.images["out"].expected, 0)):
        np.save(f"out{last}.npy", np.frombuffer(content, np.uint8))
        assert len(script["test"]()) == count
    np.save("out0.npy", np.zeros(case.buffers[0].nbytes, np.uint8))
    assert f"of {case.buffers[0].name} is" in script["test"]()[0]


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("pad-order", Kind.MISMATCH),
        ("pad-length", Kind.REFUSED),
        ("square-grid", Kind.MISMATCH),
        ("split-offset", Kind.MISMATCH),
        ("fold-stride", Kind.MISMATCH),
    ],
)
def test_each_planted_fault_is_found(fault, kind):
    assert first_verdict(TARGET, CASES, fault).kind == kind


def test_square_grid_shrinks_to_two_cores(cli):
    (finding,) = cli("run", "aie", "--fault", "square-grid", "--cases", 20, "--seed", 1, "-j", 1, "--json").json[
        "findings"
    ]
    dma = case_file.from_seed(finding["seed"]).case.op
    assert (dma.rows, dma.columns) == (1, 2)


def by_column(buffer):
    size = max(len(buffer.users) // buffer.columns, 1) if len(buffer.users) % buffer.columns == 0 else len(buffer.users)
    starts = range(0, len(buffer.users), size)
    return [(column, start, buffer.users[start : start + size]) for column, start in enumerate(starts)]


def test_a_right_splitter_passes():
    assert first_verdict(aie_target(split=by_column), SMALL[:20]) is None


@pytest.mark.parametrize(
    ("split", "text"),
    [
        # The output goes back the same wrong way, so only the cores can tell.
        (
            lambda buffer: [(column, start, users[::-1]) for column, start, users in by_column(buffer)],
            "the core in row",
        ),
        (lambda buffer: [(column, 0, users) for column, _, users in by_column(buffer)], "do not partition"),
        (lambda buffer: [(0, start, users) for _, start, users in by_column(buffer)], "does not exist"),
        (lambda buffer: 1 // 0, "the splitter raised ZeroDivisionError"),
    ],
)
def test_a_wrong_splitter_is_found(split, text):
    assert text in first_verdict(aie_target(split=split), LEGAL).summary


def test_a_splitter_that_returns_no_pieces_is_bad_input():
    with pytest.raises(BadInput, match="a list of Piece"):
        first_verdict(aie_target(split=lambda buffer: None), LEGAL)


def command_verdict(*command):
    target = aie_target(command=command)
    cases = [case for case in drawn_cases(target, 200) if case.op.rows * case.op.columns <= 2]
    return first_verdict(target, [case for case in cases if not target.meaning.expect(case).illegal][:12])


def test_the_output_of_a_command_is_what_runs():
    assert command_verdict("cat") is None
    assert command_verdict("sed", "-E", r"s/(%out_block_[0-9]+)\[%i\]/\1[%c0]/").kind == Kind.UNINITIALISED


@pytest.mark.parametrize(
    ("refused", "wanted"),
    [
        ("aiex.runtime_sequence\\|len =", "%out : memref<16xi32>, 0, 16"),
        ("aiex.runtime_sequence\\|<size", "len = 16"),
        ("subview", "acquire @a_block_0(Consume, 1) : memref"),
    ],
)
def test_a_command_gets_the_spelling_that_it_reads(refused, wanted):
    script = f'text=$(cat); ! echo "$text" | grep "{refused}" >&2 && echo "$text"'
    backend = aie_target(command=("sh", "-c", script)).backend(None)
    source, target = (Operand(HostView(name, ((16, 1),), 16, 16)) for name in ("a", "out"))
    buffers = Buffer("a", "i32", 16, "input"), Buffer("out", "i32", 16, "output")
    case = Case(Dma("npu1", 1, 1, 1, (source,), target), buffers, Knobs(host="task"))
    files = backend.reproducer(case, TARGET.meaning.expect(case))
    assert "aie.runtime_sequence" in files["fifos.mlir"] and wanted in files["fifos.mlir"]


def test_oracle_applies_a_pattern_at_l2_to_each_block():
    transpose = ((2, 1), (3, 2))
    source = Operand(HostView("a", ((6, 1),), 6, 12), at_l2=transpose, object_rows=3)
    buffers = Buffer("a", "i32", 12, "input"), Buffer("out", "i32", 12, "output")
    for at_l2, order in [((), [0, 3, 1, 4, 2, 5]), (transpose, range(6))]:
        target = Operand(HostView("out", ((6, 1),), 6, 12), at_l2=at_l2)
        case = Case(Dma("npu1", 2, 1, 1, (source,), target), buffers)
        expectation = TARGET.meaning.expect(case)
        data = np.frombuffer(expectation.initial["a"], np.int32).reshape(2, 6)
        assert expectation.images["out"].expected == data[:, order].tobytes()


def test_a_command_that_fails_or_crashes_is_a_finding():
    assert command_verdict("false").kind == Kind.REFUSED
    assert command_verdict("sh", "-c", "kill -ABRT $$").kind == Kind.CRASH


@pytest.mark.parametrize(
    ("command", "grounds"),
    [
        (["sh", "-c", "echo '<stdin>:3: error: no padding' >&2; exit 1"], Grounds.DECLINED),
        ([sys.executable, "-ISc", "raise NotImplementedError('no padding')"], Grounds.DECLINED),
        ([sys.executable, "-ISc", "lowr()"], Grounds.ERROR),
        (["sh", "-c", "./no-such-tool"], Grounds.ERROR),
        (["false"], Grounds.ERROR),
        (["sed", "-E", r"/objectfifo @/s/\}, [^)]*\)/}, 60 : i32)/"], Grounds.ERROR),
    ],
)
def test_only_a_command_that_means_to_refuse_may_do_so(command, grounds):
    backend = aie_target(command=command).backend(None)
    illegal = next(case for case in SMALL if case not in LEGAL)
    assert [refusal.grounds for refusal in backend.build([LEGAL[0], illegal])] == [grounds, Grounds.DECLINED]
    assert Path(command[0]).name in {file.name for file in backend.files}


@pytest.mark.parametrize("command", [("echo", "nonsense"), (str(Path("no", "such", "aie-opt")),)])
def test_a_command_that_cannot_be_used_tests_nothing(command):
    with pytest.raises(Untested):
        command_verdict(*command)
