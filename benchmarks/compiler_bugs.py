"""How many of the wrong-data and memory causes in docs/bugs.md a campaign finds with no corpus.

A finding counts for at most one cause: that of the most specific entry which it shares its key and its signature with,
when both are run again here. So another release can be measured too, with --stridefuzz.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from baseline import STRIDEFUZZ

from stridefuzz.oracles.case import file as case_file
from stridefuzz.targets.names import TargetSpec
from stridefuzz.worker.client import Launch, Worker
from stridefuzz.worker.messages import Admit, Check

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests" / "support"))
from bug_table import HARMS, rows  # noqa: E402


def bugs_of(worker, path):
    """The key of each, with what a case must be made of to show it."""
    drawn = worker.ask(Admit(case_file.read(path).case))
    verdict = worker.check(Check(drawn.case, wants_diff=False)).verdict
    bugs = verdict.bugs if verdict else ()
    return [(bug.key, frozenset() if bug.is_precise else drawn.signature) for bug in bugs]


def causes_found(worker, known, folder):
    found = set()
    for path in folder.glob("*/case.json"):
        if case_file.read(path).bug.kind not in ("refused", "hang"):
            shown = bugs_of(worker, path)[:1]
            fitting = [
                (len(needed), cause)
                for (key, needed), cause in known
                if any(key == own and needed <= signature for own, signature in shown)
            ]
            found.update(cause for _, cause in sorted(fitting)[-1:])
    return found


def measure(target, options):
    wanted = [row for row in rows() if row.backend == target and row.harm in HARMS[:2] and "Fixed" not in row.limits]
    with Worker(Launch(TargetSpec(target))) as worker:
        known = [
            (bug, row.cause) for row in wanted for entry in row.entries for bug in bugs_of(worker, ROOT / entry)[:1]
        ]
        found = []
        for seed in options.seeds:
            with tempfile.TemporaryDirectory() as folder:
                bounds = ["--time", options.time, "--seed", str(seed), "-j", options.jobs, "--out", folder]
                subprocess.run([*options.stridefuzz, "run", target, *bounds], capture_output=True)
                found.append(causes_found(worker, known, Path(folder)))
    print(f"{target}: {median(map(len, found)):g} of {len(wanted)} causes; by seed {[len(each) for each in found]}")
    for row in wanted:
        print(f"  {sum(row.cause in each for each in found)}/{len(found)}  {row.cause[:110]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=["iree", "tvm", "flydsl"])
    parser.add_argument("--time", default="5m")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("-j", "--jobs", default="2")
    parser.add_argument("--stridefuzz", nargs=1, default=STRIDEFUZZ, help="the command of another release")
    arguments = parser.parse_args()
    for name in arguments.targets:
        measure(name, arguments)
