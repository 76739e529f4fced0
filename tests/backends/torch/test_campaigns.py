"""`sf.Torch` as a user runs it."""

import os
import shutil
import subprocess
import sys

import pytest
from checkout import ROOT

import stridefuzz as sf
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.targets.registry import load_file

needs_torch = pytest.mark.needs("triton", "torch")
LIBRARY = """
import torch, triton, triton.language as tl

@triton.autotune([triton.Config({"BLOCK": 4}), triton.Config({"BLOCK": 8})], key=[])
@triton.jit
def kernel(x, y, pitch, n, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    tl.store(y + row * n + at, tl.load(x + row * pitch + at, mask=at < n), mask=at < n)

def compact(x):
    y = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    kernel[(len(x),)](x, y, x.stride(0), x.shape[1])
    return y
"""
TARGET = """
import stridefuzz as sf
from library import compact

@sf.kernel(sf.Torch(compact), lambda draw: (draw.input("f32", (3, draw.size(1, 4)), strides="rows", align=16),))
def rows(x):
    return x
"""


def python(folder, *arguments, env=None):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=os.environ | (env or {}), capture_output=True, text=True)


@needs_torch
@pytest.mark.slow
def test_a_wrapped_offset_goes_from_a_finding_to_a_corpus_entry_that_passes_once_fixed(first_finding, cli, tmp_path):
    for name, text in (("library.py", LIBRARY), ("target.py", TARGET), ("pyproject.toml", "")):
        (tmp_path / name).write_text(text)
    finding = first_finding("target.py")
    assert "wrapped at 32 bits" in finding["summary"]
    (folder,) = (tmp_path / "stridefuzz-out").glob("rows-overread-*")
    assert "x as (3,1):" in (folder / "report.txt").read_text()
    assert "The autotuner of kernel took BLOCK: 4," in (folder / "report.txt").read_text()
    assert "no part of any tensor" in python(tmp_path, folder / "repro.py").stdout
    assert cli("corpus", "add", "--fixed", folder).returncode == 0
    assert python(tmp_path, "-m", "pytest", "corpus").returncode == 1
    (tmp_path / "library.py").write_text(LIBRARY.replace("program_id(0)", "program_id(0).to(tl.int64)"))
    assert python(tmp_path, "-m", "pytest", "corpus").returncode == 0
    (folder / "sources/library.py").write_text((tmp_path / "library.py").read_text())
    assert python(tmp_path, folder / "repro.py").stdout == "passed\n"


@needs_torch
@pytest.mark.slow
def test_check_mocks_the_gpu_in_its_worker_and_not_in_the_test():
    import torch

    def negated(x):
        assert x.is_cuda
        return -x

    target = sf.kernel(sf.Torch(negated), lambda draw: draw.input("i32", draw.size(0, 9)), reference=lambda x: 0 - x)
    assert sf.check(target, cases=50, seed=0) == 50
    assert torch.cuda.is_available.__name__ == "is_available"


@pytest.mark.needs("triton", "torch", "liger_kernel")
@pytest.mark.slow
def test_the_example_passes_two_functions_of_liger_and_finds_the_bug_in_the_third(cli, tmp_path):
    shutil.copy(ROOT / "examples" / "torch_liger" / "target.py", tmp_path)
    done = cli("run", "target.py", "--cases", 16, "--time", "10m", "--seed", 1, "-j", 1, "--json")
    assert done.json["cases"] == 48
    assert {(each["target"].rpartition(":")[2], each["kind"]) for each in done.json["findings"]} == {
        ("llama4_rope", "mismatch")
    }


LAUNCHED_FROM_PYTHON = """
import torch, triton, triton.language as tl, stridefuzz as sf

@triton.jit
def square(x, y, N: tl.constexpr):
    tl.store(y + tl.arange(0, N), tl.load(x) * tl.load(x))

def target(n):
    def function(x, y):
        made = torch.empty(1, dtype=torch.bfloat16)
        square[(1,)](torch.from_numpy(x.view("i2")).view(torch.bfloat16), made, n)
        y.view("i2")[:] = made.view(torch.int16).numpy()

    @sf.kernel(sf.Python(function), lambda draw: (draw.input("bf16", 1, values=(1, 2)), draw.output("bf16", 1)))
    def reference(x, y):
        y[:] = x.astype("f8") ** 2

    return reference

right, too_wide = target(1), target(8)
"""


@needs_torch
@pytest.mark.slow
def test_launches_from_sf_python_are_checked_on_the_interpreter(cli, tmp_path):
    (tmp_path / "target.py").write_text(LAUNCHED_FROM_PYTHON)
    done = cli("run", "target.py", "--cases", 8, "--time", "10m", "-j", 1, "--json", env={"TRITON_INTERPRET": "1"})
    (finding,) = done.json["findings"]
    assert finding["summary"].startswith("a write of 14 bytes lies outside each tensor of its launch, at target.py:6")
    assert "stores to 7 elements" in python(tmp_path, f"{finding['path']}/repro.py").stdout


def test_a_target_without_sf_torch_does_not_import_torch(tmp_path):
    (tmp_path / "target.py").write_text(
        "import stridefuzz as sf\n"
        "copy = sf.kernel(sf.Python(print), lambda draw: draw.input('f32', 1), reference=print, tolerance='torch')\n"
    )
    load = "from stridefuzz.targets.registry import *; load_file(Path('target.py')); print('torch' in sys.modules)"
    assert python(tmp_path, "-c", load).stdout == "False\n"


def test_without_torch_a_target_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "target.py").write_text("import kernels\n")
    (tmp_path / "kernels.py").write_text("import torch\nfrom stridefuzz import Torch\n")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    monkeypatch.setattr("sys.path", list(sys.path))
    with pytest.raises(Untested, match=r"needs torch, which is not installed; run: .*stridefuzz\[torch\]"):
        load_file(tmp_path / "target.py")


@pytest.mark.parametrize("backward", [True, [0]])
def test_backward_takes_names(backward):
    with pytest.raises(BadInput, match="backward= names the arguments"):
        sf.Torch(abs, backward=backward)
