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
    for name, image in expected.images.items():
        for left in _distinct(repeated, name):
            if left != image.expected:
                wrong = wrong_mask(image, Region(name, b"", left)).reshape(len(repeated.left[0][name]), -1)
                suspects.update(np.flatnonzero(wrong[: repeated.count].any(axis=1)).tolist())
    if any(expected.returned):
        for returned in repeated.returned or [[None] * repeated.count]:
            plain = returned.tolist() if isinstance(returned, np.ndarray) else returned
            for row, (wanted, actual) in enumerate(zip(expected.returned[: repeated.count], plain, strict=False)):
                if wanted and wanted.value != actual and (actual is None or not is_right_return(returned[row], wanted)):
                    suspects.add(row)
    return suspects


def _distinct(repeated: Repeated, name: str) -> list[bytes]:
    """Two builds that left the same have the same to tell."""
    first, *others = [left[name].tobytes() for left in repeated.left]
    return [first, *(other for other in others if other != first)]
