import json
import os
import shutil
import zipfile
from importlib.util import find_spec
from math import log2

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stridefuzz.bisection.releases import Packages
from stridefuzz.bisection.search import bisect


@given(st.integers(0, 30), st.integers(1, 30), st.integers(0, 30), st.sets(st.integers(0, 90), max_size=6))
def test_the_search_names_both_ends_or_says_what_it_could_not_test(before, bad, after, broken):
    truth = [False] * before + [True] * bad + [False] * after
    answers = {str(at): None if at in broken else is_bad for at, is_bad in enumerate(truth)}
    edges = bisect(list(answers), answers.get)
    bad_ones = [int(release) for release, is_bad in answers.items() if is_bad]
    good_ones = [int(release) for release, is_bad in answers.items() if is_bad is False]
    if not bad_ones:
        assert edges is None
        return
    older, newer = edges
    assert (int(older.bad), int(newer.bad)) == (bad_ones[0], bad_ones[-1])
    assert newer.good == next((str(at) for at in good_ones if at > bad_ones[-1]), None)
    assert older.good == next((str(at) for at in good_ones[::-1] if at < bad_ones[0]), None)
    assert all(answers[release] is None for release in older.untested + newer.untested)


def test_a_hint_makes_the_search_logarithmic():
    tried = []
    bisect(list(map(str, range(1000))), lambda release: tried.append(release) or 700 <= int(release) < 703, ["701"])
    assert len(tried) <= 2 * log2(1000) + 2


def test_an_extra_names_its_distributions():
    assert Packages.of_extra("iree").names == ["iree-base-compiler", "iree-base-runtime"]
    assert (Packages.of_extra("ttnn").names, Packages.of_extra("ttnn").others) == (["ttnn"], ["numpy<2"])


def write_wheel(index, release, source):
    info = f"tinycopy-{release}.dist-info"
    with zipfile.ZipFile(index / f"tinycopy-{release}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tinycopy.py", source)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tinycopy\nVersion: {release}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.mark.skipif(not (find_spec("uv") or shutil.which("uv") or os.environ.get("CI")), reason="uv is not installed")
@pytest.mark.slow
def test_bisect_installs_releases_and_names_the_first_bad_and_the_first_fixed(tmp_path, quick, monkeypatch):
    good, bad = (f"def copy(src, dst):\n    dst[:] = src{flaw}\n" for flaw in ("", "[::-1]"))
    (index := tmp_path / "index").mkdir()
    for release, source in {"1.0": good, "1.2": bad, "1.9": bad, "1.10": "raise ImportError", "2.0": good}.items():
        write_wheel(index, release, source)
    (tmp_path / "uv.toml").write_text(f'no-index = true\nfind-links = ["{index}"]\ncache-dir = "{tmp_path}/uv"\n')
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    (tmp_path / "tinycopy.py").write_text(bad)
    (tmp_path / "kernels.py").write_text(
        "import stridefuzz as sf, tinycopy, os\n"
        "assert os.path.exists('tinycopy.py') or os.environ['STRIDEFUZZ_ANY_RELEASE']\n"
        "@sf.kernel(sf.Python(tinycopy.copy), lambda draw: (draw.input('i32', 2), draw.output('i32', 2)))\n"
        "def copy(src, dst):\n"
        "    dst[:] = src\n"
    )
    quick("run", "kernels.py::copy", "--cases", 5, "--seed", 1, "--out", "out")
    (tmp_path / "tinycopy.py").unlink()
    done = quick("bisect", "out/copy-mismatch-1", "--package", "tinycopy", "--json")
    found = json.loads(done.stdout)
    assert (done.exit_code, found["first_bad"], found["first_fixed"]) == (0, "1.2", "2.0")
    assert "could not be tested: 1.10" in done.stderr
    absent = quick("bisect", "out/copy-mismatch-1", "--package", "tinycopy", "--releases", ">3")
    assert absent.exit_code == 3 and "cannot list the releases" in absent.stderr
