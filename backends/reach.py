"""Which lines and branches of a user's kernel have run."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stridefuzz.backends.source_lines import line_texts
from stridefuzz.oracles.case.probe import Point

# Compilers give lines to the ends of blocks, and add branches of their own, as for exceptions and red zones.
_IS_EMPTY = re.compile(r"[\s{}();]*(//.*|/\*.*)?")
_BRANCHES = re.compile(r"\b(if|for|while|switch)\b|\?|&&|\|\||\b(mask|bra)\b")


class Marks:
    """Bytes in which running code sets a bit for each point that it comes to. A point may have several."""

    def __init__(
        self, points: Sequence[Point], memory: np.ndarray, offsets: np.ndarray, bits: np.ndarray | int, owner: object
    ) -> None:
        """`owner` keeps the memory."""
        self._points, self._memory, self._offsets, self._bits, self._owner = points, memory, offsets, bits, owner
        self._told: np.ndarray | None = None

    def changes(self) -> list[tuple[Point, bool]]:
        """All points the first time, with whether each has run, and then those that have run since."""
        reached = self._memory[self._offsets] & self._bits != 0
        changed = np.arange(reached.size) if self._told is None else np.flatnonzero(reached > self._told)
        self._told, found = reached, dict[Point, bool]()
        for at in changed.tolist():
            found[self._points[at]] = found.get(self._points[at], False) or bool(reached[at])
        texts = {file: line_texts(file) for file in {point.file for point in found} if Path(file).is_file()}
        return [(point, has_run) for point, has_run in found.items() if _is_written(point, texts.get(point.file, []))]


def _is_written(point: Point, texts: list[str]) -> bool:
    text = "".join(texts[point.line - 1 : point.line])
    return bool(_BRANCHES.search(text)) if point.way else not _IS_EMPTY.fullmatch(text)
