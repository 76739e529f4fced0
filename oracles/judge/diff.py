"""The bytes of a failed run, beside what they should be."""

import numpy as np

from stridefuzz.oracles.case.exchange import Expectation, Outcome, Region
from stridefuzz.oracles.case.holes import spread
from stridefuzz.oracles.judge.elements import wrong_mask

_ROW, _CHUNK = 16, 1 << 18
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
    size = len(image.expected) if image else 0
    if region.after == region.before and not (image and image.outputs is not None):
        return ""
    wrong = wrong_mask(image, region) if image else np.zeros(0, bool)

    def expected(start: int, stop: int) -> np.ndarray:
        """Of some whole rows, as far as the region goes. An element that is tolerated or not judged is right."""
        start, stop = max(start, -region.start), min(stop, len(region.after) - region.start)
        part = np.frombuffer(region.before, np.uint8)[region.start + start : region.start + stop].copy()
        if image and (low := max(start, 0)) < (high := min(stop, size)):
            bits, inside = image.dtype.bits, part[low - start : high - start]
            elements = wrong[low * 8 // bits : high * 8 // bits]
            is_wrong = elements[::2] | elements[1::2] if bits == 4 else elements.repeat(bits // 8)
            inside[:] = np.where(is_wrong, np.frombuffer(image.expected, np.uint8)[low:high], actual(low, high))
        return part

    def actual(start: int, stop: int) -> np.ndarray:
        return np.frombuffer(region.after, np.uint8)[max(region.start + start, 0) : region.start + stop]

    rows: list[int] = []
    total = 0
    for start in range(-region.start // _ROW * _ROW, len(region.after) - region.start, _CHUNK):
        differing = np.flatnonzero(actual(start, start + _CHUNK) != expected(start, start + _CHUNK))
        found = np.unique((differing + max(start, -region.start)) // _ROW)
        rows, total = (rows + found[:_MOST_ROWS].tolist())[:_MOST_ROWS], total + found.size
    if not rows:
        return ""
    holes = image.holes if image else ()
    lines = [f"{region.name} ({spread(holes, size)} bytes; | marks its ends)" if image else region.name]
    for start in (row * _ROW for row in rows):
        pairs = zip(expected(start, start + _ROW), actual(start, start + _ROW), strict=True)
        shift = spread(holes, start, region.start) - start
        ends = (0, spread(holes, size)) if image else ()
        lines += _row_lines(start + shift, dict(enumerate(pairs, max(start, -region.start) + shift)), ends)
    if total > _MOST_ROWS:
        lines.append(f"{'':10}... and {total - _MOST_ROWS:,} more rows")
    return "\n".join(lines)


def _row_lines(start: int, pairs: dict[int, tuple[int, int]], ends: tuple[int, ...]) -> list[str]:
    """`pairs` are the expected and the actual byte at each offset that the region has."""
    wanted = got = marks = ""
    for offset in range(start, start + _ROW):
        edge, pair = "|" if offset in ends else " ", pairs.get(offset)
        wanted += f"{edge}{pair[0]:02x}" if pair else "   "
        got += f"{edge}{pair[1]:02x}" if pair else "   "
        marks += " ^^" if pair and pair[0] != pair[1] else "   "
    return [line.rstrip() for line in (f"{start:+8}  expected{wanted}", f"{'':10}actual  {got}", f"{'':18}{marks}")]
