"""Three ways to look for a bug in one target. They share its generator, oracle, backend and judge.

So they search the same domain and can see the same faults. They differ in their dice, and in that only a campaign
compiles in batches and runs one expectation at many placements.
"""

import random
import signal
from bisect import bisect
from collections.abc import Callable
from itertools import accumulate
from math import inf
from time import process_time
from typing import NamedTuple

from baseline import cpu_seconds
from bugs import Bug
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from stridefuzz.draw.sequence import draw_case
from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.model import Case
from stridefuzz.worker.checker import Checker
from stridefuzz.worker.fuzzer import Fuzzer
from stridefuzz.worker.messages import Failure, Fuzz

_DATA_SEEDS = 1 << 32
_HANG_SECONDS = 0.05
_STEPS = 100


class Hunt(NamedTuple):
    """Up to the first failure that the judge names. Both numbers are infinite if there was none in time."""

    cases: float
    #: Of CPU time, less the build that comes before the first case.
    seconds: float
    first_build: float = 0.0
    #: The part of `seconds` that went into the failing case itself: the oracle, its runs and the judge.
    last_case: float = 0.0
    #: With its choices, if a campaign found it.
    failure: Failure | None = None


class TimedChecker(Checker):
    """Holds the stopwatch, and ends a hang as a worker's parent would."""

    def __init__(self, bug: Bug) -> None:
        super().__init__(bug.target, bug.fault)
        self._may_hang = bug.name == "hang"
        self.start()

    def start(self) -> None:
        self._first_build: float | None = None
        self._started = cpu_seconds()

    def seconds(self) -> float:
        return cpu_seconds() - self._started - (self._first_build or 0)

    def found(self, cases: int, failure: Failure | None = None) -> Hunt:
        return Hunt(cases, self.seconds(), self._first_build or 0, process_time() - self._expected, failure)

    def prepare(self, cases):
        started = cpu_seconds()
        super().prepare(cases)
        if self._first_build is None:
            self._first_build = cpu_seconds() - started

    def expect(self, case):
        self._expected = process_time()
        return super().expect(case)

    def run(self, case, setup):
        if not self._may_hang:
            return super().run(case, setup)
        signal.setitimer(signal.ITIMER_REAL, _HANG_SECONDS, _HANG_SECONDS)
        try:
            return super().run(case, setup)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def try_case(self, case: Case) -> Verdict | None:
        self.prepare([case])
        return self.judge(case, self.expect(case))[0]


class EvenDraw(Draw):
    """Makes every choice with one function of its bounds. It keeps the odds that a generator itself states."""

    def __init__(self, integer: Callable[[int, int], int]) -> None:
        self._integer = integer

    def integer(self, lo: int, hi: int) -> int:
        return self._integer(lo, hi)

    def choice(self, options, weights=None):
        if weights is None:
            return super().choice(options)
        share = self.integer(0, _STEPS - 1) / _STEPS * sum(weights)
        return options[bisect(list(accumulate(weights)), share)]

    def flag(self, chance: float = 0.5) -> bool:
        return self.choice((False, True), (1 - chance, chance))


def campaign(checker: TimedChecker, number: int, limit: float) -> Hunt:
    """A worker's own loop, with default settings."""
    fuzzer, done = Fuzzer(checker), 0
    checker.start()
    while checker.seconds() < limit:
        progress = fuzzer.fuzz(Fuzz(number, done, 1 << 62, 0.25, inf))
        done = progress.stop
        if progress.samples:
            return checker.found(done, progress.samples[0])
    return Hunt(inf, inf)


def uniform(checker: TimedChecker, number: int, limit: float) -> Hunt:
    """A loop in which every choice is `randint`."""
    draw, cases = EvenDraw(random.Random(number).randint), 0
    checker.start()
    while checker.seconds() < limit:
        cases += 1
        if checker.try_case(draw_case(checker.target.generator, draw, draw.integer(0, _DATA_SEEDS - 1))):
            return checker.found(cases)
    return Hunt(inf, inf)


class _Over(BaseException):
    """Ends a test at once. Hypothesis would run the case of an `Exception` again."""


def hypothesis(checker: TimedChecker, number: int, limit: float) -> Hunt:
    """A test in which every choice is `st.integers`. Its clock starts with its first draw."""
    cases, has_started = 0, False

    @st.composite
    def drawn(source):
        nonlocal has_started
        if not has_started:
            has_started = True
            checker.start()
        draw = EvenDraw(lambda lo, hi: source(st.integers(lo, hi)))
        return draw_case(checker.target.generator, draw, draw.integer(0, _DATA_SEEDS - 1))

    @seed(number)
    @settings(
        max_examples=1 << 30,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(drawn())
    def test(case):
        nonlocal cases
        cases += 1
        if checker.try_case(case):
            raise _Over(checker.found(cases))
        if checker.seconds() > limit:
            raise _Over(Hunt(inf, inf))

    try:
        test()
    except _Over as over:
        return over.args[0]
    return Hunt(inf, inf)
