"""Runs cases inside the test's own process, for backends that cannot take it down."""

from math import inf

from stridefuzz.draw.sequence import Sequence
from stridefuzz.oracles.blame.base import verdict_on
from stridefuzz.oracles.case.exchange import Setup
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.worker.checker import Checker
from stridefuzz.worker.fuzzer import Fuzzer
from stridefuzz.worker.messages import Fuzz


def checker(target, fault=None):
    return Checker(target, fault)


def drawn_cases(target, count, seed=0):
    """The first cases of a campaign."""
    return [case for shape in Sequence(target.generator, seed).shapes(0, count) for case in shape.cases][:count]


def verdict_of(case, run, meaning, blame):
    """On a stand-in for a backend's `run`."""
    expectation = meaning.expect(case)
    return verdict_on(Trial(case, expectation, run(case, Setup(expectation.initial)), meaning, run), blame)


def fuzzed(target, cases, seed=0):
    """What a worker reports on the first cases of a campaign."""
    fuzzer, reports = Fuzzer(checker(target)), []
    while (start := reports[-1].stop if reports else 0) < cases:
        reports.append(fuzzer.fuzz(Fuzz(seed, start, cases, inf, inf)))
    return reports
