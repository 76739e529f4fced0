import json
import random
import resource
import signal
import time
from xml.etree import ElementTree

import pytest
from nights import KINDS, SEEDED, TARGET, contents, outcome, recorded_cases, start, wait_until, workers_in

from stridefuzz.backends.toolchain.scratch import scratch_folder
from stridefuzz.store.finding import Finding

pytestmark = pytest.mark.slow
ENDLESS = ("--seed", 1, "--cases", 10**12, "-j", 1)


def test_kills_lose_nothing_and_leave_no_worker(project, first_night, quick):
    dice, seen, out = random.Random(0), set(), project / "out"
    for _ in range(3):
        run = start(project, "run", TARGET, *SEEDED, "-j", 2, "--out", "out", "--resume")
        wait_until(lambda run=run: workers_in(project) or run.poll() is not None)
        time.sleep(dice.random() * 1.5)
        run.kill()
        run.communicate()
        wait_until(lambda: not workers_in(project), 20)
        now = {Finding.load(case.parent).path.name for case in out.glob("[!.]*/case.json")}
        assert seen <= now
        seen = now
    results = json.loads(quick("run", "--resume", "--out", "out", "--json").stdout)
    assert outcome(results) == outcome(first_night.json)
    assert all(finding["shrunk"] for finding in results["findings"])
    assert sorted(path.name for path in out.glob("[!.]*")) == ["runs", *(f"two_bugs-{kind}-1" for kind in KINDS)]


def test_sigterm_ends_with_reports_and_a_live_run_cannot_be_resumed(night, quick):
    quick("corpus", "add", "out")
    run = start(night, "run", TARGET, *ENDLESS, "--corpus", "corpus", "--out", "b", "--junit", "b.xml", "--json")
    wait_until(lambda: recorded_cases(night / "b") > 2000)
    refused = quick("run", "--resume", "--out", "b")
    run.terminate()
    results = json.loads(run.communicate(timeout=60)[0])
    assert refused.exit_code == 2 and "still going on" in refused.stderr
    assert (run.returncode, results["cases"]) == (0, recorded_cases(night / "b"))
    assert ElementTree.parse(night / "b.xml").find(".//skipped") is not None
    assert not workers_in(night)


def test_a_second_run_changes_no_file(night, quick):
    before = contents(night / "out")
    assert quick("run", TARGET, "--seed", 2, "--cases", 500, "-j", 1, "--out", "out").exit_code == 1
    after = contents(night / "out")
    assert before.items() < after.items()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("--seed", 5), "no run in out"), (("c",), "no run in out"), (("--fault", "width"), "had no --fault")],
)
def test_resume_refuses_another_campaign(night, quick, arguments, message):
    done = quick("run", "--resume", "--out", "out", *arguments)
    assert done.exit_code == 2 and message in done.stderr


@pytest.mark.parametrize(("change", "message"), [(('"format":2', '"format":99'), "newer"), (("}", ""), "record")])
def test_a_newer_or_damaged_record_is_named(night, quick, change, message):
    record = night / "out/runs/1/record"
    record.write_text(record.read_text().replace(*change, 1))
    for command in (("run", "--resume", "--out", "out"), ("report", "out")):
        done = quick(*command)
        assert done.exit_code == 2 and message in done.stderr


def test_a_full_disk_stops_the_run_and_spares_its_findings(project):
    run = start(project, "run", TARGET, *ENDLESS, "--out", "out")
    wait_until(lambda: recorded_cases(project / "out") > 2000)
    # From here on, no file that it writes can grow.
    resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (100, 100))
    log = run.communicate(timeout=120)[1]
    assert run.returncode == 2 and "cannot write to out" in log and "Traceback" not in log
    assert Finding.load(project / "out/two_bugs-overrun-1").verdict.kind == "overrun"
    assert recorded_cases(project / "out") > 2000 and not list(project.glob("out/**/*unfinished*"))


def test_ctrl_c_keeps_a_failure_that_is_not_confirmed_yet(project):
    run = start(project, "run", TARGET, *ENDLESS, "--out", "out", "--json")
    wait_until(lambda: any(project.glob("out/[!.]*/case.json")))
    run.send_signal(signal.SIGINT)
    (finding, *_) = json.loads(run.communicate(timeout=60)[0])["findings"]
    assert run.returncode == 1 and (project / finding["path"] / "original.json").exists()


def test_scratch_folders_of_dead_processes_are_swept_and_live_ones_are_not():
    with scratch_folder() as live:
        (orphan := live.with_name("held-orphan")).mkdir()
        with scratch_folder():
            assert live.exists() and not orphan.exists()
    assert not live.exists()


def test_a_failure_that_comes_and_goes_is_flaky_and_a_single_timeout_is_only_listed(tmp_path, quick):
    (tmp_path / "moody.py").write_text(
        "import itertools, pathlib, time, stridefuzz as sf\n"
        "calls, mark = itertools.count(), pathlib.Path(__file__).with_name('slept')\n"
        "def kernel(src, dst):\n"
        "    if len(src) <= 3 and not mark.exists():\n"
        "        mark.touch()\n"
        "        time.sleep(600)\n"
        "    dst[:] = src\n"
        "    if len(src) > 3 and next(calls) % 50 in (1, 2, 3, 4):\n"
        "        raise ValueError('not today')\n"
        "def draw(draw):\n"
        "    n = draw.size(1, 9)\n"
        "    return draw.input('i32', n), draw.output('i32', n)\n"
        "@sf.kernel(sf.Python(kernel), draw)\n"
        "def moody(src, dst):\n"
        "    dst[:] = src\n"
    )
    done = quick("run", "moody.py::moody", "--cases", 100, "--seed", 1, "--timeout", "1s", "--json")
    results = json.loads(done.stdout)
    assert (done.exit_code, results["errors"]) == (1, [])
    assert [(finding["kind"], finding["flaky"]) for finding in results["findings"]] == [("crash", True)]
    assert results["targets"][0]["did_not_recur"]
