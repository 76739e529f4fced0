"""A run that has tested nothing does not exit 0."""

import json
import sys
from collections import Counter
from os.path import relpath
from time import monotonic
from types import SimpleNamespace

import numpy as np
import pytest
from inprocess import drawn_cases, fuzzed
from msgspec.structs import replace

import stridefuzz as sf
from stridefuzz.campaign.resume import why_not_resumable
from stridefuzz.campaign.tally import Tally
from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.file import CaseFile, Recorded
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.store.corpus import write_entry
from stridefuzz.store.finding import Finding, OpenEntry
from stridefuzz.store.record import Record, Settings
from stridefuzz.store.runs import Run
from stridefuzz.targets.names import TargetSpec
from stridefuzz.triage.schedule import Schedule
from stridefuzz.triage.triage import Triage
from stridefuzz.worker.messages import Drawn, Failure
from stridefuzz.worker.sources import ReadFiles


def terms(draw):
    return draw.input("f32", draw.size(4000, 5000)), draw.output("f32", 1, rtol=1e-4)


def tally_of(kernel, reference, draw=terms):
    tally = Tally(TargetSpec("k"))
    for progress in fuzzed(sf.kernel(sf.Python(kernel), draw)(reference), 100):
        tally.add(progress)
    return tally


def total(src, dst):
    dst[0] = src.sum(dtype="f8")


def nothing(*_):
    pass


def nan(src, dst):
    dst[0] = np.nan


def unspecified(src, dst):
    dst[0] = 0
    sf.unspecified(dst)


def refuses(src, dst):
    if src.size > 4000:
        raise NotImplementedError
    total(src, dst)


def refusable(draw):
    draw.may_refuse()
    return draw.input("f32", draw.size(4000, 5000) + 1), draw.output("f32", 1)


@pytest.mark.parametrize(
    ("kernel", "reference", "draw", "why"),
    [
        (nothing, nothing, terms, "the reference writes no output"),
        (nothing, lambda x: x.copy().fill(0), lambda draw: draw.inout("u8", 9), "the reference writes no output"),
        (nothing, nothing, lambda draw: draw.output("u8", 0), "the outputs have no elements"),
        (nan, nan, terms, "every expected result is NaN"),
        (nothing, unspecified, terms, "every output is unspecified"),
        (refuses, total, refusable, "every case was refused"),
    ],
)
def test_a_campaign_that_compares_nothing_says_why(kernel, reference, draw, why):
    (error,) = tally_of(kernel, reference, draw).all_errors
    assert (error.exit_status, why in str(error)) == (3, True)


@pytest.mark.parametrize(
    ("function", "draw"),
    [
        (total, terms),
        (lambda x: x.fill(np.nan), lambda draw: draw.output("f32", 3)),
        (lambda x: x.size, lambda draw: draw.input("u8", 3)),
    ],
)
def test_a_campaign_that_compares_something_passes(function, draw):
    tally = tally_of(function, function, draw)
    assert (tally.all_errors, tally.failures) == ([], 0)


