"""Judges the value that a call returned."""

import numpy as np

from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind, Outcome, Returned
from stridefuzz.oracles.judge.compare import within
from stridefuzz.oracles.judge.symptom import Symptom


def wrong_returns(expected: Returned, outcome: Outcome) -> list[Symptom]:
    for actual in () if outcome.is_unfinished else outcome.returned:
        if actual is None:
            raise BadInput("the reference returns a value, but the kernel returns none")
        if not is_right_return(actual, expected):
            text = f"the kernel returned {actual}, expected {expected.value}"
            return [Symptom(Kind.MISMATCH, text, "returned value", evidence=f"returned {actual},")]
    return []


def is_right_return(actual: int | float | np.generic, expected: Returned) -> bool:
    with np.errstate(all="ignore"):
        if dtype := expected.dtype:
            got, want = (
                np.array([value]).astype(dtype.numpy).view(dtype.pattern) for value in (actual, expected.value)
            )
            return bool(within(dtype, got, want, expected.tolerance)[0])
        if isinstance(actual, int | np.integer):
            return int(actual) == expected.value
        # As on assignment to an output, the reference's value is rounded to the kernel's type.
        pair = np.array([actual, expected.value], np.float64).astype(np.asarray(actual).dtype)
        return bool(pair[0] == pair[1] or np.isnan(pair).all())
