import contextlib
import importlib.util
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from nights import SEEDED, TARGET, contents, outcome, start, wait_until, workers_in

pytestmark = pytest.mark.slow


def test_two_workers_run_the_same_cases(night, first_night, quick):
    done = quick("run", TARGET, *SEEDED, "-j", 2, "--out", "two", "--json")
    assert outcome(json.loads(done.stdout)) == outcome(first_night.json)


def test_merged_shards_are_the_whole_campaign(project, first_night, quick):
    for number in (1, 2):
        quick("run", TARGET, *SEEDED, "-j", 1, "--shard", f"{number}/2", "--out", f"shard{number}")
    before = contents(project / "shard1")
    partial = quick("merge", "shard1", "--out", "all")
    whole = quick("merge", "shard1", "shard2", "shard2", "--out", "all", "--json")
    assert "missing: 2/2" in partial.stderr and "error" not in whole.stderr
    assert (whole.exit_code, outcome(json.loads(whole.stdout))) == (1, outcome(first_night.json))
    assert len(list(project.glob("all/*/case.json"))) == 2 and contents(project / "shard1") == before


@pytest.mark.parametrize("shard", ["3/2", "1/0", "-1/2", "1", "a/b"])
def test_a_bad_shard_is_bad_usage(quick, shard):
    assert quick("run", "--shard", shard).exit_code == 2


@pytest.fixture
def dask_installed():
    if not importlib.util.find_spec("distributed"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Dask is not installed")


@pytest.fixture
def cluster(dask_installed, project):
    """A scheduler in this process, and a way to start workers that can be killed."""
    from distributed import LocalCluster

    workers = []

    def start_worker(*arguments):
        options = ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1", *arguments]
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address, *options]
        workers.append(subprocess.Popen(command, cwd=project, stderr=subprocess.DEVNULL))
        scheduler.wait_for_workers(len(workers), timeout=300)
        return workers[-1]

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=0, **loopback) as scheduler:
        yield scheduler.scheduler_address, start_worker
        for worker in workers:
            worker.kill()
            worker.wait()


def parent_of(pid):
    with contextlib.suppress(OSError):
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def test_a_cluster_that_loses_a_worker_runs_the_same_cases(project, first_night, cluster):
    address, start_worker = cluster
    workers = {worker.pid: worker for worker in (start_worker(), start_worker("--resources", "board=1"))}
    run = start(project, "run", TARGET, *SEEDED, "--cluster", address, "--out", "out", "--json")

    def examining():
        """A Dask worker with two children is confirming or shrinking a failure."""
        parents = [parent_of(pid) for pid in workers_in(project)] if any(project.glob("out/*/case.json")) else []
        return next((worker for pid, worker in workers.items() if parents.count(pid) == 2), None)

    wait_until(examining).kill()
    output, log = run.communicate(timeout=600)
    results = json.loads(output)
    assert outcome(results) == outcome(first_night.json), log
    assert all(finding["shrunk"] for finding in results["findings"])
    wait_until(lambda: not workers_in(project), 20)


def test_an_exclusive_target_runs_only_where_there_is_a_board(project, cluster):
    address, start_worker = cluster
    (project / "board.py").write_text(
        "import dataclasses, os, stridefuzz as sf\n"
        "def copy(src, dst):\n"
        "    open(f'{os.path.dirname(__file__)}/ran-under-{os.getppid()}', 'w').close()\n"
        "    dst[:] = src\n"
        "def draw(draw):\n"
        "    return draw.input('i32', 4), draw.output('i32', 4)\n"
        "def reference(src, dst):\n"
        "    dst[:] = src\n"
        "board = dataclasses.replace(sf.kernel(sf.Python(copy), draw)(reference), exclusive=True)\n"
    )
    start_worker()
    with_board = start_worker("--resources", "board=1")
    run = start(project, "run", "board.py::board", "--cases", 3000, "--cluster", address)
    log = run.communicate(timeout=600)[1]
    assert run.returncode == 0, log
    assert [path.name for path in project.glob("ran-under-*")] == [f"ran-under-{with_board.pid}"]


def test_an_unreachable_cluster_is_untested(dask_installed, quick, monkeypatch):
    monkeypatch.setattr("stridefuzz.campaign.cluster.near._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = quick("run", "c", "--cluster", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert done.exit_code == 3 and "cannot reach the Dask cluster" in done.stderr
