"""Shrinks a failure by changing the choices that drew it, so that it stays inside its generator's domain."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, combinations
from unittest import SkipTest

import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st
from hypothesis.database import InMemoryExampleDatabase
from hypothesis.errors import HypothesisException
from msgspec.structs import replace

from stridefuzz.draw.sequence import draw_case
from stridefuzz.draw.sources import Choice, RecordingDraw, replay
from stridefuzz.generators.base import Generator
from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.model import Case

# A choice with no more options than this is tried at every lower one.
_FEW_OPTIONS = 20
_MOST_PINS = 64
# Pairs are tried only among this many choices that are not yet at their lowest.
_MOST_PAIRED = 8
# Hypothesis takes time with the square of the choices: seconds for 50 of them, where our own passes take a tenth.
_MOST_FOR_HYPOTHESIS = 30
_LONGEST_PART = 32


class OutOfTime(BaseException):
    """Ends a shrink. Hypothesis would take an `Exception` for another failure."""


class _StillFails(Exception):
    pass


def hypothesis_bytes(choices: Sequence[Choice]) -> bytes:
    """The input on which `fuzz_one_input` makes these choices. Hypothesis does not document the format."""
    return b"".join(index.to_bytes((highest.bit_length() + 7) // 8, "big") for index, highest in choices)


class Shrinker:
    """Holds the smallest failing case so far. `fails` gives the verdict on a case that shows the same bug."""

    def __init__(
        self, generator: Generator, case: Case, indices: Sequence[int], fails: Callable[[Case], Verdict | None]
    ) -> None:
        self._generator, self._fails = generator, fails
        self._verdicts: dict[Case, Verdict | None] = {}
        #: Inputs that hold one value throughout, in place of data from the seed.
        self._pins = [buffer for buffer in case.buffers if len(buffer.values) == 1]
        self.case = case
        draw = replay(indices)
        if self._build(draw) != case:
            raise Untested("its recorded choices no longer draw this case, so it cannot be shrunk")
        self.choices = draw.choices

    def run(self) -> None:
        with contextlib.suppress(OutOfTime):
            self._shrink_choices()
            self._shrink_with_pinned_value()

    def _build(self, draw: RecordingDraw) -> Case:
        return self._pinned(draw_case(self._generator, draw, self.case.seed, self.case.data), self._pins)

    @staticmethod
    def _pinned(case: Case, pins: list[Buffer]) -> Case:
        def pin(buffer: Buffer) -> Buffer:
            for pinned in pins:
                if not buffer.values and replace(pinned, values=(), length=buffer.length) == buffer:
                    return replace(buffer, values=pinned.values)
            return buffer

        return replace(case, buffers=tuple(map(pin, case.buffers))) if pins else case

    def _verdict(self, case: Case) -> Verdict | None:
        if case not in self._verdicts:
            self._verdicts[case] = self._fails(case)
        return self._verdicts[case]

    def _attempt(self, draw: RecordingDraw) -> bool:
        """Whether the case that `draw` gives still fails. It becomes the best if it is also simpler."""
        try:
            case = self._build(draw)
        except BadInput:
            return False
        if self._verdict(case) is None:
            return False
        if _complexity(draw.choices) < _complexity(self.choices):
            self.case, self.choices = case, draw.choices
        return True

    def _shrink_choices(self) -> None:
        if self._generator.is_costly:
            self._shrink_frugally()
            return
        while True:
            is_long = len(self.choices) > _MOST_FOR_HYPOTHESIS
            if not is_long:
                self._hand_to_hypothesis()
            before = self.choices
            if is_long:
                self._drop_parts()
            self._lower_each_choice()
            if self.choices == before:
                self._lower_pairs()
            if self.choices == before:
                return

    def _shrink_frugally(self) -> None:
        """Hypothesis needs hundreds of kernels. This tries a few for each choice, the most rewarding first."""
        for lowered in (lambda index: [0], lambda index: [1, index // 2], lambda index: [0]):
            self._lower_each_choice(self._kernel_choices())
            position = 0
            while position < self._kernel_choices():
                before = self.choices
                indices = [index for index, _ in before]
                for index in lowered(indices[position]):
                    if index < indices[position] and self.choices == before:
                        self._attempt(replay([*indices[:position], index, *indices[position + 1 :]]))
                position += self.choices == before
        self._lower_each_choice(self._kernel_choices())

    def _kernel_choices(self) -> int:
        """How many of the choices go into the kernel. The rest cost nothing to change."""
        draw = replay([index for index, _ in self.choices])
        self._generator.kernel(draw)
        return len(draw.choices)

    def _hand_to_hypothesis(self) -> None:
        drawn: list[list[Choice]] = []

        @settings(
            database=InMemoryExampleDatabase(),
            derandomize=False,
            deadline=None,
            phases=[Phase.reuse, Phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        )
        @given(st.data())
        def test(source: st.DataObject) -> None:
            draw = RecordingDraw(lambda highest: source.draw(st.integers(0, highest)) if highest else 0)
            drawn[:] = [draw.choices]
            if self._attempt(draw):
                raise _StillFails

        start = self.choices
        with contextlib.suppress(_StillFails):
            test.hypothesis.fuzz_one_input(hypothesis_bytes(start))  # type: ignore[attr-defined]
        if drawn != [start]:
            raise Untested("this release of Hypothesis does not take over recorded choices, so it was not shrunk")
        # If a flaky case passed just now, Hypothesis has nothing to shrink and says so with SkipTest.
        with contextlib.suppress(_StillFails, HypothesisException, SkipTest):
            test()

    def _lower_each_choice(self, position: int = 0) -> None:
        """Hypothesis takes failure to be monotonic in a number, and so stalls on remainders like n % 8 == 1."""
        while position < len(self.choices):
            before = self.choices
            indices = [index for index, _ in before]
            index = indices[position]
            for step in range(index, 0, -1) if index <= _FEW_OPTIONS else _powers_of_two(index):
                self._attempt(replay([*indices[:position], index - step, *indices[position + 1 :]]))
                if self.choices != before:
                    break
            else:
                position += 1

    def _drop_parts(self) -> None:
        """Only a choice among few options brings in a part. Sizes wait, or a part may be needed to make up for them."""
        position = 0
        while position < len(self.choices):
            before = self.choices
            index, highest = before[position]
            indices = [index for index, _ in before]
            for candidate in _without_a_part(indices, position) if index and highest <= _FEW_OPTIONS else ():
                self._attempt(replay(candidate))
                if self.choices != before:
                    break
            position += 1

    def _lower_pairs(self) -> None:
        """A knob and a size can hold each other up, as when one trip of a wider loop takes more elements."""
        before = self.choices
        raised = [position for position, (index, _) in enumerate(before) if index]
        large = [position for position in raised if before[position][0] > _FEW_OPTIONS][:_MOST_PAIRED]
        paired = raised if len(raised) <= _MOST_PAIRED else []
        for candidate in chain(_pair_moves(before, paired), _moves_in_step(before, large)):
            self._attempt(replay(candidate))
            if self.choices != before:
                return

    def _shrink_with_pinned_value(self) -> None:
        """A bug in one value needs all the elements before that value, until every element has it."""
        other_data = (
            replace(self.case, seed=data.plain_seed(data.mix(sample)), data="patterns") for sample in range(3)
        )
        if all(map(self._verdict, other_data)):
            return
        case, choices = self.case, self.choices
        for pin in self._pins_to_try():
            if self._verdict(self._pinned(case, [pin])):
                self._pins = [*self._pins, pin]
                self.case = self._pinned(case, [pin])
                self._shrink_choices()
                if self.choices == choices and pin.length > 1:
                    self.case = case
                return

    def _pins_to_try(self) -> Iterator[Buffer]:
        """The inputs' own values: first the one where the output went wrong, then the special ones."""
        verdict = self._verdict(self.case)
        element = verdict.symptoms[0].element if verdict else None
        for slot, buffer in enumerate(self.case.buffers):
            if buffer.role in ("input", "inout") and not buffer.values:
                patterns = self.case.input_elements(slot)
                special = np.intersect1d(patterns, data.special_values(DTYPES[buffer.dtype]))
                suspect = patterns[element : element + 1] if element is not None else patterns[:0]
                suspects = np.concatenate([suspect, special, patterns[::-1][:_MOST_PINS]]).tolist()
                for pattern in list(dict.fromkeys(suspects))[:_MOST_PINS]:
                    yield replace(buffer, values=(pattern,))


