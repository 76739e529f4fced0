"""The ways in which mlir-aie has spelt a design, and which of them a command reads."""

from collections.abc import Callable
from typing import NamedTuple

from stridefuzz.oracles.case.dma import Era


class Spelling(NamedTuple):
    #: `aie.runtime_sequence`, and shim allocations that name their tile.
    sequence_in_aie: bool = False
    #: `offset = 0 len = 8` in a descriptor, and lock values as operands.
    named_clauses: bool = False
    #: An acquire gives memrefs, and no subview.
    direct_acquire: bool = False


_AUGUST_2025, _NOVEMBER_2025 = Spelling(), Spelling(sequence_in_aie=True)
_AUGUST_2026, _LATER = Spelling(True, named_clauses=True), Spelling(True, True, direct_acquire=True)
USUAL: dict[Era, Spelling] = {2025: _AUGUST_2025, 2026: _AUGUST_2026}


def find_spelling(era: Era, is_read: Callable[[Spelling], bool]) -> Spelling:
    """The era's own if none is read, so that a command which refuses everything is reported for that."""
    candidates = dict.fromkeys([USUAL[era], _AUGUST_2026, _NOVEMBER_2025, _LATER, _AUGUST_2025])
    return next(filter(is_read, candidates), USUAL[era])
