import subprocess
import sys

import pytest
from folders import write
from inprocess import checker


@pytest.fixture(autouse=True)
def on_the_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("STRIDEFUZZ_DEVICE", "cpu")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton-cache"))
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)


@pytest.fixture
def with_stock_triton(tmp_path):
    """Runs the reproducer of a case."""

    def run(target, case):
        files = write(tmp_path, checker(target).backend.reproducer(case, target.meaning.expect(case)))
        assert not any(b"stridefuzz" in file.read_bytes() for file in files)
        return subprocess.run([sys.executable, tmp_path / "repro.py"], capture_output=True, text=True, timeout=300)

    return run


@pytest.fixture
def on_interpreter(monkeypatch):
    monkeypatch.setenv("STRIDEFUZZ_DEVICE", "interpreter")


@pytest.fixture(params=[pytest.param("cpu", marks=pytest.mark.slow), "interpreter"])
def device(request, monkeypatch):
    monkeypatch.setenv("STRIDEFUZZ_DEVICE", request.param)
    return request.param
