import dataclasses
import json
import signal
import subprocess
import sys
import time

import pytest

from stridefuzz.oracles.case.errors import Untested
from stridefuzz.targets import registry

FRAGILE = """
import os, signal, time
import stridefuzz as sf

def line(draw):
    n = draw.size(0, 40)
    return draw.input("u8", n), draw.output("u8", n), n

def copy(src, dst, n):
    if n == 33:
        {accident}
    dst[:n] = src[:n]
    if n == 21:
        dst[20] ^= 1

@sf.kernel(sf.Python(copy), line)
def fragile(src, dst, n):
    dst[:] = src
"""
WITHOUT_BUFFERS = """
def last_copied(n):
    copy([0] * n, dst := [1] * n, n)
    return dst[-1]

@sf.kernel(sf.Python(last_copied), lambda draw: draw.size(20, 40))
def counted(n):
    return 0
"""


def test_a_finding_replays_from_its_seed_its_folder_and_its_original(quick, first_finding, tmp_path):
    finding = first_finding("c", "--fault", "width")
    folder = tmp_path / finding["path"]
    assert {"case.json", "original.json", "choices.json", "report.txt", "versions.json"} <= {
        path.name for path in folder.iterdir()
    }
    for command in (("repro", "c", finding["seed"]), ("replay", folder), ("replay", folder / "original.json")):
        done = quick(*command)
        assert (done.exit_code, "overrun" in done.stdout, "planted" in done.stdout) == (1, True, True)
    assert finding["seed"] in quick("show", folder).stdout

    shrunk = json.loads((folder / "case.json").read_text())["case"]
    choices = json.loads((folder / "choices.json").read_text())
    (folder / "case.json").write_bytes((folder / "original.json").read_bytes())
    (folder / "choices.json").write_text(json.dumps(choices | {"case": choices["original"]}))
    assert quick("shrink", folder).exit_code == 1
    assert json.loads((folder / "case.json").read_text())["case"] == shrunk


@pytest.mark.parametrize(
    ("accident", "kind"),
    [
        ("os.abort()", "crash"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "crash"),
        ("os._exit(0)", "crash"),
        ("signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM]); time.sleep(1000)", "hang"),
    ],
)
def test_a_worker_that_dies_costs_one_finding(quick, tmp_path, monkeypatch, accident, kind):
    # Each death costs the start of a worker. These cases have two, and without buffers none has addresses to shrink.
    monkeypatch.setattr("stridefuzz.worker.process._GRACE", 0.1 if kind == "hang" else 5)
    (tmp_path / "fragile.py").write_text(FRAGILE.format(accident=accident) + WITHOUT_BUFFERS)
    done = quick("run", "fragile.py::counted", "--seed", 1, "--cases", 80, "-j", 1, "--timeout", 0.2, "--json")
    results = json.loads(done.stdout)
    assert sorted(finding["kind"] for finding in results["findings"]) == [kind, "mismatch"]
    assert all(finding["count"] > 1 and finding["shrunk"] for finding in results["findings"])
    assert (done.exit_code, results["cases"]) == (1, 80)


@pytest.mark.slow
def test_a_timeout_that_does_not_recur_is_no_finding(cli, tmp_path):
    once = "os.path.exists('slept') or (open('slept', 'w'), time.sleep(1000))"
    (tmp_path / "slow.py").write_text(FRAGILE.format(accident=once).replace("n == 21", "False"))
    done = cli("run", "slow.py", "--seed", 1, "--cases", 300, "-j", 1, "--timeout", 1)
    assert (done.returncode, "did not recur" in done.stdout) == (0, True)


def test_a_failure_that_does_not_always_recur_is_flaky(cli, tmp_path):
    sometimes = "copy.runs = getattr(copy, 'runs', 0) + 1; assert copy.runs % 2 == 0"
    (tmp_path / "flaky.py").write_text(FRAGILE.format(accident=sometimes).replace("n == 21", "False"))
    done = cli("run", "flaky.py", "--seed", 1, "--cases", 300, "-j", 1)
    assert (done.returncode, "flaky: it recurred in" in done.stdout) == (1, True)


def test_ctrl_c_keeps_the_findings(tmp_path):
    command = [sys.executable, "-m", "stridefuzz", "run", "c", "--fault", "clobber", "--time", "10m", "-j", "1"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        while run.poll() is None and not list(tmp_path.rglob("case.json")):
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
        output, errors = run.communicate(timeout=60)
    assert (run.returncode, "clobber" in output, "Traceback" in errors) == (1, True, False)
    assert list(tmp_path.rglob("report.txt"))


@pytest.mark.parametrize(
    ("arguments", "environment", "status", "message"),
    [
        (("run", "flydls"), {}, 2, "did you mean 'flydsl'"),
        (("run", "c", "--fault", "widht"), {}, 2, "did you mean 'width'"),
        (("run", "c"), {"CC": "no-such-compiler"}, 3, "'no-such-compiler' was not found"),
        (("run", "c", "--out", "/proc/nowhere"), {}, 2, "/proc/nowhere"),
        (("run", "c", "--time", "soon"), {}, 2, "such as 30s"),
        (("run", "c", "--python", "/no/python"), {}, 2, "/no/python"),
        (("run", "absent.py"), {}, 2, "absent.py does not exist"),
        (("repro", "c", "sf1_eNp9kE1uxCAM"), {}, 2, "cut off"),
        (("replay", "absent.json"), {}, 2, "absent.json"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, environment, status, message):
    done = cli(*arguments, env=environment)
    assert (done.returncode, done.stderr.count(message), "Traceback" in done.output) == (status, 1, False)


def test_a_missing_extra_gives_its_install_command():
    target = dataclasses.replace(registry.load_backend("iree"), modules=("absent.runtime",))
    with pytest.raises(Untested, match=r"iree is not installed; run: .* -m pip install 'stridefuzz\[iree\]'"):
        registry.require_installed("iree", target)


def test_help_and_targets_import_no_compiler(cli):
    for command in ("--help", "targets"):
        imports = cli(command, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        assert "click" in modules
        assert not modules & {
            "flydsl",
            "iree.compiler",
            "iree.runtime",
            "tvm",
            "triton",
            "ttnn",
            "xdsl",
            "hypothesis",
            "distributed",
        }
