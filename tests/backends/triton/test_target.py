"""The `triton` backend, and the device path as far as it goes without a GPU."""

import runpy
import shutil
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest
from inprocess import checker, drawn_cases
from msgspec.structs import replace

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Setup
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.steps import Cast, Pad
from stridefuzz.targets.builtin.triton import TARGET

pytestmark = pytest.mark.needs("triton")
HERE = Path(__file__).parent


def work(case):
    return case.knobs.get("style", "flat") if isinstance(case.op, Copy) else case.op.graph.steps[0].kind


@pytest.fixture(scope="module")
def cases():
    """Two of each of 80 kernels."""
    return drawn_cases(TARGET, 1280)[::8]


def program_case(dtype, shape, step, values=(), **knobs):
    program = Program(Graph((Input(dtype, shape),), (step,), (1,)))
    return Case(program, program.buffers(16, [values]), Knobs(knobs))


def test_copies_and_zero_fills_pass(cases):
    moves = [
        case for case in cases if work(case) != "cast" and not (work(case) == "pad" and case.op.graph.steps[0].value)
    ]
    assert {work(case) for case in moves} == {"flat", "tiled", "descriptor", "pad"}
    runner = checker(TARGET)
    for case in moves:
        case.validate()
        checked = runner.check(case)
        assert (checked.verdict, checked.refusal) == (None, ""), case.describe()


def test_drawn_casts_find_the_interpreters_wrong_fp8_cast(cases, with_stock_triton):
    runner = checker(TARGET)
    casts = (case for case in cases if work(case) == "cast" and case.buffers[1].dtype.startswith("f8"))
    case, verdict = next((case, verdict) for case in casts if (verdict := runner.check(case).verdict))
    assert "cast to 8-bit floats" in verdict.key
    done = with_stock_triton(TARGET, case)
    assert done.returncode == 1 and "of out0 is" in done.stdout


def test_the_reported_fp8_bug_is_explained():
    # Triton's issue 8322: 1.875 lies between 1.75 and 2, and its tie goes to 2.
    verdict = checker(TARGET).check(program_case("f16", (1,), Cast((0,), "f8e5m2"), (0x3F80,))).verdict
    assert "gives 1.0 (0x3c), expected 2.0 (0x40)" in verdict.summary


@pytest.mark.parametrize(
    ("dtype", "nan", "key"), [("f32", 0x7FC00000, None), ("bf16", 0x7FC0, "descriptor fill with NaN")]
)
def test_fill_with_nan(dtype, nan, key):
    pad = Pad((0,), (1, 0), (0, 3), (0, 0), value=nan)
    verdict = checker(TARGET).check(program_case(dtype, (2, 8), pad, style="descriptor", columns=8)).verdict
    assert (verdict and verdict.key) == key


@pytest.mark.parametrize("knobs", [{"style": "descriptor"}, {"columns": 3}, {"unroll": 2}])
def test_a_stored_case_that_no_kernel_fits_is_bad_input(cases, knobs):
    case = next(case for case in cases if work(case) == "flat" and case.op.predicate)
    with pytest.raises(BadInput):
        checker(TARGET).check(replace(case, knobs=Knobs(knobs)))


@pytest.mark.parametrize("kind", ["flat", "tiled", "descriptor", "pad", "cast"])
def test_generated_kernels_compile_for_an_h100(cases, kind):
    import triton

    from stridefuzz.backends.triton.backend import launch_of
    from stridefuzz.backends.triton.front_end import H100, source_for

    case = next(case for case in cases if work(case) == kind and not case.may_refuse and case.nbytes)
    launch = launch_of(case, GuardedMemory(case, Setup(TARGET.meaning.expect(case).initial)))
    source, options = source_for(launch, H100)
    ptx = triton.compile(source, H100, vars(options)).asm["ptx"]
    assert ("cp.async.bulk.tensor" if kind in ("descriptor", "pad") else "st.global") in ptx


@pytest.mark.parametrize("device", ["interpreter", "gpu"])
@pytest.mark.parametrize(("old", "new"), [("index < count", "index < cuont"), ("(0, BLOCK)", "(1, BLOCK)")])
def test_a_slip_in_our_kernel_is_our_fault_also_where_the_case_may_be_refused(old, new, device, monkeypatch, tmp_path):
    from stridefuzz.backends.triton import backend, kernels
    from stridefuzz.backends.triton.launch import DoesNotCompile

    (tmp_path / "slipped.py").write_text(Path(kernels.__file__).read_text().replace(old, new))
    monkeypatch.setitem(backend._KERNELS, "cast", runpy.run_path(tmp_path / "slipped.py")["cast"])
    runner = checker(TARGET)
    if device == "gpu":
        runner.backend.device.compile = Mock(side_effect=DoesNotCompile("as a card's compiler would say"))
    with pytest.raises(RuntimeError, match="a kernel of stridefuzz does not compile"):
        runner.check(replace(program_case("f32", (1,), Cast((0,), "f16")), may_refuse=True))


def test_asking_for_a_gpu_where_there_is_none_is_an_error(cases, monkeypatch):
    monkeypatch.setattr("stridefuzz.backends.triton.gpu.is_present", lambda: False)
    monkeypatch.setenv("STRIDEFUZZ_DEVICE", "GPU")
    with pytest.raises(Untested, match="no NVIDIA GPU"):
        checker(TARGET).check(cases[0])
    monkeypatch.setenv("STRIDEFUZZ_DEVICE", "tpu")
    with pytest.raises(BadInput, match="auto, interpreter, gpu"):
        checker(TARGET).check(cases[0])


@pytest.fixture(scope="module")
def fake_gpu(tmp_path_factory):
    import triton

    library = tmp_path_factory.mktemp("cuda") / "libcuda.so"
    headers = Path(triton.__file__).parent / "backends" / "nvidia" / "include"
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{headers}", "-o", library, HERE / "fake_cuda.c"], check=True)
    return {"FAKE_CUDA": str(library), "STRIDEFUZZ_DEVICE": "gpu"}


@pytest.fixture
def run_on_fake_gpu(cli, fake_gpu, tmp_path):
    shutil.copy(HERE / "triton_fake_gpu.py", tmp_path)
    return lambda name: cli(
        "run", f"triton_fake_gpu.py::{name}", "--cases", 4, "--seed", 0, "-j", 1, "--json", env=fake_gpu
    )


def test_an_overrun_on_a_device_shows_in_its_red_zones_and_replays_on_the_interpreter(
    cli, fake_gpu, run_on_fake_gpu, tmp_path
):
    (finding,) = run_on_fake_gpu("overrun").json["findings"]
    assert finding["summary"].startswith("3 bytes written past the end of dst")
    assert "on a GPU (Fake card)" in (tmp_path / finding["path"] / "report.txt").read_text()
    done = cli("replay", finding["path"], env=fake_gpu | {"STRIDEFUZZ_DEVICE": "interpreter"})
    assert done.returncode == 1 and "at triton_fake_gpu.py:20" in done.output


def test_a_device_fault_costs_one_case(run_on_fake_gpu):
    result = run_on_fake_gpu("fault").json
    (finding,) = result["findings"]
    assert (result["cases"], finding["kind"]) == (4, "crash")
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in finding["summary"]
