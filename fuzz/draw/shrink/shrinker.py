"""Keeps the smallest failing case, and decides what to try next."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from math import inf

from msgspec.structs import replace

from stridefuzz.draw.generator import Generator
from stridefuzz.draw.sequence import KERNEL, draw_case
from stridefuzz.draw.shrink import moves
from stridefuzz.draw.shrink.handover import hand_to_hypothesis
from stridefuzz.draw.shrink.pins import pinned, pins_to_try, plainest, written_out
from stridefuzz.draw.sources import Choice, RecordingDraw, replay
from stridefuzz.oracles.blame.verdict import Verdict
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.model import Case

# Hypothesis takes time with the square of the choices: seconds for 50 of them, where our own passes take a tenth.
_MOST_FOR_HYPOTHESIS = 30
# Tries at making the values of one input plain.
_MOST_SIMPLIFICATIONS = 300


class OutOfTime(BaseException):
    """Ends a shrink. Hypothesis would take an `Exception` for another failure."""


class Shrinker:
    """`fails` gives the verdict on a case that shows the same bug.

    A few tries at each choice bring most of the gain. The search after those may ask for `spare_builds` more kernels.
    """

    def __init__(
        self,
        generator: Generator,
        case: Case,
        indices: Sequence[int],
        fails: Callable[[Case], Verdict | None],
        spare_builds: float = inf,
    ) -> None:
        self._generator, self._fails, self._spare_builds = generator, fails, spare_builds
        self._verdicts: dict[Case, Verdict | None] = {}
        self.case, self._best, self._cut = case, replay(indices), 1.0
        self._unpinned = draw_case(generator, self._best, case.seed, case.data, case.data_seed)
        self._pins = self._pins_of(case)
        if pinned(self._unpinned, self._pins) != case:
            raise Untested("its recorded choices no longer draw this case, so it cannot be shrunk")
        self._kernels, self._most_kernels = {_kernel(self._best)}, inf

    @property
    def choices(self) -> list[Choice]:
        return self._best.choices

    def run(self) -> None:
        with contextlib.suppress(OutOfTime):
            if self.case.data_seed or any(pin.values[1:] for pin in self._pins):
                self._takes(replace(self._unpinned, data_seed=0))
            self._shrink_choices()
            plain = (self._unpinned.with_plain_data(data.plain_seed(data.mix(sample))) for sample in range(3))
            if not all(map(self._verdict, plain)):
                self._pin_a_value()
                if self.case.data_seed or self._pins:
                    self._shrink_data()

    def _pins_of(self, case: Case) -> list[Buffer]:
        pairs = zip(case.buffers, self._unpinned.buffers, strict=False)
        return [buffer for buffer, drawn in pairs if buffer.values and drawn.is_free]

    def _takes(self, case: Case) -> bool:
        """Whether a case that differs from the best in its data alone fails. It is then the best."""
        if self._verdict(case) is None:
            return False
        self.case, self._pins = case, self._pins_of(case)
        self._unpinned = replace(self._unpinned, data_seed=case.data_seed)
        return True

    def _verdict(self, case: Case) -> Verdict | None:
        if case not in self._verdicts:
            self._verdicts[case] = self._fails(case)
        return self._verdicts[case]

    def _still_fails(self, draw: RecordingDraw) -> bool:
        """Whether the case that `draw` gives is simpler than the best, or as simple, and fails. It is then the best."""
        try:
            unpinned = draw_case(self._generator, draw, self.case.seed, self.case.data, self.case.data_seed)
        except BadInput:
            return False
        case = pinned(unpinned, self._pins, self._cut)
        if _complexity(draw) > _complexity(self._best):
            return False
        if case not in self._verdicts and _kernel(draw) not in self._kernels:
            if len(self._kernels) >= self._most_kernels:
                return False
            self._kernels.add(_kernel(draw))
        if self._verdict(case) is None:
            return False
        self._kernels.add(_kernel(draw))
        self.case, self._best, self._unpinned = case, draw, unpinned
        self._pins = self._pins_of(case)
        return True

    def _improves(self, draws: Iterable[RecordingDraw]) -> bool:
        """Tries them until one is the best."""
        before = self.choices
        return any(self._still_fails(draw) and self.choices != before for draw in draws)

    def _shrink_choices(self) -> None:
        self._most_kernels = inf
        self._try_each_choice()
        self._most_kernels = len(self._kernels) + self._spare_builds
        self._search()

    def _try_each_choice(self) -> None:
        """Spends a few builds on each choice of the kernel, the most rewarding first. Other choices cost none."""
        for lowering in (moves.to_lowest, moves.by_half, moves.to_lowest):
            self._drop_parts()
            self._lower_each(moves.by_any_step, start=len(_kernel(self._best)))
            self._lower_each(lowering, start=0)

    def _search(self) -> None:
        while True:
            if len(self.choices) <= _MOST_FOR_HYPOTHESIS:
                hand_to_hypothesis(self.choices, self._still_fails)
            before = self.choices
            self._drop_parts()
            self._lower_each(moves.by_any_step, start=0)
            if self.choices == before and not self._improves(moves.of_pairs(self._best)):
                return

    def _drop_parts(self) -> None:
        """Where a generator marks no spans, and Hypothesis is too slow to find its parts, they are guessed."""
        if len(self._best.spans) > 1:
            for span in reversed(self._best.spans):
                self._improves([moves.without_span(self._best, span)])
        elif len(self.choices) > _MOST_FOR_HYPOTHESIS:
            for position in range(len(self.choices)):
                self._improves(moves.without_guessed_part(self._best, position))

    def _lower_each(self, lowering: Callable[[int], Iterable[int]], start: int) -> None:
        while start < len(self.choices):
            if not self._improves(moves.of_one(self._best, start, lowering)):
                start += 1

    def _loose_slots(self) -> list[int]:
        """Of the inputs whose data is ours to choose, and is not one value yet."""
        buffers = zip(self.case.buffers, self._unpinned.buffers, strict=True)
        return [slot for slot, (buffer, drawn) in enumerate(buffers) if drawn.is_free and len(buffer.values) != 1]

    def _with(self, *pins: Buffer) -> Case:
        return pinned(self._unpinned, [*self._pins, *pins])

    def _pin_a_value(self) -> None:
        case, choices, verdict = self.case, self.choices, self._verdict(self.case)
        for pin in pins_to_try(case, self._loose_slots(), verdict.symptoms[0].element if verdict else None):
            if self._takes(self._with(pin)):
                self._shrink_choices()
                if self.choices == choices and pin.length > 1 and not case.data_seed and not self._pins_of(case):
                    self._takes(case)
                return

    def _shrink_data(self) -> None:
        """For a bug that needs some pattern: cuts out what lies round that, and makes the rest plain."""
        if not self._takes(self._with(*written_out(self.case, self._loose_slots()))):
            return
        for self._cut in (0.0, 0.5, 1.0, 0.0, 0.5, 1.0):
            self._lower_each(moves.by_any_step, start=0)
        for pin in self._pins:
            self._simplify(pin)

    def _simplify(self, pin: Buffer) -> None:
        plain, parts = plainest(pin), deque([range(len(pin.values))])
        for _ in range(_MOST_SIMPLIFICATIONS):
            if not parts:
                break
            part, values = parts.popleft(), pin.values
            simpler = replace(pin, values=(*values[: part.start], *[plain] * len(part), *values[part.stop :]))
            if self._takes(self._with(simpler)):
                pin = simpler
            elif part[1:]:
                parts += part[: len(part) // 2], part[len(part) // 2 :]


def _kernel(draw: RecordingDraw) -> tuple[int, ...]:
    return tuple(index for address, index in draw.indices().items() if address[0][0] == KERNEL)


def _complexity(draw: RecordingDraw) -> tuple[int, list[int]]:
    return len(draw.choices), [index for index, _ in draw.choices]
