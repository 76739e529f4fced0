import json
import os
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import nights
import pytest
from checkout import ROOT
from click.testing import CliRunner
from hypothesis import settings

from stridefuzz.cli import main
from stridefuzz.targets import registry

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STRIDEFUZZ_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for name in marker.args:
            is_backend = name in registry.BUILT_IN
            is_program = shutil.which(name) or (name == "nvcc" and find_spec("nvidia") and find_spec("nvidia.cu13"))
            is_there = is_program or (name in ("torch", "liger_kernel", "playwright") and find_spec(name))
            if not (registry.is_installed(registry.load_backend(name)) if is_backend else is_there):
                (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


class Finished(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def output(self):
        return self.stdout + self.stderr


@pytest.fixture
def cli(tmp_path):
    """Runs the command as a user would, in an empty folder."""

    def run(*arguments, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "stridefuzz", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=600,
        )
        return Finished(done.args, done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def first_finding(tmp_path):
    """Runs a campaign until it has shrunk a finding, and ends it with Ctrl-C."""

    def run(*arguments):
        bounds = ["--seed", "1", "--cases", "100000", "-j", "1", "--json"]
        command = [sys.executable, "-m", "stridefuzz", "run", *arguments, *bounds]
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
            assert any(line.startswith("found ") for line in run.stderr)
            run.send_signal(signal.SIGINT)
            output, _ = run.communicate(timeout=60)
        assert run.returncode == 1
        return json.loads(output)["findings"][0]

    return run


@pytest.fixture(scope="session")
def first_night(tmp_path_factory):
    """One plain campaign, which finds both bugs."""
    folder = nights.copy_project(tmp_path_factory.mktemp("night"))
    reports = ("--junit", "junit.xml", "--markdown", "summary.md", "--html", "page.html")
    run = nights.start(folder, "run", nights.TARGET, *nights.SEEDED, "-j", 1, "--out", "out", "--json", *reports)
    output, log = run.communicate(timeout=600)
    assert run.returncode == 1, log
    return SimpleNamespace(folder=folder, json=json.loads(output))


@pytest.fixture
def project(tmp_path):
    return nights.copy_project(tmp_path)


@pytest.fixture
def night(first_night, tmp_path):
    """The project after that campaign, for a test to change."""
    return shutil.copytree(first_night.folder, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def quick(tmp_path, monkeypatch):
    """Runs the command in this process, which spares the start of an interpreter."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("stridefuzz.triage.survey._CASES", 500)
    monkeypatch.setattr("stridefuzz.triage.survey.SECONDS", 600)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(scope="session")
def ttnn_python():
    """The interpreter of the environment that .ci/install/ttnn.sh makes."""
    python = Path(os.environ.get("TTNN_PYTHON") or ROOT / ".venv-ttnn/bin/python")
    if not python.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no .venv-ttnn")
    return python
