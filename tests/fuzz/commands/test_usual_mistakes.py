import json
import sys

import pytest
from nights import TARGET

from stridefuzz.oracles.case.errors import Untested
from stridefuzz.targets import registry


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "kernels"), "did you mean 'kernels.py'?"),
        (("run", "kernels.py:two_bugs"), "did you mean 'kernels.py::two_bugs'?"),
        (("run", "buggy.c"), "buggy.c is no target; give a backend, or a Python file"),
        (("run", "c", "--fault", "widht"), "error: c: unknown fault"),
        (("show", "out"), "name one, such as out/two_bugs-mismatch-1"),
        (("shrink", "out"), "name one, such as out/two_bugs-mismatch-1"),
    ],
)
def test_a_slip_on_the_command_line_gets_its_correction(night, quick, arguments, message):
    done = quick(*arguments)
    assert done.exit_code == 2 and message in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dst[:] = src", "dst = src", "use `dst[...] = ...`"),
        ("def line", "import os; os.abort()\ndef line", "kernels.py cannot be loaded: its code died of SIGABRT"),
        ('"two_bugs")', "None)", "takes the kernel's name as a string"),
    ],
)
def test_a_slip_in_the_target_file_is_no_finding(project, quick, old, new, message):
    file = project / "kernels.py"
    file.write_text(file.read_text().replace(old, new))
    done = quick("run", TARGET, "--cases", 1)
    assert done.exit_code == 2 and message in done.stderr


def test_a_reference_may_assign_to_a_parameter_that_it_goes_on_to_use(project, quick):
    file = project / "kernels.py"
    file.write_text(file.read_text().replace("dst[:] = src", "dst, n = dst.ravel(), 0; dst[:] = src"))
    results = json.loads(quick("run", TARGET, "--cases", 1, "--seed", 1, "--json").stdout)
    assert (results["cases"], results["errors"]) == (1, [])


def test_a_file_that_imports_an_absent_backend_is_not_tested_and_hears_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "needs_triton.py").write_text("import triton\n")
    with pytest.raises(Untested, match=r"triton is not installed; run: .*stridefuzz\[triton\]"):
        registry.load_file(tmp_path / "needs_triton.py")
