"""The bytes of a failed run, beside what they should be."""

import numpy as np

from stridefuzz.oracles.case.exchange import Expectation, Outcome, Region
from stridefuzz.oracles.judge.elements import wrong_mask

_ROW = 16
_MOST_ROWS = 8


def byte_diff(expectation: Expectation, outcome: Outcome) -> str:
    """The first rows of each region that differ, with offsets from the start of its buffer."""
    parts = {}
    for region in outcome.regions:
        if region.name not in parts and (part := _region_diff(expectation, region)):
            parts[region.name] = part
    return "\n\n".join(parts.values())


def _region_diff(expectation: Expectation, region: Region) -> str:
    image = expectation.images.get(region.name)
    actual, size = np.frombuffer(region.after, np.uint8), len(image.expected) if image else 0
    if region.after == region.before and not (image and image.outputs is not None):
        return ""
    expected = np.frombuffer(region.before, np.uint8).copy()
    if image:
        inside, is_wrong = slice(region.start, region.start + size), wrong_mask(image, region)
        # An element that is tolerated or not judged is shown as right.
        is_wrong = is_wrong[::2] | is_wrong[1::2] if image.dtype.bits == 4 else is_wrong
        pattern = image.dtype.pattern
        expected[inside] = actual[inside]
        np.copyto(expected[inside].view(pattern), np.frombuffer(image.expected, pattern), where=is_wrong)
        del is_wrong
    lead = -region.start % _ROW
    differs = np.zeros(-(-(lead + actual.size) // _ROW) * _ROW, bool)
    np.not_equal(actual, expected, out=differs[lead : lead + actual.size])
    rows = np.flatnonzero(differs.reshape(-1, _ROW).any(axis=1)) - (lead + region.start) // _ROW
    if not rows.size:
        return ""
    lines = [f"{region.name} ({size} bytes; | marks its ends)" if image else region.name]
    for row in rows[:_MOST_ROWS].tolist():
        cells = {"expected": "", "actual": "", "": ""}
        for offset in range(row * _ROW, (row + 1) * _ROW):
            at, edge = region.start + offset, "|" if image and offset in (0, size) else " "
            exists = 0 <= at < actual.size
            cells["expected"] += f"{edge}{expected[at]:02x}" if exists else "   "
            cells["actual"] += f"{edge}{actual[at]:02x}" if exists else "   "
            cells[""] += " ^^" if exists and actual[at] != expected[at] else "   "
        for label, text in cells.items():
            lines.append(f"{f'{row * _ROW:+}' if label == 'expected' else '':>8}  {label:8}{text}".rstrip())
    if rows.size > _MOST_ROWS:
        lines.append(f"{'':10}... and {rows.size - _MOST_ROWS:,} more rows")
    return "\n".join(lines)