def test_half_of_a_long_sum_is_wrong_under_the_default_data():
    assert tally_of(lambda src, dst: total(src[: src.size // 2], dst), total).failures > 10


def test_ordinary_numbers_sum_alike_in_any_order_and_precision():
    cases = [case for case in drawn_cases(sf.kernel(sf.Python(total), terms)(total), 60) if case.data == "ordinary"]
    assert 10 < len(cases) < 40 and not all(case.data_seed for case in cases)
    for case in cases:
        numbers = case.input_elements(0).view("f4")
        assert np.cumsum(numbers[::-1], dtype="f4")[-1] == numbers.sum(dtype="f8")
        assert case.data_seed or numbers.min() < 0


def test_failures_left_unexplained_beside_an_old_bug_are_no_pass(tmp_path):
    tally = Tally(TargetSpec("c"))
    (case,) = drawn_cases(sf.kernel(sf.Python(total), terms)(total), 1)
    file = CaseFile(format=1, target="c", bug=Recorded(Kind.MISMATCH, "wrong", "wrong result"), case=case)
    tally.groups.explain("wrong result", frozenset({"pad"}), Finding.known(tally.spec, OpenEntry("old.json", file)))
    group, features = tally.groups["wrong result"], frozenset({"slice"})
    group.repeated, group.counts = 1, Counter({features: 2, frozenset({"pad", "slice"}): 5})
    verdict = Verdict((Bug("wrong result", (Symptom(Kind.MISMATCH, "wrong"),)),))
    tally.groups.offer(Failure(0, Drawn(case, [], features), verdict, features))
    Triage(tally, tmp_path, 0, Schedule(tally, monotonic(), 1), print).close()
    (error,) = tally.all_errors
    assert (error.exit_status, str(error).startswith("2 failures may be new")) == (3, True)


RIGHT = """
import stridefuzz as sf
from helper import kernel

@sf.kernel(sf.Python(kernel), lambda draw: draw.output("u8", draw.size(1, 9)))
def k(dst):
    dst[:] = 1
"""


@pytest.fixture
def right(tmp_path, quick):
    (tmp_path / "t.py").write_text(RIGHT)
    (tmp_path / "helper.py").write_text("def kernel(dst): dst[:] = 1")

    def run(*options):
        done = quick("run", "t.py", "-j", 1, "--json", *options)
        return done.exit_code, json.loads(done.stdout)["cases"], done.stderr

    return run


def test_resume_vouches_neither_for_an_ended_run_nor_for_changed_sources(right, tmp_path):
    assert right("--cases", 20, "--resume")[:2] == (0, 20)
    status, cases, log = right("--cases", 20, "--resume")
    assert (status, cases, "it has ended" in log) == (0, 20, True)
    status, cases, log = right("--cases", 30, "--resume")
    assert (status, cases, "resuming" in log) == (0, 30, True)
    (tmp_path / "helper.py").write_text("def kernel(dst): dst[:] = 1  # changed")
    status, cases, log = right("--cases", 40, "--resume")
    assert (status, cases, "helper.py has changed" in log) == (0, 40, True)
    assert len(list(tmp_path.glob("stridefuzz-out/runs/*"))) == 3


def test_resume_does_not_count_failures_as_known_once_their_entry_is_fixed(tmp_path):
    (case,) = drawn_cases(sf.kernel(sf.Python(total), terms)(total), 1)
    file = CaseFile(format=1, target="c", status="open", bug=Recorded(Kind.MISMATCH, "wrong", "key"), case=case)
    tally, path, settings = Tally(TargetSpec("c")), tmp_path / "old.json", Settings(seed=0, corpus=str(tmp_path))
    tally.groups.explain("key", frozenset(), Finding.known(tally.spec, OpenEntry(str(path), file)))
    tally.groups.count("key", frozenset(), 1)
    run = Run(tmp_path, Record(format=2, id="", release="", started="", settings=settings, targets=[tally.record()]))
    write_entry(path, file)
    assert why_not_resumable(run, settings) == ""
    write_entry(path, replace(file, status="fixed"))
    assert "no longer an open entry" in why_not_resumable(run, settings)


def test_a_project_under_the_interpreters_prefix_is_among_the_sources(monkeypatch):
    """As one in /usr/src is, with the system's Python."""
    file = f"{sys.base_prefix}/src/app/kernels.py"
    monkeypatch.setitem(sys.modules, "kernels_of_the_app", SimpleNamespace(__file__=file))
    read = ReadFiles().new(set())
    assert (relpath(file) in read, relpath(np.__file__) in read, relpath(json.__file__) in read) == (True, False, False)


def test_shards_make_a_whole_only_with_those_of_their_own_campaign(right, quick):
    statuses = [right("--cases", 1, "--seed", 1, "--shard", f"{part}/2", "--out", part)[0] for part in (1, 2)]
    assert statuses == [3, 0]
    right("--cases", 1, "--seed", 2, "--shard", "2/2", "--out", "other")
    assert quick("merge", 1, 2, "--out", "whole").exit_code == 0
    done = quick("merge", 1, "other", "--out", "mixed")
    assert (done.exit_code, done.stderr.count("shards are missing")) == (3, 2)


def test_each_kernel_of_a_large_file_is_tested_in_a_short_run(quick, tmp_path):
    (tmp_path / "helper.py").write_text("def kernel(dst): dst[:] = 1")
    copies = 'globals().update({f"k{n}": sf.kernel(k.runner, lambda draw: draw.output("u8", 3))(k) for n in range(40)})'
    (tmp_path / "t.py").write_text(f"{RIGHT}\n{copies}\nimport os; open(f'worker-{{os.getpid()}}', 'w')\n")
    done = quick("run", "t.py", "--time", "8s", "--cases", 5, "--json")
    assert done.exit_code == 0
    assert 41 <= json.loads(done.stdout)["cases"] <= 41 * 5
    assert len(list(tmp_path.glob("worker-*"))) < 30
