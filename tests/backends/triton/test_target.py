"""The `triton` backend."""

import runpy
from pathlib import Path

import pytest
from inprocess import checker, drawn_cases
from msgspec.structs import replace

from stridefuzz.draw.sequence import Sequence
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.steps import Cast, Pad
from stridefuzz.oracles.case.tile.operation import Tile
from stridefuzz.targets.builtin.triton import TARGET

pytestmark = pytest.mark.needs("triton")
HERE = Path(__file__).parent


def work(case):
    return case.knobs.get("style", "flat") if isinstance(case.op, Copy) else case.op.graph.steps[0].kind


@pytest.fixture(scope="module")
def cases():
    """A few of each kernel that is not a tile, among a campaign's first."""
    return [case for case in drawn_cases(TARGET, 6400)[::8] if not isinstance(case.op, Tile)]


def campaign():
    """The first case of each shape, drawn as they are needed."""
    firsts = (shape.cases[0] for shape in Sequence(TARGET.generator, 0).shapes(0, 200_000))
    return (case for case in firsts if not isinstance(case.op, Tile))


def program_case(dtype, shape, step, values=(), **knobs):
    program = Program(Graph((Input(dtype, shape),), (step,), (1,)))
    return Case(program, program.buffers(16, [values]), Knobs(knobs))


def test_copies_and_zero_fills_pass(cases, device):
    moves = [
        case for case in cases if work(case) != "cast" and not (work(case) == "pad" and case.op.graph.steps[0].value)
    ]
    assert {work(case) for case in moves} == {"flat", "tiled", "descriptor", "pad"}
    runner = checker(TARGET)
    for case in moves:
        case.validate()
        checked = runner.check(case)
        lacks_type = device == "cpu" and case.buffers[0].dtype.endswith("fnuz")
        assert (checked.verdict, bool(checked.refusal)) == (None, lacks_type), case.describe()


@pytest.mark.slow
def test_drawn_casts_are_right_as_compiled(cases):
    runner = checker(TARGET)
    # The corpus has the bug of that pair.
    casts = [
        case for case in cases if work(case) == "cast" and [each.dtype for each in case.buffers] != ["f8e5m2", "bf16"]
    ]
    assert len(casts) > 10 and [case.describe() for case in casts if runner.check(case).verdict] == []


def test_drawn_casts_find_the_interpreters_wrong_fp8_cast(with_stock_triton, on_interpreter):
    runner = checker(TARGET)
    casts = (case for case in campaign() if work(case) == "cast" and case.buffers[1].dtype.startswith("f8"))
    case, verdict = next((case, verdict) for case in casts if (verdict := runner.check(case).verdict))
    assert "cast to 8-bit floats" in verdict.key
    done = with_stock_triton(TARGET, case)
    assert done.returncode == 1 and "of out0 is" in done.stdout


def test_the_reported_fp8_bug_is_explained(on_interpreter):
    # Triton's issue 8322: 1.875 lies between 1.75 and 2, and its tie goes to 2.
    verdict = checker(TARGET).check(program_case("f16", (1,), Cast((0,), "f8e5m2"), (0x3F80,))).verdict
    assert "gives 1.0 (0x3c), expected 2.0 (0x40)" in verdict.summary


@pytest.mark.parametrize(
    ("dtype", "nan", "key"), [("f32", 0x7FC00000, None), ("bf16", 0x7FC0, "descriptor fill with NaN")]
)
def test_fill_with_nan(dtype, nan, key, on_interpreter):
    pad = Pad((0,), (1, 0), (0, 3), (0, 0), value=nan)
    verdict = checker(TARGET).check(program_case(dtype, (2, 8), pad, style="descriptor", columns=8)).verdict
    assert (verdict and verdict.key) == key


@pytest.mark.parametrize("knobs", [{"style": "descriptor"}, {"columns": 3}, {"unroll": 2}])
def test_a_stored_case_that_no_kernel_fits_is_bad_input(knobs):
    case = next(case for case in campaign() if work(case) == "flat" and case.op.predicate)
    with pytest.raises(BadInput):
        checker(TARGET).check(replace(case, knobs=Knobs(knobs)))


@pytest.mark.parametrize(("old", "new"), [("index < count", "index < cuont"), ("(0, BLOCK)", "(1, BLOCK)")])
def test_a_slip_in_our_kernel_is_our_fault_also_where_the_case_may_be_refused(old, new, device, monkeypatch, tmp_path):
    from stridefuzz.backends.triton import backend, kernels

    (tmp_path / "slipped.py").write_text(Path(kernels.__file__).read_text().replace(old, new))
    monkeypatch.setitem(backend._KERNELS, "cast", runpy.run_path(tmp_path / "slipped.py")["cast"])
    runner = checker(TARGET)
    with pytest.raises(RuntimeError, match="a kernel of stridefuzz does not compile"):
        runner.check(replace(program_case("f32", (1,), Cast((0,), "f16")), may_refuse=True))
