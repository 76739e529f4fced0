import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from stridefuzz.cli import main

sys.path.append(str(Path(__file__).parent))

import nights

# Its case files are data for a test, and no corpus of this project.
collect_ignore = ["release_0_1"]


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
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)))
