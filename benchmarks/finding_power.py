"""How soon each broken kernel of tests/broken_kernels is caught: `python benchmarks/finding_power.py [NAME...]`.

It runs a worker's own loop, with default settings, and leaves the build out. `CC` chooses the compiler.
"""

import sys
from math import inf
from pathlib import Path
from statistics import median
from time import process_time
from typing import NamedTuple

from stridefuzz.target import Target
from stridefuzz.worker import status
from stridefuzz.worker.checker import Checker
from stridefuzz.worker.fuzzer import Fuzzer
from stridefuzz.worker.messages import Fuzz

SEEDS = range(10)
MOST_CASES = 200_000


class Hunt(NamedTuple):
    cases: int
    seconds: float
    kind: str


def hunts(target: Target) -> list[Hunt]:
    checker = Checker(target, None, memoryview(bytearray(status.SIZE)).cast("q"))
    Fuzzer(checker).fuzz(Fuzz(0, 0, 1, inf, inf))
    return [hunt(Fuzzer(checker), seed) for seed in SEEDS]


def hunt(fuzzer: Fuzzer, seed: int) -> Hunt:
    started = process_time()
    progress = fuzzer.fuzz(Fuzz(seed, 0, MOST_CASES, inf, inf))
    kind = progress.samples[0].verdict.kind if progress.samples else "missed"
    return Hunt(progress.stop, process_time() - started, kind)


def main(names: list[str]) -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "broken_kernels"))
    from suite_table import PAIRS

    print(f"Cases and CPU time to the first finding, over {len(SEEDS)} seeds")
    print(f"{'kernel':16}{'kind':15}{'right':>6}{'median cases':>14}{'median ms':>11}{'worst ms':>10}")
    for pair in (pair for pair in PAIRS if not names or pair.name in names):
        cases, seconds, kinds = zip(*hunts(pair.broken()), strict=True)
        print(
            f"{pair.name:16}{pair.kind:15}{kinds.count(pair.kind):6}{median(cases):14,.0f}"
            f"{1000 * median(seconds):11.1f}{1000 * max(seconds):10.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
