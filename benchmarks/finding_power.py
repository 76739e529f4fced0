"""How soon each planted bug is found: `python benchmarks/finding_power.py [GROUP or BUG...]`.

A campaign stands beside Hypothesis and a uniform loop (see drivers.py). `CC` chooses the compiler.
"""

import sys
from math import inf
from statistics import median

import drivers
from bugs import Bug, planted_bugs
from drivers import Hunt, TimedChecker

SEEDS = range(10)
#: CPU seconds for one seed.
LIMIT = 3.0
#: Nobody waits for a bug that takes less.
DEEP = 0.1
DRIVERS = {"stridefuzz": drivers.campaign, "Hypothesis": drivers.hypothesis, "uniform": drivers.uniform}


def hunts(bug: Bug, driver) -> list[Hunt]:
    found: list[Hunt] = []
    checker = TimedChecker(bug)
    # Imports, tables of data and the build of a user's kernel are paid once, whichever driver runs.
    driver(checker, len(SEEDS), 0.05)
    for seed in SEEDS:
        if bug.fault:
            # No seed may use the kernels that another has compiled.
            checker.backend = bug.target.backend(bug.fault)
        # With half the seeds missed, the median is settled.
        is_settled = 2 * sum(hunt.cases == inf for hunt in found) >= len(SEEDS)
        found.append(Hunt(inf, inf) if is_settled else driver(checker, seed, LIMIT))
    return found


class Row:
    def __init__(self, bug: Bug) -> None:
        self.bug = bug
        self.hunts = {name: hunts(bug, driver) for name, driver in DRIVERS.items()}

    def cases(self, driver: str) -> float:
        return median(hunt.cases for hunt in self.hunts[driver])

    def seconds(self, driver: str) -> float:
        return median(hunt.seconds for hunt in self.hunts[driver])

    def with_first_build(self, driver: str) -> float:
        return median(hunt.seconds + hunt.first_build for hunt in self.hunts[driver])

    def floor(self) -> float:
        """Our share of Hypothesis's time, had the failing case been our first."""
        return median(hunt.last_case for hunt in self.hunts["stridefuzz"]) / min(self.seconds("Hypothesis"), LIMIT)

    def ratio(self, rival: str, time=seconds) -> float:
        """A rival that misses the bug is taken to have found it at the limit."""
        return time(self, "stridefuzz") / min(time(self, rival), LIMIT)

    def __str__(self) -> str:
        cells = [
            f"{self.cases(name):8,.0f}{1000 * self.seconds(name):9.1f}" if self.cases(name) < inf else f"{'missed':>17}"
            for name in DRIVERS
        ]
        ratios = "".join(f"{self.ratio(rival):8.2f}" for rival in ("Hypothesis", "uniform"))
        return f"{self.bug.group:8}{self.bug.name:16}{''.join(cells)}{ratios}"


def summarise(label: str, rows: list[Row]) -> None:
    missed = sum(hunt.cases == inf for row in rows for hunt in row.hunts["stridefuzz"])
    slowest = max(hunt.seconds for row in rows for hunt in row.hunts["stridefuzz"])
    print(f"{label}: {len(rows)} bugs; stridefuzz missed {missed} runs, and its slowest took {slowest:.2f} s")
    for name in DRIVERS:
        cases, seconds = (median(measure(row, name) for row in rows) for measure in (Row.cases, Row.seconds))
        print(f"  the median bug takes {name} {cases:,.0f} cases and {1000 * seconds:.1f} ms")
    print(f"  running and judging the failing case alone takes {median(map(Row.floor, rows)):.3f} of Hypothesis's time")
    for rival in ("Hypothesis", "uniform"):
        slower = [row.bug.name for row in rows if row.seconds("stridefuzz") > max(row.seconds(rival), DEEP)]
        print(
            f"  of {rival}'s time, at the median: {median(row.ratio(rival) for row in rows):.3f}"
            f" ({median(row.ratio(rival, Row.with_first_build) for row in rows):.3f} with the first build);"
            f" it missed {sum(row.cases(rival) == inf for row in rows)};"
            f" over {DEEP} s and slower than it: {', '.join(slower) or 'none'}"
        )


def main(wanted: list[str]) -> None:
    print(f"Cases and CPU milliseconds to the first finding, as medians of {len(SEEDS)} seeds, within {LIMIT:.0f} s")
    print(f"{'':24}{''.join(f'{name:>17}' for name in DRIVERS)}{'our share of each':>18}")
    rows = []
    for bug in planted_bugs(wanted):
        rows.append(Row(bug))
        print(rows[-1], flush=True)
    for group in dict.fromkeys(row.bug.group for row in rows):
        summarise(group, [row for row in rows if row.bug.group == group])
    for label, side in (("over", True), ("up to", False)):
        if part := [row for row in rows if (row.seconds("Hypothesis") > DEEP) == side]:
            summarise(f"where Hypothesis takes {label} {DEEP} s", part)
    summarise("all", rows)


if __name__ == "__main__":
    main(sys.argv[1:])
