"""The planted bugs of tests/broken_cuda, and their correct twins: `python benchmarks/cuda_bugs.py [NAME...]`.

Each broken kernel starts with an empty cache, so its time includes nvcc and the build of the engine.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import monotonic

from baseline import STRIDEFUZZ, cpu_seconds, timed

from stridefuzz.targets import registry

SUITE = Path(__file__).resolve().parents[1] / "tests" / "broken_cuda"
TWIN_CASES = 100_000
#: Seconds within which a bug is meant to be found, and after which it counts as missed.
GOAL, LIMIT = 5, 120


def campaign(target: str, out: str, *bounds: object) -> list[str]:
    arguments = ("run", SUITE / target, *bounds, "--seed", 0, "-j", 1, "--json", "--out", out)
    return [*STRIDEFUZZ, *map(str, arguments)]


def first_finding(name: str) -> tuple[list[str], float]:
    """The kinds that were found, and the seconds from the start of the command to its first `found` line."""
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryDirectory() as cache:
        command = campaign(f"broken.py::{name}", out, "--time", f"{LIMIT}s")
        environment = os.environ | {"STRIDEFUZZ_CACHE": cache}
        started = monotonic()
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as run:
            any(line.startswith("found ") for line in run.stderr)
            seconds = monotonic() - started
            run.send_signal(signal.SIGINT)
            printed, log = run.communicate()
    if not printed:
        sys.exit(f"{command} ended with {run.returncode}:\n{log}")
    return sorted({finding["kind"] for finding in json.loads(printed)["findings"]}), seconds


def twin_campaign(name: str) -> tuple[int, float]:
    """The cases that passed, and the CPU seconds. A finding ends the benchmark."""
    with tempfile.TemporaryDirectory() as out:
        seconds, printed = timed(*campaign(f"correct.py::{name}", out, "--cases", TWIN_CASES))
    return json.loads(printed)["cases"], seconds


def main(wanted: list[str]) -> None:
    # Loading a target file lets its neighbours be imported.
    names = registry.load_file(SUITE / "broken.py")
    from cuda_table import PAIRS

    if unknown := set(wanted) - set(names):
        sys.exit(f"there is no such kernel: {', '.join(sorted(unknown))}")
    print(f"{'kernel':20}{'planted':15}{'found':15}{'seconds':>8}{'of CPU':>8}{'twin: cases':>14}{'a CPU-second':>14}")
    times, wrong = [], []
    for pair in PAIRS:
        if wanted and pair.name not in wanted:
            continue
        started = cpu_seconds()
        kinds, seconds = first_finding(pair.name)
        busy = cpu_seconds() - started
        cases, twin_seconds = twin_campaign(pair.name)
        found = ", ".join(kinds) or "nothing"
        twin = f"{cases:14,}{cases / twin_seconds:14,.0f}"
        print(f"{pair.name:20}{pair.kind:15}{found:15}{seconds:8.1f}{busy:8.1f}{twin}", flush=True)
        if kinds == [pair.kind]:
            times.append(seconds)
        else:
            wrong.append(pair.name)
    if times:
        print(
            f"{len(times)} found as the right kind, {sum(seconds <= GOAL for seconds in times)} within {GOAL} s;"
            f" the median took {median(times):.1f} s, and the slowest {max(times):.1f} s"
        )
    if wrong:
        sys.exit(f"missed, or found as another kind: {', '.join(wrong)}")


if __name__ == "__main__":
    main(sys.argv[1:])
