"""Releases outside the bounds, which the metadata in a folder ahead of the real one stands in for."""

import os
import shlex
import sys
import tomllib

import pytest
from checkout import ROOT

from stridefuzz.oracles.case.errors import Untested
from stridefuzz.targets import extras

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(name, release, *lines):
        folder = tmp_path / "site" / f"{name.replace('-', '_')}-{release}.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text("\n".join([f"Name: {name}", f"Version: {release}", *lines]))

    write("stridefuzz", "1", *(f'Requires-Dist: {each}; extra == "{name}"' for name in EXTRAS for each in EXTRAS[name]))
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.delenv(extras.ANY_RELEASE, raising=False)
    return write


@pytest.mark.parametrize(
    ("extra", "package", "release", "age"),
    [
        ("triton", "triton", "3.1.0", "old"),
        ("triton", "triton", "3.10.0+git1a2b", "new"),
        ("flydsl", "flydsl", "0.1.5", "old"),
        ("flydsl", "flydsl", "9.0", "new"),
        ("tvm", "apache-tvm", "9.0.dev1", "new"),
        ("iree", "iree-base-runtime", "3.1.0", "old"),
    ],
)
def test_a_release_outside_the_bounds_is_named_unless_it_is_wanted(install, extra, package, release, age, monkeypatch):
    install(package, release)
    with pytest.raises(Untested) as raised:
        extras.require_supported(extra)
    assert f"{package} {release} is too {age}" in str(raised.value)
    assert f" 'stridefuzz[{extra}]'" in str(raised.value)
    monkeypatch.setenv(extras.ANY_RELEASE, "1")
    extras.require_supported(extra)


@pytest.mark.parametrize("target", ["triton", "kernel.py"])
def test_a_triton_that_lacks_what_we_import_is_too_old_and_no_fault_of_ours(install, target, cli, tmp_path):
    install("triton", "3.1.0")
    (tmp_path / "site" / "triton.py").touch()
    (tmp_path / "kernel.py").write_text("import triton, stridefuzz as sf\nsf.Triton(print, 1)\n")
    done = cli("run", target, "--cases", 1, "-j", 1, env={"PYTHONPATH": os.fspath(tmp_path / "site")})
    assert done.returncode == 3
    assert "triton 3.1.0 is too old" in done.output and "fault of stridefuzz" not in done.output


def test_an_environment_without_pip_is_told_to_use_uv(monkeypatch):
    monkeypatch.setattr("stridefuzz.backends.installing.find_spec", lambda name: None)
    assert shlex.split(extras.pip_command("tvm")) == [
        "uv",
        "pip",
        "install",
        "--python",
        sys.executable,
        "stridefuzz[tvm]",
    ]
