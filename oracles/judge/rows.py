"""Picks out, among many runs of one call, those that the judge must look at."""

import numpy as np

from stridefuzz.oracles.case.exchange import Region
from stridefuzz.oracles.case.rows import Repeated
from stridefuzz.oracles.judge.elements import wrong_mask
from stridefuzz.oracles.judge.returns import is_right_return
from stridefuzz.oracles.meaning.call_rows import ExpectedRows


def suspect_rows(expected: ExpectedRows, repeated: Repeated) -> set[int]:
    """Of those that ran to their end."""
    suspects: set[int] = set()
    for name, (differs, rows) in (each for left in repeated.left for each in left.items()):
        if (at := np.flatnonzero(differs[: repeated.count])).size:
            wrong = wrong_mask(
                expected.leniency[name].image(expected.final[name], at), Region(name, b"", rows[at].tobytes())
            )
            suspects.update(at[wrong.reshape(at.size, -1).any(axis=1)].tolist())
    if any(expected.returned):
        for returned in repeated.returned or [[None] * repeated.count]:
            plain = returned.tolist() if isinstance(returned, np.ndarray) else returned
            for row, (wanted, actual) in enumerate(zip(expected.returned[: repeated.count], plain, strict=False)):
                # Zeros of both signs are equal as numbers, but not as values of a dtype.
                if not wanted or (wanted.value == actual and (actual or not wanted.dtype)):
                    continue
                if actual is None or not is_right_return(returned[row], wanted):
                    suspects.add(row)
    return suspects
