"""The way to a card, through cuda-bindings, as far as it goes with a stand-in for the driver."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from stridefuzz.backends.gpu import choice
from stridefuzz.oracles.case.errors import BadInput, Untested

TARGETS = """
import triton, triton.language as tl, stridefuzz as sf

@triton.jit
def copy(src, dst, n, extra, fault_at):
    index = tl.arange(0, 64)
    tl.store(dst + index, tl.load(src + index, index < n, 0), index < n + extra)

def target(runner, extra=0, fault_at=0):
    def vectors(draw):
        n = draw.size(2, 3)
        return draw.input("u8", n), draw.output("u8", n), n, extra, fault_at

    @sf.kernel(runner, vectors)
    def reference(src, dst, *_):
        dst[:] = src

    return reference

in_triton, in_cuda = target(sf.Triton(copy, 1), extra=3), target(sf.CUDA("copy.cu", "copy", 1, 128), extra=3)
fault, tall = target(sf.Triton(copy, 1), fault_at=2), target(sf.Triton(copy, (1, 65536)))
host = target(sf.CUDA("copy.cu", "on_host"), extra=3)
"""
SOURCE = """
__global__ void copy(const char *src, char *dst, int n, int extra, int) {
    if (threadIdx.x < n + extra) dst[threadIdx.x] = threadIdx.x < n ? src[threadIdx.x] : 0;
}
void on_host(const char *src, char *dst, int n, int extra, int) { memset(dst, 0, n + extra), memcpy(dst, src, n); }
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    import triton

    folder, headers = tmp_path_factory.mktemp("cuda"), Path(triton.__file__).parent / "backends/nvidia/include"
    source = Path(__file__).with_name("fake_cuda.c")
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-I{headers}", "-Wl,-soname,libcuda.so.1", "-o", folder / "libcuda.so.1", source],
        check=True,
    )
    return {"LD_LIBRARY_PATH": str(folder), "LIBRARY_PATH": str(folder)}


@pytest.fixture
def finding_of(cli, driver, tmp_path):
    (tmp_path / "t.py").write_text(TARGETS)
    (tmp_path / "copy.cu").write_text(SOURCE)

    def run(name):
        result = cli("run", f"t.py::{name}", "--cases", 4, "--seed", 0, "-j", 1, "--json", env=driver).json
        assert (result["cases"], result["errors"], len(result["findings"])) == (4, [], 1)
        return result["findings"][0]

    return run


@pytest.mark.slow
@pytest.mark.needs("triton", "nvcc")
@pytest.mark.parametrize(("name", "line"), [("in_triton", "t.py:7"), ("in_cuda", "copy.cu:3"), ("host", "")])
def test_an_overrun_on_a_card_shows_in_its_red_zones_and_replays_without_one(cli, finding_of, tmp_path, name, line):
    finding = finding_of(name)
    assert finding["summary"].startswith("3 bytes written past the end of dst")
    assert "on a GPU (Fake card)" in (tmp_path / finding["path"] / "report.txt").read_text()
    assert '"device": "gpu"' in (tmp_path / finding["path"] / "case.json").read_text()
    done = cli("replay", finding["path"])
    assert (
        done.returncode == 1
        and f"3 bytes written past the end of dst (2 bytes long){line and ', at '}{line}" in done.output
    )


@pytest.mark.slow
@pytest.mark.needs("triton")
@pytest.mark.parametrize(
    ("name", "kind", "text"), [("fault", "crash", "ILLEGAL_ADDRESS"), ("tall", "refused", "65536")]
)
def test_a_fault_or_a_refusal_of_the_card_costs_one_case(finding_of, name, kind, text):
    finding = finding_of(name)
    assert (finding["kind"], text in finding["summary"]) == (kind, True)


@pytest.mark.needs("triton")
def test_the_driver_encodes_a_tensor_map(driver):
    script = (
        "from stridefuzz.backends.gpu.card import Card, TensorMap\n"
        "print(Card().encode(TensorMap(4096, 10, 2, True, [40, 7], [96], [32, 8])))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | driver, text=True)
    assert "bf16 1, rank 2 at 0x1000: 40x7, 96 apart, box 32x8, swizzle 2, fill 1" in printed


@pytest.mark.parametrize(
    ("variable", "recorded", "wanted", "has_card", "chosen"),
    [
        ("", "", "auto", False, "cpu"),
        ("", "", "auto", True, "gpu"),
        ("", "", "interpreter", True, "interpreter"),
        (" CPU ", "interpreter", "gpu", True, "cpu"),
        ("auto", "cpu", "auto", True, "cpu"),
        ("", "interpreter", "cpu", False, "interpreter"),
        ("", "gpu", "auto", False, "cpu"),
        ("gpu", "", "auto", False, Untested),
        ("tpu", "", "auto", False, BadInput),
    ],
)
def test_the_choice_of_a_device(monkeypatch, variable, recorded, wanted, has_card, chosen):
    monkeypatch.setenv(choice.VARIABLE, variable)
    monkeypatch.setattr(choice, "_recorded", recorded)
    monkeypatch.setattr(choice, "_why_no_card", lambda: "" if has_card else "there is none")
    if isinstance(chosen, str):
        assert choice.choose_device(wanted) == chosen
    else:
        with pytest.raises(chosen, match=r"there is none|auto, cpu, interpreter, gpu"):
            choice.choose_device(wanted)
