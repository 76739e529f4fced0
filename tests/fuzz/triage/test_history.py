"""Failures that need the calls before them, and damage that shows only later."""

import json

import pytest

from stridefuzz.triage import examine

KERNEL = """
import os, time
import stridefuzz as sf

calls = []

def kernel(src, dst):
    dst[:] = src
    calls.append(len(src))
    {bug}

@sf.kernel(sf.Python(kernel), lambda draw: (draw.input("u8", n := draw.size(1, 40)), draw.output("u8", n)))
def k(src, dst):
    vars(sf).get("damage", int)()
    dst[:] = src
"""


@pytest.fixture
def campaign(quick, tmp_path, monkeypatch):
    # Each candidate of such a shrink takes a new process.
    monkeypatch.setattr(examine, "_LONGEST_SHRINK_WITH_STATE", 0)

    def run(bug, cases=400, *options):
        (tmp_path / "t.py").write_text(KERNEL.format(bug=bug))
        done = quick("run", "t.py", "-j", 1, "--seed", 1, "--cases", cases, "--out", "out", "--json", *options)
        return done.exit_code, json.loads(done.stdout)

    return run


def test_a_failure_on_every_nth_call_is_one_finding_that_says_so_and_replays(campaign, quick):
    status, results = campaign("dst[0] ^= len(calls) % 150 == 0")
    (finding,) = results["findings"]
    assert (status, finding["kind"], finding["calls"], finding["flaky"]) == (1, "mismatch", 150, False)
    assert "it takes 150 calls" in quick("show", finding["path"]).stdout
    assert quick("repro", "t.py::k", finding["seed"]).exit_code == 1


@pytest.mark.slow
def test_a_deadlock_after_many_calls_is_a_hang(campaign):
    status, results = campaign("time.sleep(1000 * (len(calls) >= 90))", 100, "--timeout", "0.1s")
    assert (status, [(each["kind"], each["calls"]) for each in results["findings"]]) == (1, [("hang", 90)])


@pytest.mark.slow
def test_a_failure_that_needs_another_case_first_is_given_that_case(campaign, quick):
    status, results = campaign("dst[0] ^= len(src) == 1 and 40 in calls", 200)
    (finding,) = results["findings"]
    assert (status, finding["flaky"]) == (1, False)
    report = quick("show", finding["path"]).stdout
    assert report.count("before it, in the same process") == 1 and "src as (40)" in report


@pytest.mark.slow
def test_a_kernel_that_closes_the_workers_files_is_blamed_for_that(campaign):
    status, results = campaign("len(src) == 1 and os.closerange(3, 64)", 8)
    assert (status, results["errors"]) == (1, [])
    assert results["findings"][0]["summary"] == "the kernel closed file descriptors that it had not opened"


@pytest.mark.slow
def test_a_worker_that_dies_after_the_kernel_has_returned_is_no_fault_of_ours(campaign):
    # The next run of the reference meets what the kernel has left behind.
    status, results = campaign("if len(calls) > 3: sf.damage = os.abort", 8)
    assert (status, results["errors"], results["findings"][0]["kind"]) == (1, [], "crash")
