"""How soon libFuzzer and stridefuzz find each planted bug: `python benchmarks/time_to_bug.py [GROUP or BUG...]`.

Both have the correct C function as their reference. The clocks count CPU time from the first case to the first run
that is wrong, so neither has its start-up or its report. Each bug gets a process of its own, as in real use.
Where libFuzzer's harness can be written in two ways, the better one counts for each bug.
"""

import gc
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from math import inf
from pathlib import Path
from statistics import median
from typing import NamedTuple

from baseline import cpu_seconds
from bugs import SUITE
from libfuzzer import OF_ONE_SIZE, LibFuzzer, contract_of

import stridefuzz as sf
from stridefuzz.draw import variations
from stridefuzz.draw.sequence import Sequence
from stridefuzz.oracles.case import structure
from stridefuzz.targets.target import Target
from stridefuzz.worker.checker import Checker
from stridefuzz.worker.fuzzer import Fuzzer
from stridefuzz.worker.messages import Fuzz

sys.path.append(str(SUITE.parent))
from deep_table import DEEP
from suite_table import PAIRS

SEEDS = range(int(os.environ.get("SEEDS", 9)))
#: CPU seconds for one seed.
LIMIT = float(os.environ.get("LIMIT", 2))


class Bug(NamedTuple):
    group: str
    name: str
    kernel: str
    reference: str
    draw: Callable
    target: Target


def planted() -> list[Bug]:
    bugs = []
    for name, source, draw in ((pair.name, SUITE.with_name(pair.source), pair.draw) for pair in PAIRS):
        target = sf.kernel(sf.C(source, f"{name}_broken"), draw, reference=sf.C(source, name))
        bugs.append(Bug("shallow", name, f"{name}_broken", name, draw, target))
    return bugs + [Bug("deep", each.name, each.name, each.reference, each.draw, each.broken()) for each in DEEP]


class _Found(BaseException):
    pass


class Stopping(Checker):
    """Stops where libFuzzer does: before the failure is explained."""

    def verdict(self, case, expectation, outcome):
        seen = time.process_time()
        if super().verdict(case, expectation, outcome):
            raise _Found(time.process_time() - seen)


def campaign(checker: Stopping, seed: int, guidance: str) -> float:
    """A worker's own loop."""
    os.environ["STRIDEFUZZ_GUIDANCE"] = guidance
    # No campaign gets the data or the placements of an earlier one.
    structure._block.cache_clear()
    variations._page.cache_clear()
    fuzzer, explaining = Fuzzer(checker), 0.0
    # A worker's first answer lists the files that it has read, which is part of its start.
    done, started = fuzzer.fuzz(Fuzz(seed, 0, 0, 0.25, inf)).stop, cpu_seconds()
    try:
        while cpu_seconds() - started < LIMIT:
            done = fuzzer.fuzz(Fuzz(seed, done, 1 << 62, 0.25, inf)).stop
    except _Found as found:
        (explaining,) = found.args
    # The time of a search counts once its process has been waited for.
    del fuzzer
    seconds = cpu_seconds() - started - explaining
    return seconds if explaining and seconds < LIMIT else inf


def median_of(hunt: Callable[[int], float]) -> float:
    times: list[float] = []
    for seed in SEEDS:
        # With half the seeds missed, the median is settled.
        times.append(inf if 2 * times.count(inf) > len(SEEDS) else hunt(seed))
    return median(times)


def times_of(number: int, rival: LibFuzzer) -> dict[str, float]:
    bug = planted()[number]

    def of_rival(by_length: bool) -> float:
        run = partial(rival.run, bug.kernel, bug.reference, bug.target, bug.draw, limit=LIMIT, by_length=by_length)
        return median_of(lambda seed: run(seed).seconds_to_bug)

    checker = Stopping(bug.target, None)
    # Builds, imports and tables of random data are made once, as libFuzzer's harness makes its own before it starts.
    checker.can_trace(bug.target.generator.samples[0])
    campaign(checker, len(SEEDS), "on")
    for shape in Sequence(bug.target.generator, len(SEEDS)).shapes(0, 64):
        checker.expect(shape.cases[0])
    gc.freeze()
    return {
        "libFuzzer": min(map(of_rival, (False, True) if contract_of(bug.draw) in OF_ONE_SIZE else (False,))),
        "stridefuzz": median_of(lambda seed: campaign(checker, seed, "on")),
        "unguided": median_of(lambda seed: campaign(checker, seed, "off")),
    }


def summarise(label: str, rows: list[dict[str, float]]) -> None:
    print(f"{label}: {len(rows)} bugs")
    for name in rows[0]:
        # Where a bug is missed, it is taken to be found at the limit.
        ratio = median(min(row[name], LIMIT) / min(row["libFuzzer"], LIMIT) for row in rows)
        missed = [row for row in rows if row[name] == inf]
        alone = sum(row["libFuzzer"] < inf for row in missed)
        print(
            f"  {name:12}median {1000 * median(row[name] for row in rows):8.1f} ms, {ratio:6.2f} of libFuzzer's time;"
            f" missed {len(missed)}, of which libFuzzer found {alone}"
        )


def main(wanted: list[str]) -> None:
    print(f"CPU milliseconds to the first finding, as medians of {len(SEEDS)} seeds, within {LIMIT:.0f} s")
    print(f"{'':26}{'libFuzzer':>12}{'stridefuzz':>12}{'unguided':>12}")
    rows: dict[tuple[str, str], dict[str, float]] = {}
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as processes:
        rival = LibFuzzer(sorted(SUITE.parent.rglob("*.c")), Path(folder))
        for number, bug in enumerate(planted()):
            if not wanted or bug.group in wanted or bug.name in wanted:
                rows[bug.group, bug.name] = times = processes.submit(times_of, number, rival).result()
                cells = (f"{1000 * each:12.1f}" if each < inf else f"{'missed':>12}" for each in times.values())
                print(f"{bug.group:8}{bug.name:18}{''.join(cells)}", flush=True)
    for group in dict.fromkeys(group for group, _ in rows):
        summarise(group, [times for (its_group, _), times in rows.items() if its_group == group])
    if slow := [times for times in rows.values() if times["libFuzzer"] > 0.1]:
        summarise("where libFuzzer takes over 0.1 s", slow)
    summarise("all", list(rows.values()))


if __name__ == "__main__":
    main(sys.argv[1:])
