"""Long data as a few literal bytes and repeats of them, or else as a file."""

from hashlib import sha256

import numpy as np

#: Some bytes, followed by `count` that repeat what began `back` bytes earlier: (literal, back, count).
Step = tuple[bytes, int, int]

#: Data up to this many bytes is written out.
MOST_PLAIN = 256
_MOST_LITERAL, _MOST_STEPS = 16 << 10, 512
_KEY, _LEAST_REPEAT, _MOST_TRIED = 16, 32, 16


def steps_of(content: bytes, unit: int) -> list[Step] | None:
    """Each cuts between elements of `unit` bytes. None for data that repeats too little."""
    array, seen = np.frombuffer(content, np.uint8), dict[bytes, list[int]]()
    steps, start, at, spent = list[Step](), 0, 0, 0
    while at < len(content):
        earlier = seen.setdefault(content[at : at + _KEY], [])
        length, source = max(((_alike(array, each, at), each) for each in earlier), default=(0, 0))
        if len(earlier) < _MOST_TRIED:
            earlier.append(at)
        if (length := length - length % unit) >= _LEAST_REPEAT:
            steps.append((content[start:at], at - source, length))
            start = at = at + length
        else:
            at, spent = at + unit, spent + unit
        if spent > _MOST_LITERAL or len(steps) > _MOST_STEPS:
            return None
    return [*steps, (content[start:], 0, 0)] if start < at else steps


def shortest_steps(patterns: np.ndarray, unit: int) -> tuple[list[Step] | None, bool]:
    """Those of the elements as they lie in memory, or, if it says so, of their differences, as for a ramp."""
    steps = steps_of(patterns.tobytes(), unit)
    if steps is not None and _size(steps) <= MOST_PLAIN:
        return steps, False
    differences = patterns.copy()
    differences[1:] -= patterns[:-1]
    others = steps_of(differences.tobytes(), unit)
    return (
        (others, True) if others is not None and (steps is None or 2 * _size(others) < _size(steps)) else (steps, False)
    )


def file_for(name: str, content: bytes) -> str:
    """The earlier calls of one reproducer have buffers of the same names."""
    return f"{name}-{sha256(content).hexdigest()[:8]}.bin"


def as_differences(spans: list[tuple[int, int, int, int]]) -> np.ndarray:
    """Each start counts from the one before, and each stop from its start, so that the table repeats as data does."""
    table = np.array(spans, np.uint64)
    table[:, 1] -= table[:, 0]
    table[1:, 0] = np.diff(table[:, 0])
    return table.ravel()


def _size(steps: list[Step]) -> int:
    return sum(len(literal) + 8 for literal, _, _ in steps)


def _alike(array: np.ndarray, source: int, at: int) -> int:
    """How many bytes from `at` on equal those from `source` on."""
    length, step = 0, 256
    while (own := array[at + length : at + length + step]).size:
        if (differs := own != array[source + length :][: own.size]).any():
            return length + int(differs.argmax())
        length, step = length + own.size, min(4 * step, 1 << 22)
    return length
