import json
from time import monotonic

import pytest
from inprocess import drawn_cases

from stridefuzz.campaign.tally import Tally
from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.store.finding import Finding
from stridefuzz.targets import registry
from stridefuzz.targets.names import TargetSpec
from stridefuzz.triage.schedule import Schedule
from stridefuzz.triage.triage import Triage
from stridefuzz.worker.messages import Drawn, Failure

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


@pytest.mark.slow
def test_a_slow_first_call_is_no_hang_and_does_not_end_each_new_worker(quick, tmp_path):
    done = campaign(quick, tmp_path, 1, "--cases", 3, "--timeout", "0.5s")
    results = json.loads(done.stdout)
    assert (done.exit_code, results["cases"]) == (0, 3)
    assert sum(results["targets"][0]["did_not_recur"].values()) == 1


@pytest.mark.slow
def test_a_hang_is_waited_out_once_and_gets_its_reproducer(quick, tmp_path):
    assert campaign(quick, tmp_path, 600, "--cases", 1, "--timeout", "0.1s").exit_code == 1
    finding = Finding.load(tmp_path / "out/slow-hang-1")
    assert (finding.runs, list(finding.documents.files)) == (1, ["repro.py"])


def test_a_hang_that_there_was_no_time_to_confirm_says_how_to_go_on(tmp_path):
    spec = TargetSpec("slow", str(tmp_path / "slow.py"))
    triage = Triage(tally := Tally(spec), tmp_path, 0, Schedule(tally, monotonic(), 1), print)
    verdict = Verdict.of([Bug.of(Symptom(Kind.HANG, "the kernel did not return in time"))])
    (case,) = drawn_cases(registry.load_backend("c"), 1)
    tally.groups[verdict.key].waiting.append(Failure(0, Drawn(case, [], frozenset()), verdict))
    triage.close()
    (error,) = tally.errors
    assert (error.exit_status, tally.findings) == (3, [])
    assert all(way in str(error) for way in ("--resume", "longer --time", "shorter --timeout"))
