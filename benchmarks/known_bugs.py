"""Whether an open entry covers its own bug and no other: on pairs of planted bugs, and on the suite of broken kernels.

Give words to run only the pairs that have one in their name.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from baseline import STRIDEFUZZ
from bugs import SUITE, TESTS

sys.path += [str(TESTS / "support"), str(SUITE.parent)]

import bug_pairs

CASES, SEEDS = 20_000, (2, 3)


def stridefuzz(folder, *arguments):
    return subprocess.run([*STRIDEFUZZ, *map(str, arguments)], cwd=folder, capture_output=True, text=True)


def campaign(folder, target, seed, *options):
    """The summaries of its new findings, and its errors."""
    done = stridefuzz(folder, "run", target, "-j", 1, "--cases", CASES, "--seed", seed, "--json", *options)
    results = json.loads(done.stdout)
    return [finding["summary"] for finding in results["findings"]] + results["errors"]


def first_alone(folder, target):
    """How many findings the bug makes, and what campaigns report once those are open entries."""
    findings = campaign(folder, target, 1, "--out", "first")
    stridefuzz(folder, "corpus", "add", "first")
    return len(findings), [each for seed in SEEDS for each in campaign(folder, target, seed, "--corpus", "corpus")]


def pair(folder, kernel, first, second):
    bug_pairs.write_project(folder, kernel, first)
    findings, alarms = first_alone(folder, "t.py")
    bug_pairs.write_project(folder, kernel, first, second)
    return findings, alarms, bool(campaign(folder, "t.py", 4, "--corpus", "corpus"))


def is_wanted(name):
    return not sys.argv[1:] or any(word in name for word in sys.argv[1:])


if __name__ == "__main__":
    from suite_table import PAIRS

    print(f"{'':36}{'findings':>9}{'second is new':>15}  false alarms of the first alone")
    for name in filter(is_wanted, bug_pairs.PAIRS):
        with tempfile.TemporaryDirectory() as folder:
            findings, alarms, is_new = pair(Path(folder), *bug_pairs.PAIRS[name])
        print(f"{name:36}{findings:9}{'yes' if is_new else 'NO':>15}  {'; '.join(alarms) or 'none'}", flush=True)
    for name in filter(is_wanted, (f"suite: {each.name}" for each in PAIRS)):
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(SUITE.parent, folder, dirs_exist_ok=True)
            findings, alarms = first_alone(folder, f"{SUITE.name}::{name.split()[1]}")
        print(f"{name:36}{findings:9}{'':15}  {'; '.join(alarms) or 'none'}", flush=True)
