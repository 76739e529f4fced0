"""Times what a night relies on. The names of some parts, as arguments, run only those.

`workers` needs two idle cores.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from baseline import STRIDEFUZZ, hypothesis_copy_rate, timed

from stridefuzz.draw.sequence import Sequence
from stridefuzz.oracles.case.file import FORMAT, CaseFile, encode
from stridefuzz.targets.builtin.c import TARGET

COPY = f"{Path(__file__).with_name('copy_1d.py')}::copy_1d"


def stridefuzz(*arguments: object) -> tuple[dict, float, float]:
    """The JSON that it prints, and its CPU and wall-clock seconds."""
    started = time.monotonic()
    cpu, printed = timed(*STRIDEFUZZ, *arguments, "--json", statuses=(0, 1))
    return json.loads(printed), cpu, time.monotonic() - started


def workers(folder: Path) -> None:
    rates = []
    for jobs in (1, 2):
        results, _, wall = stridefuzz("run", "c", "--time", "15s", "--seed", 0, "-j", jobs, "--out", folder)
        rates.append(results["cases"] / wall)
    print(f"c: {rates[0]:,.0f} cases/s on one worker and {rates[1]:,.0f} on two: {rates[1] / rates[0]:.2f} times")


def replay(folder: Path) -> None:
    """Compiling decides the time. Shrunk findings share few kernels; at worst, each entry has its own."""
    sequence, seconds = Sequence(TARGET.generator, 0), {}
    for entries, per_kernel in ((100, 10), (1000, 10), (1000, 1)):
        (corpus := folder / f"corpus-{entries}-{per_kernel}").mkdir()
        for number in range(entries):
            index = number * sequence.per_kernel // per_kernel
            (shape,) = sequence.shapes(index, index + 1)
            file = CaseFile(format=FORMAT, target="c", status="fixed", case=shape.cases[0])
            (corpus / f"{number}.json").write_bytes(encode(file))
        results, *seconds[entries, per_kernel] = stridefuzz("replay", corpus)
        assert results["cases"] == entries
    by_hand = 10_000 / hypothesis_copy_rate()
    print(f"10,000 cases of the Hypothesis test: {by_hand:.1f} s of CPU")
    for (entries, per_kernel), (cpu, wall) in seconds.items():
        print(
            f"replay of {entries:,} entries of {entries // per_kernel:,} kernels: {cpu:.1f} s of CPU "
            f"({wall:.1f} s on the clock), "
            f"{cpu / by_hand:.2f} times the Hypothesis test"
        )
    print(f"ten times the entries and kernels: {seconds[1000, 10][0] / seconds[100, 10][0]:.1f} times the CPU time")


def known(folder: Path) -> None:
    run = ("run", "c", "--cases", 15_000, "--seed", 0, "-j", 1)
    stridefuzz("run", "c", "--cases", 1000, "--seed", 1, "-j", 1, "--fault", "width", "--out", folder / "first")
    timed(*STRIDEFUZZ, "corpus", "add", "first", folder=folder)
    _, clean, _ = stridefuzz(*run, "--out", folder / "clean")
    results, cpu, _ = stridefuzz(*run, "--fault", "width", "--corpus", folder / "corpus", "--out", folder / "second")
    share = results["targets"][0]["failures"] / results["cases"]
    print(f"a known bug that fails {share:.0%} of the cases: {cpu / clean:.2f} times the CPU time of a clean campaign")


def memory(folder: Path) -> None:
    cases, samples = 10_000_000, []
    command = [*STRIDEFUZZ, "run", COPY, "--cases", str(cases), "--seed", "0", "-j", "1", "--out", folder]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            time.sleep(0.5)
            try:
                (target,) = json.loads((folder / "runs/1/record").read_text())["targets"]
                (worker,) = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
                samples.append((sum(count for _, count in target["cells"]), resident(run.pid), resident(int(worker))))
            except (OSError, ValueError):
                continue
    assert run.returncode == 0
    for done in (cases // 10, cases // 2, cases):
        at, parent, worker = min(samples, key=lambda sample: abs(sample[0] - done))
        print(f"after {at:,} cases: {parent:.1f} MiB in the parent, {worker:.1f} MiB in the worker")


def resident(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split("kB")[0]) / 1024


if __name__ == "__main__":
    parts = {part.__name__: part for part in (workers, replay, known, memory)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
