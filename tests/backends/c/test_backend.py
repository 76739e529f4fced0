import subprocess

import pytest
from c_faults import FAULTS
from folders import write
from inprocess import drawn_cases

from stridefuzz.oracles.case import file as case_file
from stridefuzz.targets.builtin.c import TARGET


def test_every_fault_is_tested():
    assert FAULTS.keys() == TARGET.faults.keys()


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found_and_shrunk_to_its_minimum(first_finding, tmp_path, fault):
    kind, elements = FAULTS[fault]
    finding = first_finding("c", "--fault", fault)
    folder = tmp_path / finding["path"]
    assert finding["kind"] == kind
    assert "planted" in finding["summary"]
    assert case_file.read(folder / "case.json").case.op.src.layout.size == elements
    if fault != "hang":
        assert subprocess.run("cc repro.c -o repro && ./repro", shell=True, cwd=folder, capture_output=True).returncode


@pytest.mark.parametrize("compiler", [pytest.param(name, marks=pytest.mark.needs(name)) for name in ("gcc", "clang")])
def test_no_fault_gives_no_finding(cli, compiler):
    done = cli("run", "c", "--seed", 2, "--cases", 6144, "-j", 1, "--json", env={"CC": compiler})
    assert (done.returncode, done.json["cases"], done.json["findings"]) == (0, 6144, [])


def test_the_reproducer_of_a_right_kernel_passes(tmp_path):
    for case in drawn_cases(TARGET, 4096)[300::1024]:
        write(tmp_path, TARGET.backend(None).reproducer(case, TARGET.meaning.expect(case)))
        assert subprocess.check_output("cc repro.c -o repro && ./repro", shell=True, cwd=tmp_path) == b"passed\n"
