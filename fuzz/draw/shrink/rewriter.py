"""Shrinks a case that no choices draw, by editing it. What keeps it valid is what vets any case file."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from stridefuzz.draw.generator import Generator
from stridefuzz.draw.shrink import programs
from stridefuzz.draw.shrink.shrinker import OutOfTime
from stridefuzz.draw.sources import Choice
from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.knobs import Knobs, decode_knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Program

_Path = tuple[str | int, ...]
# Beyond this a number is a bit pattern, which is no simpler for being halved.
_MOST_HALVED = 1 << 24
_MOST_LOWERED_VALUES = 8


class Rewriter:
    """`fails` gives the verdict on a case that shows the same bug."""

    def __init__(self, generator: Generator, case: Case, fails: Callable[[Case], Verdict | None]) -> None:
        self._generator, self._fails, self.case = generator, fails, case
        self._tried = {case}
        self.choices: list[Choice] = []

    def run(self) -> None:
        edits = (_without_knobs, programs.without_parts, _with_fewer_values, _with_lower_sizes, _with_lower_numbers)
        with contextlib.suppress(OutOfTime):
            while any([self._exhaust(edit) for edit in edits]):  # noqa: C419
                pass

    def _exhaust(self, edit: Callable[[Case], Iterator[Case]]) -> bool:
        """Whether it made the case smaller. After each success it goes on from the same place."""
        before, position = self.case, 0
        while True:
            candidates = list(edit(self.case))
            found = next((at for at in range(position, len(candidates)) if self._improves(candidates[at])), None)
            if found is None:
                return self.case != before
            position = found

    def _improves(self, case: Case) -> bool:
        generator = self._generator
        try:
            case = programs.tidied(case, self.case) if isinstance(case.op, Program) else case
            if case in self._tried:
                return False
            self._tried.add(case)
            case.validate()
            generator.admit(case)
        except BadInput:
            return False
        # What the case was not made of, such as a unit axis, could bring in another bug.
        if not generator.signature(case) <= generator.signature(self.case) or self._fails(case) is None:
            return False
        self.case = case
        return True


def _without_knobs(case: Case) -> Iterator[Case]:
    yield replace(case, knobs=Knobs())
    for name in case.knobs:
        yield replace(case, knobs=Knobs({key: value for key, value in case.knobs.items() if key != name}))
    yield replace(case, placements=(0,) * len(case.placements))


def _with_fewer_values(case: Case) -> Iterator[Case]:
    for slot, buffer in enumerate(case.buffers):
        values, half = buffer.values, len(buffer.values) // 2
        for fewer in (values[:1], values[:half], values[half:]) if half else ():
            yield replace(
                case, buffers=(*case.buffers[:slot], replace(buffer, values=fewer), *case.buffers[slot + 1 :])
            )


def _with_lower_sizes(case: Case) -> Iterator[Case]:
    """Lowers a number wherever it stands, since sizes must often agree. Buffers shrink with it, or stay."""
    numbers = dict(_numbers(msgspec.to_builtins(case.op), ("op",)))
    for number in sorted({number for number in numbers.values() if 2 < number < _MOST_HALVED}, reverse=True):
        for lower in _lower(number)[1:]:
            changes = {path: lower for path, old in numbers.items() if old == number}
            lengths = {("buffers", at, "length"): each.length * lower // number for at, each in enumerate(case.buffers)}
            yield from _edited(case, changes | lengths)
            yield from _edited(case, changes)


def _with_lower_numbers(case: Case) -> Iterator[Case]:
    numbers = dict(_numbers(msgspec.to_builtins(case.op), ("op",)))
    for slot, buffer in enumerate(case.buffers):
        numbers["buffers", slot, "length"] = buffer.length
        if len(buffer.values) <= _MOST_LOWERED_VALUES:
            numbers |= _numbers(buffer.values, ("buffers", slot, "values"))
    for path, number in numbers.items():
        for lower in _lower(number):
            yield from _edited(case, {path: lower})


def _lower(number: int) -> list[int]:
    """Nearer to 0, the nearest first."""
    size, sign = abs(number), -1 if number < 0 else 1
    sizes = {0, 1, 2, *((size // 2, size - 1) if size < _MOST_HALVED else ())}
    return [sign * each for each in sorted(sizes) if 0 <= each < size]


def _numbers(node: object, path: _Path) -> Iterator[tuple[_Path, int]]:
    if isinstance(node, dict | list | tuple):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _numbers(child, (*path, key))
    elif type(node) is int:
        yield path, node


def _edited(case: Case, changes: dict[_Path, int]) -> Iterator[Case]:
    """Nothing, if that is no case."""
    document: Any = msgspec.json.decode(msgspec.json.encode(case))
    for (*parents, last), number in changes.items():
        node = document
        for key in parents:
            node = node[key]
        node[last] = number
    with contextlib.suppress(msgspec.ValidationError, BadInput):
        yield msgspec.json.decode(msgspec.json.encode(document), type=Case, dec_hook=decode_knobs)
