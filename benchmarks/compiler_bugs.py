"""How many of the wrong-data and memory causes in docs/bugs.md a campaign finds with no corpus.

Each finding is run again here, so another release can be measured too, with --stridefuzz. Each bug that it shows is
put down to one cause: that of the most specific entry, of the whole table, that a campaign with the corpus would take
it for. Refusals and hangs never count.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from baseline import STRIDEFUZZ, timed

from stridefuzz.oracles.case import file as case_file
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.targets.names import TargetSpec
from stridefuzz.worker.client import Launch, Worker
from stridefuzz.worker.messages import Admit, Check

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests" / "support"))
from bug_table import HARMS, rows  # noqa: E402

UNCOUNTED = (Kind.REFUSED, Kind.HANG)


def campaign(target, seed, options):
    """The folder of a run. One that has ended earlier is used again."""
    folder = options.out / f"{target}-{seed}-{options.time}-j{options.jobs}"
    results = folder.with_name(f"{folder.name}.json")
    if not results.exists():
        if folder.exists():
            raise SystemExit(f"{folder} holds a run that did not end well; delete it")
        bounds = ["--time", options.time, "--seed", seed, "-j", options.jobs, "--out", folder, "--json"]
        printed = timed(*options.stridefuzz, "run", target, *bounds, statuses=(0, 1))[1]
        if errors := json.loads(printed)["errors"]:
            print(f"{folder} had errors: {errors}", file=sys.stderr)
        if not json.loads(printed)["cases"]:
            raise SystemExit(f"{folder} ran no case")
        results.write_text(printed)
    return folder


def bugs_of(worker, path):
    """The key of each, with what the case is made of where that tells bugs apart. The recorded one comes first."""
    file = case_file.read(path)
    if file.bug and file.bug.kind in UNCOUNTED:
        return []
    drawn = worker.ask(Admit(file.case))
    verdict = worker.check(Check(drawn.case, wants_diff=False)).verdict
    bugs = [bug for bug in verdict.bugs if bug.kind not in UNCOUNTED] if verdict else []
    bugs.sort(key=lambda bug: bool(file.bug) and bug.key != file.bug.key)
    return [(bug.key, frozenset() if bug.is_precise else drawn.signature) for bug in bugs]


def causes_found(worker, known, folder):
    """The names of the findings, by their cause. Those that fit no entry are under None."""
    found = {}
    for path in sorted(folder.glob("*/case.json")):
        for key, signature in bugs_of(worker, path):
            fitting = [(needed, cause) for (own, needed), cause in known if own == key and needed <= signature]
            cause = max(fitting, key=lambda pair: len(pair[0]), default=(None, None))[1]
            found.setdefault(cause, []).append(f"{folder.name}/{path.parent.name}")
    return found


def count(target, folders):
    table = [row for row in rows() if row.backend == target and not row.limits.startswith("Fixed")]
    with Worker(Launch(TargetSpec(target))) as worker:
        known = [
            (bug, row.cause) for row in table for entry in row.entries for bug in bugs_of(worker, ROOT / entry)[:1]
        ]
        found = [causes_found(worker, known, folder) for folder in folders]
    wanted = [row.cause for row in table if row.harm in HARMS[:2]]
    if missing := set(wanted) - {cause for _, cause in known}:
        raise SystemExit(f"no entry of these causes fails here, so they cannot be counted: {missing}")
    counts = [len(each.keys() & wanted) for each in found]
    print(f"{target}: {median(counts):g} of {len(wanted)} causes; by seed {counts}")
    for cause in (*wanted, None):
        names = [name for each in found for name in each.get(cause, [])[: 1 if cause else None]]
        print(f"  {sum(cause in each for each in found)}/{len(found)}  {(cause or 'Not in the table')[:110]}")
        print(*(f"         {name}\n" for name in names), sep="", end="")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=["iree", "tvm", "flydsl"])
    parser.add_argument("--time", default="5m")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("-j", "--jobs", default="1")
    parser.add_argument("--stridefuzz", nargs=1, default=STRIDEFUZZ, help="the command of another release")
    parser.add_argument("--out", type=Path, help="keeps the runs of one release, so that they can be counted again")
    parser.add_argument("--no-count", action="store_true", help="only runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        arguments.out = arguments.out or Path(scratch)
        for name in arguments.targets:
            runs = [campaign(name, seed, arguments) for seed in arguments.seeds]
            if not arguments.no_count:
                count(name, runs)
