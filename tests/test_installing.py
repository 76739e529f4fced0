"""The package as users get it: built into a wheel, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from checkout import ROOT

SOURCES = ("fuzz", "oracles", "backends")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with stridefuzz and the example backend installed in it."""
    checkout, site = tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("site")
    for name in (*SOURCES, "examples/third_party_backend"):
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, checkout)
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*install, "--target", site, checkout, checkout / "examples/third_party_backend"], check=True)
    return site


def test_the_wheel_holds_every_source_file(installed):
    for folder in SOURCES:
        package = installed / "stridefuzz" / ("" if folder == "fuzz" else folder)
        files = (path for path in (ROOT / folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        assert [path for path in files if not (package / path.relative_to(ROOT / folder)).exists()] == []


def test_a_third_party_backend_runs_through_its_entry_point(installed, cli, tmp_path):
    environment = {"PYTHONPATH": os.fspath(installed)}
    assert "memoryview (copy family" in cli("targets", env=environment).stdout
    assert cli("run", "memoryview", "--cases", 1000, "-j", 1, env=environment).returncode == 0
    done = cli("run", "memoryview", "--fault", "sign", "--cases", 600, "--seed", 1, "-j", 1, "--json", env=environment)
    (finding,) = done.json["findings"]
    folder = tmp_path / finding["path"]
    assert json.loads((folder / "case.json").read_text())["case"]["op"]["src"]["layout"] == {"shape": 2, "stride": -1}
    assert subprocess.run([sys.executable, folder / "repro.py"], capture_output=True).returncode == 1
