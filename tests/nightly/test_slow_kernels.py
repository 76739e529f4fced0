import json

from stridefuzz.finding import Finding

KERNEL = """
import functools, time
import stridefuzz as sf

compile_once = functools.cache(time.sleep)

def kernel(dst):
    compile_once({seconds})
    dst[:] = 1

@sf.kernel(sf.Python(kernel), lambda draw: draw.output("u8", draw.size(1, 9)))
def slow(dst):
    dst[:] = 1
"""


def campaign(quick, folder, seconds, *options):
    (folder / "slow.py").write_text(KERNEL.format(seconds=seconds))
    return quick("run", "slow.py::slow", "--seed", 1, "-j", 1, "--out", "out", "--json", *options)


def test_a_slow_first_call_is_no_hang_and_does_not_end_each_new_worker(quick, tmp_path):
    done = campaign(quick, tmp_path, 1, "--cases", 3, "--timeout", "0.5s")
    results = json.loads(done.stdout)
    assert (done.exit_code, results["cases"]) == (0, 3)
    assert sum(results["targets"][0]["did_not_recur"].values()) == 1


def test_a_hang_is_waited_out_once_and_gets_its_reproducer(quick, tmp_path):
    assert campaign(quick, tmp_path, 600, "--cases", 1, "--timeout", "0.1s").exit_code == 1
    finding = Finding.load(tmp_path / "out/slow-hang-1")
    assert (finding.runs, list(finding.documents.files)) == (1, ["repro.py"])
