"""release_0_2/ holds what stridefuzz 0.2.0 wrote on project/ and on `c`, with the project's folder renamed."""

import json
import re
import shutil
from pathlib import Path

import pytest
from nights import TARGET

from stridefuzz.store.finding import Finding

FINDINGS = ["out/c-mismatch-1", "out/two_bugs-mismatch-1"]


@pytest.fixture
def stored(project):
    return shutil.copytree(Path(__file__).with_name("release_0_2"), project, dirs_exist_ok=True)


def test_its_runs_report_and_merge_whole(stored, quick):
    assert quick("report", "out").exit_code == 0
    assert "dst[5] holds src element 7" in (stored / "out/report.html").read_text()
    done = quick("merge", "out", "--out", "merged", "--json")
    results = json.loads(done.stdout)
    assert (done.exit_code, results["cases"], results["errors"]) == (1, 5300, [])
    assert [[bug["kind"] for bug in results[part]] for part in ("findings", "known")] == [["mismatch"] * 2, ["overrun"]]
    assert [bug["count"] for bug in results["findings"] + results["known"]] == [154, 16, 1146]
    for folder in stored.glob("out/*-1"):
        was, now = Finding.load(folder), Finding.load(stored / "merged" / folder.name)
        parts = ("original", "drawn", "verdict", "diff", "documents", "memory", "runs", "recurrences", "unshrunk")
        assert [getattr(now, part) for part in parts] == [getattr(was, part) for part in parts]


@pytest.mark.parametrize("folder", FINDINGS)
def test_its_findings_and_seeds_still_fail_and_shrink(stored, quick, folder):
    before = Finding.load(stored / folder)
    command = re.search(r"stridefuzz (repro .*)", quick("show", folder).stdout)[1].split()
    for arguments in (command, ["replay", folder]):
        done = quick(*arguments, "--json")
        assert (done.exit_code, json.loads(done.stdout)["findings"][0]["summary"]) == (1, before.summary)
    assert quick("shrink", folder, "--time", "1ms").exit_code == 1
    after = Finding.load(stored / folder)
    assert (after.drawn.case, after.original.case, after.unshrunk) == (before.drawn.case, before.original.case, "")


def test_a_shrunk_finding_stays_so_where_the_generator_has_changed(stored, quick):
    folder = stored / "out/c-mismatch-1"
    before, choices = Finding.load(folder).drawn.case.nbytes, json.loads((folder / "choices.json").read_text())
    (folder / "choices.json").write_text(json.dumps({name: [3, *each] for name, each in choices.items()}))
    done = quick("shrink", folder)
    assert (done.exit_code, Finding.load(folder).unshrunk) == (1, "")
    assert Finding.load(folder).drawn.case.nbytes <= before


def test_its_entries_and_findings_make_a_corpus(stored, quick):
    assert quick("corpus", "add", "out").exit_code == 0
    assert [result["state"] for result in json.loads(quick("replay", "--json").stdout)["results"]] == ["still_open"] * 3


def test_its_run_resumes_with_its_counts_and_bugs(stored, quick):
    done = quick("run", TARGET, "--resume", "--out", "out", "--cases", 5200, "-j", 1, "--json")
    results = json.loads(done.stdout)
    assert (done.exit_code, results["cases"], results["errors"]) == (1, 5200, [])
    assert [bug["path"] for bug in results["findings"]] == ["out/two_bugs-mismatch-1"]
    assert results["known"][0]["count"] > 1146


def test_its_runs_merge_with_those_of_this_release(stored, first_night, quick):
    results = json.loads(quick("merge", "out", first_night.folder / "out", "--out", "merged", "--json").stdout)
    assert (results["cases"], results["errors"]) == (5300 + first_night.json["cases"], [])
    assert sorted(bug["kind"] for bug in results["findings"]) == ["mismatch", "mismatch", "overrun"]


@pytest.mark.parametrize(
    ("also", "kinds"),
    [
        ("", []),
        ("if (n == 64) dst[n] = src[0];", ["overrun"]),
        ("if (n % 4 == 3) dst[0] ^= 1;", ["mismatch"]),
    ],
)
def test_its_open_entry_covers_its_own_bug_and_no_other(stored, quick, also, kinds):
    source = (stored / "buggy.c").read_text()
    (stored / "buggy.c").write_text(source.replace("if (n % 16 == 10 && n > 32) dst[5] = src[7];", also))
    done = quick("run", TARGET, "--corpus", "corpus", "--seed", 1, "--cases", 2000, "-j", 1, "--out", "new", "--json")
    results = json.loads(done.stdout)
    assert ([bug["kind"] for bug in results["findings"]], len(results["known"]), results["errors"]) == (kinds, 1, [])
