import json
import runpy
import subprocess
import sys

import pytest
from checkout import ROOT
from folders import write
from inprocess import checker, drawn_cases

from stridefuzz.backends.tensix.backend import chip_of
from stridefuzz.targets.builtin.tensix import TARGET

CORPUS = ROOT / "corpus/tensix"


def test_nothing_fails_without_a_fault():
    tensix = checker(TARGET)
    for case in drawn_cases(TARGET, 1500):
        checked = tensix.check(case)
        assert (checked.verdict, checked.refusal) == (None, ""), case.describe()


def test_the_align_bug_passes_today(cli):
    assert cli("replay", CORPUS).returncode == 0


@pytest.mark.parametrize(
    ("fault", "place"),
    [
        ("align-32", "step 2 (move), core (x=1, y=0), row 0"),
        ("page-stride", "step 3 (read back), core (x=0, y=0), row 1"),
    ],
)
def test_both_explanations_of_the_align_bug_name_its_rows(cli, fault, place):
    done = cli("replay", CORPUS, "--fault", fault)
    assert done.returncode == 1
    assert "t2 has 16-byte rows" in done.output
    assert place in done.output


@pytest.mark.parametrize("fault", ["align-32", "page-stride", "uneven-shard", "idle-core"])
def test_a_planted_fault_is_one_small_finding(cli, tmp_path, fault):
    (finding,) = cli("run", "tensix", "--fault", fault, "--cases", 200, "--seed", 1, "-j", 1, "--json").json["findings"]
    folder = tmp_path / finding["path"]
    assert max(buffer["length"] for buffer in json.loads((folder / "case.json").read_text())["case"]["buffers"]) <= 16
    assert " bytes from " in (folder / "transfers.txt").read_text()
    done = subprocess.run([sys.executable, folder / "repro.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()[-1], "Traceback" in done.stderr) == (1, "FAILED", False)


def test_the_reproducer_of_a_right_plan_passes(tmp_path):
    tensix, cases = checker(TARGET), [case for case in drawn_cases(TARGET, 200) if case.nbytes < 600]
    for case in cases:
        write(tmp_path, tensix.backend.reproducer(case, tensix.expect(case)))
        assert runpy.run_path(str(tmp_path / "repro.py"))["test"]() == []
    assert len(cases) > 20


def test_both_grids_of_blackhole_are_drawn():
    chips = {chip_of(case) for case in drawn_cases(TARGET, 200)}
    assert {chip.grid for chip in chips if chip.name == "blackhole"} == {(10, 13), (10, 11)}
