"""Runs the cases that follow one that has passed, many at a time."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from stridefuzz.backends import watchdog
from stridefuzz.draw.placements import as_array
from stridefuzz.draw.sequence import Shape
from stridefuzz.draw.variations import Variations
from stridefuzz.oracles.case.exchange import Expectation, Repeat
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.rows import Repeated, Rows
from stridefuzz.oracles.judge.rows import suspect_rows
from stridefuzz.oracles.meaning.call import CallMeaning
from stridefuzz.oracles.meaning.call_rows import OtherData
from stridefuzz.worker.checker import Checker

# Of the cases that run at once. With much more, their data would no longer stay in the processor's caches.
_MOST_BYTES = 1 << 21


class Block(Struct):
    """Cases that ran at once."""

    #: The number of the first.
    start: int
    rows: Rows
    repeated: Repeated
    #: The rows, in order, that are not known to be right. The runs stopped at the last, if they did.
    suspects: list[int]


def repeats(
    checker: Checker, shape: Shape, numbers: range, expectation: Expectation, repeat: Repeat, at_once: int
) -> Iterator[Block]:
    """For as long as the backend runs nothing else. They may end before `numbers` do.

    `expectation` and `repeat` are those of the case before them.
    """
    cases, meaning = shape.cases, checker.target.meaning
    rows = range(numbers.start - shape.start, numbers.stop - shape.start)
    passed = cases[rows.start - 1]
    if not isinstance(cases, Variations):
        others = cases[rows.start : rows.stop][:at_once]
        if placements := [case.placements for case in others if case.seed == passed.seed]:
            yield _block(checker, numbers.start, Rows(as_array(placements)), repeat)
        return
    assert isinstance(meaning, CallMeaning)
    most = min(_MOST_BYTES // max(passed.nbytes, 1), at_once)
    other_data = OtherData(meaning, passed, expectation) if most else None
    while other_data and rows:
        part, rows = rows[:most], rows[most:]
        watchdog.status[watchdog.INDEX] = (start := shape.start + part.start) - 1
        expected = other_data.expect(cases.inputs(part), len(part))
        count = len(expected.returned)
        if count < len(part):
            rows = range(0)
        runs = Rows(cases.placements(part[:count]), expected.initial, expected.final, expected.flips)
        block = _block(checker, start, runs, repeat)
        block.suspects[:0] = sorted(suspect_rows(expected, block.repeated))
        yield block


def _block(checker: Checker, start: int, rows: Rows, repeat: Repeat) -> Block:
    watchdog.status[watchdog.INDEX] = start - 1
    repeated = checker.repeat(repeat, rows)
    return Block(start, rows, repeated, [repeated.count] if repeated.count < len(rows.placements) else [])


def input_rows(
    case: Case, expectation: Expectation, block: Block | None = None, count: int = 1
) -> Iterator[tuple[int, np.ndarray]]:
    """The slot of each input, with its bytes in a case, or in the first runs of a block of others like it."""
    for slot, buffer in enumerate(case.buffers):
        if buffer.role in ("input", "inout") and buffer.name in expectation.initial:
            rows = block.rows.initial.get(buffer.name) if block else None
            yield (
                slot,
                np.frombuffer(expectation.initial[buffer.name], np.uint8)[None] if rows is None else rows[:count],
            )
