"""`sf.IREE`, on modules as a user writes them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from checkout import ROOT
from folders import write
from inprocess import checker, drawn_cases

import stridefuzz as sf
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Kind

pytestmark = pytest.mark.needs("iree")

# It takes n rows of two bytes, from the row `first` on.
ROWS = """\
func.func @rows(%x: tensor<?x2xi8>, %first: index, %n: index) -> tensor<?x2xi8> {
  %rows = tensor.extract_slice %x[%first, 0] [%n, 2] [1, 1] : tensor<?x2xi8> to tensor<?x2xi8>
  return %rows : tensor<?x2xi8>
}
"""
VMVX = ["--iree-hal-local-target-device-backends=vmvx"]


def window(draw, dtype="u8", width=2, **options):
    first, n = draw.size(0, 5), draw.size(1, 9)
    return draw.input(dtype, (first + n, width), **options), first, n, draw.output(dtype, (n, width))


def right(x, first, n, rows):
    rows[:] = x[first:]


def verdicts(folder, text, draw=window, reference=right, function="rows", count=12):
    (folder / "m.mlir").write_text(text)
    target = sf.kernel(sf.IREE(folder / "m.mlir", function, flags=VMVX), draw, reference=reference)
    check, cases = checker(target), drawn_cases(target, count)
    return check, [(case, check.probe(case).verdict) for case in cases]


def test_a_right_module_passes_however_its_file_was_saved(tmp_path):
    assert not any(verdict for _, verdict in verdicts(tmp_path, "\ufeff" + ROWS.replace("\n", "\r\n"))[1])


def test_a_wrong_module_fails_and_so_does_its_reproducer(tmp_path):
    check, results = verdicts(tmp_path, ROWS.replace("[%first, 0]", "[0, 0]"))
    case, verdict = next(result for result in results if result[1])
    assert verdict.kind == Kind.MISMATCH
    write(tmp_path, check.backend.reproducer(case, check.expect(case)))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["sh", "repro.sh"], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True)
    assert done.returncode == 1 and b"of rows is" in done.stdout


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"text": ROWS.replace("%rows :", "%row :")}, Untested, r"m.mlir does not compile:\n.*m.mlir:3:\d+: error"),
        ({"function": "row"}, BadInput, "m.mlir: unknown function 'row'.*rows"),
        ({"draw": lambda draw: window(draw, width=3)}, BadInput, r"argument 1 is tensor<\?x2xi8>, and x is u8\[\d+, 3"),
        ({"draw": lambda draw: window(draw, "i16")}, BadInput, "argument 1 .* is i16"),
        ({"draw": lambda draw: window(draw, strides=(4, 1))}, BadInput, "dense and row-major"),
        ({"draw": lambda draw: window(draw)[::3], "reference": lambda x, rows: None}, BadInput, "it has 3, and .* 1"),
    ],
)
def test_what_does_not_fit_is_named(tmp_path, change, error, words):
    with pytest.raises(error, match=words):
        verdicts(tmp_path, **{"text": ROWS} | change)


def test_a_module_is_no_target_by_itself(quick):
    done = quick("run", "module.mlir")
    assert done.exit_code == 2 and 'sf.IREE("module.mlir", "main")' in done.output


@pytest.mark.slow
def test_the_example_passes_against_numpy_and_against_other_flags(cli):
    done = cli("run", ROOT / "examples/iree_module/target.py", "--cases", 200, "-j", 1, "--json")
    assert (done.returncode, done.json["cases"]) == (0, 400)
