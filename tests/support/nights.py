"""Drives campaigns on the kernels in project/, from outside."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

TARGET = "kernels.py::two_bugs"
SEEDED = ("--seed", "1", "--cases", "5000")
KINDS = ["mismatch", "overrun"]


def copy_project(folder):
    shutil.copytree(Path(__file__).with_name("project"), folder, dirs_exist_ok=True)
    (folder / "pyproject.toml").touch()
    return folder


def start(folder, *arguments, **options):
    command = [sys.executable, "-m", "stridefuzz", *map(str, arguments)]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def workers_in(folder):
    """The processes that work in `folder`, and so belong to the test that owns it."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").resolve() == folder and b"stridefuzz.worker" in (process / "cmdline").read_bytes():
                found.append(int(process.name))
        except OSError:
            continue
    return found


def recorded_cases(out):
    record = out / "runs/1/record"
    targets = json.loads(record.read_text())["targets"] if record.exists() else []
    return sum(cases for target in targets for _, cases in target["cells"])


def outcome(results):
    """All that must be the same however the work was spread."""
    (target,) = results["targets"]
    bugs = sorted((finding["key"], finding["count"]) for finding in results["findings"])
    return results["cases"], target["failures"], target["coverage"], bugs


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
