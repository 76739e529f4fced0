"""How far shrunk cases end from the known minimum: `python benchmarks/shrinking.py [GROUP or BUG...]`.

Each seed's first failure is shrunk as a campaign would shrink it, but in this process and with no time limit.
"""

import sys
from statistics import median

import drivers
from bugs import TESTS, Bug, planted_bugs

from stridefuzz.draw.shrink import Shrinker
from stridefuzz.draw.sources import RecordingDraw
from stridefuzz.oracles.case.model import Case

# Nearly every candidate of `c` costs a compile.
SEEDS = {"kernels": range(10), "c": range(3)}


class GivenSizes(RecordingDraw):
    def __init__(self, sizes: tuple[int, ...]) -> None:
        super().__init__(lambda highest: 0)
        self._sizes = iter(sizes)

    def size(self, lo: int, hi: int, multiple_of: int = 1) -> int:
        return next(self._sizes)


def elements(bug: Bug, case: Case) -> int:
    """That a copy moves, or that a kernel's buffers hold."""
    return case.op.src.layout.size if bug.fault else sum(buffer.length for buffer in case.buffers)


def fewest_elements(bug: Bug) -> int:
    sys.path.append(str(TESTS / "support"))
    from c_faults import FAULTS
    from suite_table import PAIRS

    if bug.fault:
        return FAULTS[bug.fault][1]
    (pair,) = (pair for pair in PAIRS if pair.name == bug.name)
    return elements(bug, bug.target.generator.case(GivenSizes(pair.smallest), None))


def shrink(bug: Bug, checker: drivers.TimedChecker, seed: int) -> tuple[int, int, int]:
    """The elements before and after, and the executions that it took."""
    failure, executions = drivers.campaign(checker, seed, limit=60).failure, 0

    def fails(case: Case):
        nonlocal executions
        executions += 1
        verdict = checker.try_case(case)
        return verdict if verdict and verdict.key == failure.verdict.key else None

    shrinker = Shrinker(bug.target.generator, failure.drawn.case, failure.drawn.choices, fails)
    shrinker.run()
    return elements(bug, failure.drawn.case), elements(bug, shrinker.case), executions


def main(wanted: list[str]) -> None:
    print(f"{'elements':24}{'minimum':>9}{'reached':>9}{'worst':>9}{'as found':>10}{'executions':>12}")
    excesses, all_executions = [], []
    for bug in (bug for bug in planted_bugs(wanted) if bug.group in SEEDS):
        checker, fewest = drivers.TimedChecker(bug), fewest_elements(bug)
        before, after, executions = zip(*(shrink(bug, checker, seed) for seed in SEEDS[bug.group]), strict=True)
        if min(after) < fewest:
            sys.exit(f"{bug.name} fails with {min(after)} elements, so its known minimum of {fewest} is wrong")
        reached = f"{after.count(fewest)}/{len(after)}"
        print(
            f"{bug.group:8}{bug.name:16}{fewest:9,}{reached:>9}{max(after):9,}"
            f"{median(before):10,.0f}{median(executions):12,.0f}",
            flush=True,
        )
        excesses += [max(each, 1) / max(fewest, 1) for each in after]
        all_executions += executions
    print(
        f"{excesses.count(1)} of {len(excesses)} shrinks reached the minimum; the worst ended at {max(excesses):.2f} "
        f"times it. The median took {median(all_executions):.0f} executions."
    )


if __name__ == "__main__":
    main(sys.argv[1:])
