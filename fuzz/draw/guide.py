"""Searches for cases that take a kernel where it has not been, by changing the choices and the data of earlier ones.

Its runs are traced and checked, but not judged. What it finds depends on its seed and its first cases alone.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from random import Random

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.guide.tracer import Material, News, Tracer
from stridefuzz.draw.generator import Generator
from stridefuzz.draw.sequence import draw_case
from stridefuzz.draw.sources import RandomDraw, RecordingDraw, Swarm
from stridefuzz.draw.steering import SizedDraw, nudged, towards_operands
from stridefuzz.draw.stretches import Stretch
from stridefuzz.draw.variations import data_seeds
from stridefuzz.oracles.case.call import Call, Scalar
from stridefuzz.oracles.case.data import mix
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import StridefuzzError
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.probe import Probe
from stridefuzz.oracles.case.structure import are_in

# In nanoseconds, as they are reckoned: to draw a case, to make it and each of its bytes ready, and the runs of a turn.
_DRAW, _AIM, _BYTE, _TURN = 80_000, 120_000, 3, 400_000
_MOST_RUNS_IN_A_TURN = 1024
# The shares of turns that draw a case afresh, and that change the choices of an earlier one.
_FRESH, _OTHER_CHOICES = 0.2, 0.3
# Half of all turns go to the latest few cases, which have come furthest.
_LATEST = 6
_MOST_KEPT, _MOST_BYTES = 2048, 1 << 18
# If no run has had an edge after so many seconds, the kernel lies in code that is not traced.
_UNTRACED = 0.004
_FURTHER = News.EDGE | News.EQUAL | News.FAILURE | News.ENDLESS


class Lead(Struct):
    """A case, with the bytes of its inputs by slot."""

    case: Case
    choices: list[int]
    data: dict[int, bytes]
    #: The data is no longer what the case's seeds give.
    is_changed: bool = False
    #: A comparison has led to its choices; it has reached an edge or an equality.
    is_steered: bool = False
    is_further: bool = False
    #: By slot, the byte at which the data was last changed.
    focus: dict[int, int] = {}
    comparisons: np.ndarray | None = None

    def take_data_of(self, other: "Lead") -> None:
        """As far as it fits. What the latest change has gained is not cut off."""
        for slot, (new, old) in enumerate(zip(self.case.buffers, other.case.buffers, strict=False)):
            if new.is_free and old.is_free and (new.dtype, new.domain) == (old.dtype, old.domain):
                size, at, width = len(self.data[slot]), other.focus.get(slot, 0), DTYPES[new.dtype].pattern.itemsize
                skipped = max((at - size // 2) // width * width, 0) if at + width >= size else 0
                kept = other.data[slot][skipped : skipped + size]
                self.data[slot], self.focus[slot] = kept + self.data[slot][len(kept) :], at - skipped
                self.is_changed = True

    def written_out(self) -> Case:
        """With its data as explicit values, as far as the buffers may hold those."""
        buffers = list(self.case.buffers)
        for slot, buffer in enumerate(buffers if self.is_changed else ()):
            if buffer.is_free and buffer.length:
                dtype = DTYPES[buffer.dtype]
                patterns = dtype.unpack(self.data[slot])[: buffer.length]
                patterns = np.where(are_in(buffer.domain, dtype, patterns), patterns, self.case.input_elements(slot))
                buffers[slot] = replace(buffer, values=tuple(patterns.tolist()))
        return replace(self.case, buffers=tuple(buffers))


class Guide:
    def __init__(
        self, generator: Generator, seed: int, start: int, stretch: Stretch, probe: Callable[[Case], Probe | None]
    ) -> None:
        """`seed` is the campaign's, and `start` the number of the first case that the search may replace."""
        self._generator, self._stretch, self._probe = generator, stretch, probe
        self._dice, self._swarm, self.tracer = Random(mix(seed, 7, start)), Swarm(mix(seed, 7, start)), Tracer()
        # The data of the cases before it has been made already.
        self._data_seeds = partial(data_seeds, seed, start - 1)
        self._leads: list[Lead] = []
        self._variants: set[Hashable] = set()
        self._spent = self._gained = 0.0

    def search(self, starts: Sequence[tuple[Case, list[int]]]) -> Iterator[tuple[Lead, News]]:
        """It keeps to the variants of the cases that it starts from, unless a comparison points to another."""
        self._first, stretch, dice = starts[0], self._stretch, self._dice
        for case, choices in starts:
            self._variants.add(self._variant(case))
            yield from self._turn(self._start(case, choices), 1)
        self._most_variants = len(self._variants) + stretch.variants - 1
        while self.seconds < min(stretch.patience + 3 * self._gained, stretch.most):
            roll = dice.random()
            if not self._leads and self.seconds > _UNTRACED:
                return
            if roll < _FRESH or not self._leads:
                yield from self._turn(self._fresh(), 1)
                continue
            lead = dice.choice(self._leads[-_LATEST:] if dice.random() < 0.5 else self._leads)
            has_data = any(buffer.is_free and buffer.length for buffer in lead.case.buffers)
            if roll < _FRESH + _OTHER_CHOICES or not has_data:
                yield from self._turn(self._with_other_choices(lead), 1)
            else:
                yield from self._turn(lead, _MOST_RUNS_IN_A_TURN)

    def variations(self, most: int) -> Iterator[Lead]:
        """Of the cases that only changed data has led to: a wrong value there may need other data still."""
        for lead in [lead for lead in reversed(self._leads) if lead.is_changed and lead.is_further][: max(most, 0)]:
            if self._aim(lead):
                self.tracer.search(range(1))
                self.tracer.search(range(1, 2))
                yield replace(lead, data=self.tracer.data())

    @property
    def seconds(self) -> float:
        return (self._spent + self.tracer.spent) / 1e9

    def _turn(self, lead: Lead | None, most_runs: int) -> Iterator[tuple[Lead, News]]:
        if not (lead and self._aim(lead)):
            return
        tracer, runs = self.tracer, range(1)
        while runs:
            before = tracer.spent
            last, news = tracer.search(runs)
            if not last:
                lead.comparisons = tracer.comparisons()
                runs = range(min(int(_TURN / (tracer.spent - before)) + 2, most_runs))
            runs = range(last + 1, runs.stop)
            if news:
                found = replace(lead, data=tracer.data(), focus=tracer.focus(), is_changed=True) if last % 16 else lead
                found.is_further = bool(news & _FURTHER)
                if not news & News.ENDLESS and len(self._leads) < _MOST_KEPT:
                    self._leads.append(found)
                self._gained = self.seconds if news & _FURTHER else self._gained
                yield found, news

    def _aim(self, lead: Lead) -> bool:
        case = lead.case
        self._spent += _AIM + _BYTE * min(case.nbytes, _MOST_BYTES)
        if case.nbytes > _MOST_BYTES or self._variant(case) not in self._variants or not (probe := self._probe(case)):
            return False
        other = _data_of(replace(case, data_seed=self._data_seed()))
        materials = [
            Material(slot, content, other[slot] if case.buffers[slot].is_free else None, lead.focus.get(slot, 0))
            for slot, content in lead.data.items()
            if not case.op.contracts[slot].links
        ]
        self.tracer.aim(probe, case.buffers, materials, self._dice.getrandbits(64))
        return True

    def _variant(self, case: Case[Call]) -> Hashable:
        """What a compiler may build a kernel anew for."""
        if not (unit := self._generator.specialised_to):
            return case.op.defines
        numbers = [leaf.value for _, leaf in case.op.leaves() if isinstance(leaf, Scalar) and type(leaf.value) is int]
        classes = [(number == 1, number % unit == 0) for number in numbers]
        buffers = [(buffer.dtype, buffer.page_offset(at) % unit == 0) for buffer, at in case.placed()]
        return case.op.defines, tuple(classes), tuple(buffers)

    def _data_seed(self) -> int:
        return self._data_seeds(self._dice.getrandbits(29))[0]

    def _draw(self, draw: Draw) -> Case | None:
        self._spent += _DRAW
        try:
            return draw_case(self._generator, draw, self._first[0].seed, "patterns", self._data_seed())
        except StridefuzzError:
            # The campaign comes to such a draw by itself, and says so.
            return None

    def _start(self, case: Case, choices: list[int]) -> Lead:
        """The explicit values of a kept case are the search's own, unless its draw function gives them."""
        drawn = draw_case(self._generator, SizedDraw(choices), case.seed, case.data, case.data_seed)
        bare, its = ([replace(buffer, values=()) for buffer in each.buffers] for each in (drawn, case))
        data = {slot: own for slot, own in _data_of(case).items() if bare == its and drawn.buffers[slot].is_free}
        return Lead(drawn, choices, _data_of(drawn) | data, is_changed=drawn != case)

    def _fresh(self) -> Lead | None:
        draw = RandomDraw(self._dice.getrandbits(48), self._swarm)
        case = self._draw(draw)
        if case and self._variant(case) not in self._variants:
            return self._with_other_choices(Lead(*self._first, {}))
        return Lead(case, [index for index, _ in draw.choices], _data_of(case)) if case else None

    def _with_other_choices(self, lead: Lead) -> Lead | None:
        self._draw(original := SizedDraw(lead.choices))
        steered = towards_operands(original, lead.comparisons, self._dice) if self._dice.random() < 0.6 else None
        draw: RecordingDraw = SizedDraw(steered or nudged(original.choices, self._dice))
        if not (case := self._draw(draw)):
            return None
        if steered and len(self._variants) < self._most_variants:
            self._variants.add(self._variant(case))
        other = Lead(case, [index for index, _ in draw.choices], _data_of(case), is_steered=bool(steered))
        if lead.data and other.data and (lead.is_changed or steered or self._dice.random() < 0.5):
            other.take_data_of(lead)
        return other


def _data_of(case: Case) -> dict[int, bytes]:
    return {
        slot: DTYPES[buffer.dtype].pack(case.input_elements(slot))
        for slot, buffer in enumerate(case.buffers)
        if buffer.role in ("input", "inout") and case.nbytes <= _MOST_BYTES
    }
