import json
import shutil
import subprocess
import sys

import pytest
from nights import SEEDED, TARGET, contents

from stridefuzz.store.corpus import is_for, open_entries
from stridefuzz.targets.names import TargetSpec

OVERRUN, MISMATCH = "out/two_bugs-overrun-1", "out/two_bugs-mismatch-1"


def entry(folder, kind):
    (path,) = folder.glob(f"corpus/two_bugs/{kind}-*.json")
    return path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def fix_overrun(folder):
    edit(folder / "buggy.c", "dst[n] = src[0];", ";")


def test_add_writes_one_file_for_each_case_and_keeps_what_was_said_of_it(night, quick):
    quick("corpus", "add", OVERRUN, "--note", "the tail", "--link", "https://example.org/7")
    assert quick("corpus", "add", "out").exit_code == 0
    stored = json.loads(entry(night, "overrun").read_text())
    assert (stored["status"], stored["note"], stored["link"]) == ("open", "the tail", "https://example.org/7")
    assert stored["target"] == TARGET
    assert len(contents(night / "corpus")) == 2


def test_add_writes_nothing_if_one_path_is_bad(night, quick):
    done = quick("corpus", "add", OVERRUN, "absent.json")
    assert done.exit_code == 2 and "absent.json" in done.stderr
    assert not (night / "corpus").exists()


def test_add_runs_a_bare_case_to_learn_how_it_fails(night, quick):
    quick("corpus", "add", f"{MISMATCH}/original.json")
    assert json.loads(entry(night, "mismatch").read_text())["bug"]["kind"] == "mismatch"


def test_an_open_entry_says_when_it_passes_and_once_fixed_must_stay_so(night, quick):
    quick("corpus", "add", OVERRUN)
    source = (night / "buggy.c").read_text()
    assert quick("replay").exit_code == 0
    fix_overrun(night)
    passing = quick("replay")
    assert passing.exit_code == 0 and "now passes" in passing.stdout and "corpus mark" in passing.stdout
    quick("corpus", "mark", entry(night, "overrun"), "--fixed")
    (night / "buggy.c").write_text(source)
    assert quick("replay").exit_code == 1


def test_a_finding_that_is_added_after_its_fix_is_a_regression_test(night, quick):
    fix_overrun(night)
    assert "added as fixed" in quick("corpus", "add", OVERRUN).stdout
    assert json.loads(entry(night, "overrun").read_text())["status"] == "fixed"


def test_a_finding_is_shrunk_under_todays_names(night, quick):
    edit(night / "kernels.py", "dst", "result")
    done = quick("shrink", OVERRUN, "--time", "1ms")
    assert (done.exit_code, "past the end of result" in done.stdout) == (1, True)


def test_an_open_entry_that_fails_differently_fails(night, quick):
    quick("corpus", "add", MISMATCH)
    edit(night / "buggy.c", "dst[5] = src[7];", "dst[-1] = 0;")
    done = quick("replay")
    assert done.exit_code == 1 and "fails differently" in done.stdout


def test_a_damaged_entry_fails_by_itself_and_resaved_ones_load(night, quick):
    quick("corpus", "add", "out")
    resaved = json.dumps(json.loads(entry(night, "overrun").read_text()), indent="\t", sort_keys=True)
    entry(night, "overrun").write_text(resaved, "utf-8-sig", newline="\r\n")
    (night / "corpus/cut.json").write_text(resaved[:200])
    done = quick("replay", "--json")
    assert done.exit_code == 2 and "corpus/cut.json" in done.stderr
    assert [result["state"] for result in json.loads(done.stdout)["results"]] == ["still_open"] * 2


def test_a_whole_campaign_folder_replays(night, quick):
    done = quick("replay", "out", "--json")
    assert (done.exit_code, json.loads(done.stdout)["cases"], done.stderr.count("error")) == (1, 2, 0)


def test_a_finding_of_another_project_runs_only_on_a_target_that_is_named(first_night, tmp_path, quick):
    shutil.copytree(first_night.folder / OVERRUN, tmp_path / "finding")
    assert quick("replay", "finding").exit_code == 2
    assert quick("replay", "finding", "--target", first_night.folder / "kernels.py").exit_code == 1
    assert str(first_night.folder) not in (tmp_path / "finding/case.json").read_text()


def test_git_bisect_hears_bad_good_and_cannot_tell(night, quick):
    quick("corpus", "add", OVERRUN)
    statuses = [quick("replay", "--git-bisect").exit_code]
    fix_overrun(night)
    statuses.append(quick("replay", "--git-bisect").exit_code)
    edit(night / "buggy.c", "int n) {", "int n) {{")
    assert [*statuses, quick("replay", "--git-bisect").exit_code] == [1, 0, 125]


