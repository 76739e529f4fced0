"""A compiler's short reproducer fails on a wrong result, and on nothing else."""

import os
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest
from checkout import ROOT
from folders import write
from inprocess import checker, drawn_cases

from stridefuzz.backends.flydsl.reproducer import short_script
from stridefuzz.backends.program.iree.commands import RUN_HEAD
from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.targets.registry import load_backend
from stridefuzz.worker.messages import Checked

pytestmark = pytest.mark.slow
needs = pytest.mark.needs


def run(folder, files, command="sh repro.sh"):
    write(folder, files)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        command, shell=True, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )


def passing(check, most):
    """Cases of few elements, with their expectations."""
    for case in drawn_cases(check.target, 20_000)[::23]:
        is_small = max(buffer.length for buffer in case.buffers) <= most and case.buffers[-1].length
        if is_small and not case.may_refuse and check.check(case).verdict is None:
            yield case, check.expect(case)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        pytest.param("iree", 6, marks=needs("iree")),
        pytest.param("tvm", 1, marks=needs("tvm")),
        pytest.param("triton", 1, marks=needs("triton", "torch")),
    ],
)
def test_it_passes_where_the_compiler_is_right(name, count, tmp_path, monkeypatch):
    monkeypatch.setenv("STRIDEFUZZ_DEVICE", "interpreter")
    check = checker(load_backend(name))
    scripts = filter(None, (check.backend.short_reproducer(*each, Kind.MISMATCH) for each in passing(check, 300)))
    statuses = [
        (done := run(tmp_path, files)).returncode and (files, done.stdout, done.stderr)
        for files in islice(scripts, count)
    ]
    assert statuses == [0] * count


@needs("flydsl")
def test_flydsls_assembly_is_read_rightly_where_it_is_right():
    check = checker(load_backend("flydsl"))
    cases = {case.op: case for case in drawn_cases(check.target, 4000)}.values()
    scripts = ((case, short_script(case, Kind.MISMATCH, "gfx942")) for case in cases)
    right = (files for case, files in scripts if files and check.check(case) == Checked(None))
    for files in (tried := list(islice(right, 40))):
        exec(files["repro.py"], {})
    assert len(tried) > 20


@needs("iree")
def test_the_commands_at_the_head_of_any_module_run_as_they_stand(tmp_path):
    check = checker(load_backend("iree"))
    case, expectation = next(each for each in passing(check, 1 << 16) if each[0].buffers[0].length > 1000)
    done = run(tmp_path, check.backend.reproducer(case, expectation), RUN_HEAD)
    assert done.returncode == 0 and "EXEC @main" in done.stdout, done.stderr


@pytest.mark.parametrize(
    "name", [pytest.param(each, marks=needs(each)) for each in ("iree", "tvm", "triton", "flydsl")]
)
def test_every_entry_of_the_corpus_has_a_reproducer_that_holds_no_path(name, monkeypatch):
    monkeypatch.setenv("STRIDEFUZZ_DEVICE", "interpreter")
    check = checker(load_backend(name))
    for path in (ROOT / "corpus" / name).glob("*.json"):
        file = case_file.read(path)
        case, kind = file.case, file.bug.kind if file.bug else Kind.MISMATCH
        whole = check.backend.reproducer(case, check.expect(case))
        assert "repro.py" in whole, path
        for own, text in (*whole.items(), *check.backend.short_reproducer(case, check.expect(case), kind).items()):
            assert str(ROOT) not in str(text) and sys.prefix not in str(text), path
            if own.endswith(".py"):
                compile(text, f"{path}: {own}", "exec")