def _without_a_part(indices: list[int], position: int) -> Iterator[list[int]]:
    """A raised choice may bring in the choices after it. Either those go, or they replace the ones before it."""
    for dropped in (len(indices), *range(_LONGEST_PART)):
        yield [*indices[:position], 0, *indices[position + 1 + dropped :]]
    for start in range(max(position - _LONGEST_PART, 0), position):
        yield [*indices[:start], *indices[position + 1 :]]


def _pair_moves(choices: list[Choice], raised: list[int]) -> Iterator[list[int]]:
    """Lowers one choice, and with it lowers a later one or swaps that with a neighbour of its own range."""
    for first, second in combinations(raised, 2):
        for lowered in dict.fromkeys((0, choices[first][0] - 1)):
            indices = [index for index, _ in choices]
            indices[first], index = lowered, indices[second]
            for smaller in dict.fromkeys((0, min(1, index - 1), index // 2, index - 1)):
                yield [*indices[:second], smaller, *indices[second + 1 :]]
            for at in (second - 1, second):
                if first < at < len(choices) - 1 and choices[at][1] == choices[at + 1][1] > 1:
                    yield [*indices[:at], indices[at + 1], indices[at], *indices[at + 2 :]]


def _moves_in_step(choices: list[Choice], large: list[int]) -> Iterator[list[int]]:
    """Lowers one number, and keeps its difference, its ratio or its sum with a later one."""
    for first in large:
        for second in (position for position in range(first + 1, len(choices)) if choices[position][1] > _FEW_OPTIONS):
            one, other = choices[first][0], choices[second][0]
            for step in _powers_of_two(one) if other else ():
                for follower in dict.fromkeys((other - step, other * (one - step) // one, other + step)):
                    indices = [index for index, _ in choices]
                    indices[first], indices[second] = one - step, max(follower, 0)
                    yield indices


def _powers_of_two(most: int) -> list[int]:
    """The largest first."""
    return [1 << bit for bit in reversed(range(most.bit_length()))]


def _complexity(choices: list[Choice]) -> tuple[int, list[int]]:
    return len(choices), [index for index, _ in choices]