def test_known_bugs_are_counted_and_do_not_fail(night, first_night, quick):
    quick("corpus", "add", "out")
    done = quick("run", TARGET, *SEEDED, "-j", 1, "--corpus", "corpus", "--out", "second", "--json")
    results = json.loads(done.stdout)
    assert (done.exit_code, results["findings"]) == (0, [])
    counts = [{bug["key"]: bug["count"] for bug in bugs} for bugs in (results["known"], first_night.json["findings"])]
    assert counts[0] == counts[1]
    assert [path.name for path in (night / "second").iterdir()] == ["runs"]


@pytest.mark.parametrize("change", [('"status": "open"', '"status": "fixed"'), ('"status"', '"fault": "x", "status"')])
def test_only_an_open_entry_with_the_same_fault_hides_a_bug(night, quick, change):
    quick("corpus", "add", "out")
    edit(entry(night, "mismatch"), *change)
    entries = [each for each in open_entries(night / "corpus", []) if is_for(each, TargetSpec.parse(TARGET))]
    assert [each.file.bug.kind for each in entries] == ["overrun"]


@pytest.mark.slow
def test_a_rare_bug_is_new_beside_a_common_known_one(night, quick):
    quick("corpus", "add", OVERRUN)
    done = quick("run", TARGET, *SEEDED, "-j", 1, "--corpus", "corpus", "--out", "second", "--json")
    results = json.loads(done.stdout)
    kinds = [[bug["kind"] for bug in results[standing]] for standing in ("findings", "known")]
    assert (done.exit_code, kinds) == (1, [["mismatch"], ["overrun"]])


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-rs", "-p", "no:hypothesispytest", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)


def test_pytest_makes_each_entry_a_test(night, quick):
    quick("corpus", "add", OVERRUN, "--fixed")
    quick("corpus", "add", MISMATCH)
    fix_overrun(night)
    (night / "corpus/two_bugs/emptied.json").touch()
    done = run_pytest(night, "corpus/", "-n", "1")
    assert "1 failed, 1 passed, 1 xfailed" in done.stdout and "emptied.json: not a valid case" in done.stdout


def test_pytest_skips_an_absent_backend_unless_strict(night, quick):
    quick("corpus", "add", OVERRUN)
    with (night / "kernels.py").open("a") as kernels:
        kernels.write("import dataclasses\ntwo_bugs = dataclasses.replace(two_bugs, extra='x', modules=('absent',))\n")
    skipped, strict = run_pytest(night, "corpus"), run_pytest(night, "corpus", "--stridefuzz-strict")
    assert (skipped.returncode, strict.returncode) == (0, 1)
    assert "1 skipped" in skipped.stdout and "is not installed" in skipped.stdout


def test_pytest_leaves_other_suites_alone(night):
    (night / "data/corpus").mkdir(parents=True)
    for name, text in (("broken.json", "{"), ("like.json", '{"format": 1, "target": "es5", "case": 2}')):
        (night / "data/corpus" / name).write_text(text)
    test = "import sys\ndef test_it():\n    assert not {'numpy', 'msgspec', 'click'} & set(sys.modules)\n"
    (night / "test_theirs.py").write_text(test)
    assert run_pytest(night).stdout.splitlines()[-1].startswith("1 passed in")


def test_an_entry_called_case_json_does_not_hide_its_neighbours(night, quick):
    quick("corpus", "add", MISMATCH, "--fixed")
    quick("corpus", "add", OVERRUN)
    entry(night, "overrun").rename(night / "corpus/two_bugs/case.json")
    done = quick("replay", "--json")
    assert (done.exit_code, json.loads(done.stdout)["cases"]) == (1, 2)


def test_replay_ends_with_what_it_did_not_test_and_how_to_leave_that_out(night, quick):
    quick("corpus", "add", "out")
    with (night / "kernels.py").open("a") as kernels:
        kernels.write("import dataclasses\nabsent = dataclasses.replace(two_bugs, extra='x', modules=('absent',))\n")
    (night / "corpus/absent").mkdir()
    (night / "corpus/absent/one.json").write_text(entry(night, "overrun").read_text().replace("::two_bugs", "::absent"))
    done = quick("replay")
    assert done.exit_code == 3
    assert done.stdout.splitlines()[-2:] == [
        "2 still open, 1 not tested (1 of absent)",
        "to leave those out, give replay the others: corpus/two_bugs",
    ]
    assert quick("replay", "corpus/two_bugs").exit_code == 0
