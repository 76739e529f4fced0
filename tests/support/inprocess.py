"""Runs cases inside the test's own process, for backends that cannot take it down."""

from stridefuzz.draw.sequence import Sequence
from stridefuzz.worker.checker import Checker


def checker(target, fault=None):
    return Checker(target, fault)


def drawn_cases(target, count, seed=0):
    """The first cases of a campaign."""
    return [case for shape in Sequence(target.generator, seed).shapes(0, count) for case in shape.cases][:count]
