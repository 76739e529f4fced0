"""The numbered cases of a campaign. Case i depends on the generator, the seed and i alone."""

from collections.abc import Iterator
from functools import lru_cache
from math import gcd

from msgspec import Struct

from stridefuzz.draw.generator import Generator
from stridefuzz.draw.placements import Row, draw_in_classes, draw_placements, placement_choice
from stridefuzz.draw.sources import Choice, RandomDraw, Swarm
from stridefuzz.draw.variations import Variations, data_seeds, page_of
from stridefuzz.oracles.case.data import Style, mix
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.model import Case

#: The span of the choices that decide what is built.
KERNEL = "kernel"
#: Of the cases with float inputs, the share in which those hold ordinary numbers.
ORDINARY_SHARE = 1 / 3
# Of the shapes whose inputs may have structure, the share in which the first case has it too.
_STRUCTURED_SHARE = 0.4
# Before this case number, each shape runs once.
_WIDE = 128
# From there on it runs this often, which doubles whenever the campaign has grown fourfold since this many cases.
_SHALLOW, _DEEPENING = 16, 1 << 10
_FIRST_RUN, _LONGEST_RUN = 64, 512
_swarm = lru_cache(maxsize=2)(Swarm)


def draw_case(generator: Generator, draw: Draw, seed: int, data: Style = "patterns", data_seed: int = 0) -> Case:
    """One whole case from one source of choices, in the order in which a campaign records them."""
    with draw.span(KERNEL):
        kernel = generator.kernel(draw)
    case = generator.case(draw, kernel)
    placements = tuple([draw.placement(buffer.align) for buffer in case.buffers]) if generator.placements else ()
    return _placed(case, seed, data, data_seed, [placements])[0]


def _placed(case: Case, seed: int, data: Style, data_seed: int, rows: list[Row]) -> list[Case]:
    op, buffers, knobs, may_refuse = case.op, case.buffers, case.knobs, case.may_refuse
    return [Case(op, buffers, knobs, may_refuse, seed, row, data, (), data_seed) for row in rows]


class Shape(Struct):
    """Neighbouring cases that differ in their placements and data."""

    #: The number of the first.
    start: int
    cases: list[Case] | Variations
    _shared_choices: list[Choice]

    def choices(self, index: int) -> list[Choice]:
        case = self.cases[index - self.start]
        aligns = (buffer.align for buffer in case.buffers)
        return [*self._shared_choices, *map(placement_choice, case.placements, aligns)]


class Sequence:
    def __init__(self, generator: Generator, seed: int) -> None:
        self._generator, self._seed = generator, seed
        #: In which work is handed out. A campaign's first batches are smaller, and later ones may be larger.
        self.per_kernel = generator.shapes * max(generator.placements, 1)
        self.per_batch = generator.kernels * self.per_kernel
        self._phase = mix(seed, 3)
        # A step of the ramp must fall between two batches, and fewer placements must not mean more builds.
        self._ramps = generator.shapes > 1 and _WIDE % (_SHALLOW * generator.kernels * generator.shapes) == 0

    def batch(self, index: int) -> range:
        """The cases that share their swarm with this one, and that a backend prepares at once."""
        size = self._generator.kernels * self._generator.shapes * self._per_shape(index)
        return range(index - index % size, index - index % size + size)

    def drawn_with(self, index: int) -> int:
        """Where the cases end that are drawn before this one runs. A campaign's first ones wait for few others."""
        stop = self.batch(index).stop
        return min(stop, 1 << index.bit_length()) if self._ramps else stop

    def shapes(self, start: int, stop: int) -> Iterator[Shape]:
        """The shapes that hold the cases from `start` up to `stop`."""
        generator = self._generator
        while start < stop:
            per_shape = self._per_shape(start)
            kernel_start = start - start % (generator.shapes * per_shape)
            kernel_stop = kernel_start + generator.shapes * per_shape
            batch = self.batch(start)
            swarm = Swarm(mix(self._seed, 0, batch.start // len(batch)))
            kernel_draw = RandomDraw(mix(self._seed, 1, kernel_start), swarm)
            kernel_draw.turn = self._phase, kernel_start // self.per_kernel
            kernel = generator.kernel(kernel_draw)
            for shape_start in range(start - start % per_shape, min(kernel_stop, stop), per_shape):
                swarm = self._swarm_of_run(shape_start) if generator.specialised_to else swarm
                draw = RandomDraw(mix(self._seed, 2, shape_start), swarm)
                draw.choices += kernel_draw.choices
                draw.sizes += kernel_draw.sizes
                yield self._place(
                    generator.case(draw, kernel), draw, swarm, range(shape_start, shape_start + per_shape)
                )
            start = kernel_stop

    def _per_shape(self, index: int) -> int:
        """Most bugs need a shape and few its data or placement, so a campaign starts wide and only then goes deep."""
        if self._ramps and index < _WIDE:
            return 1
        cases = self._generator.depth.cases
        return gcd(cases, _SHALLOW << max((index // _DEEPENING).bit_length() - 1, 0) // 2) if self._ramps else cases

    def _swarm_of_run(self, index: int) -> Swarm:
        """Runs of cases that share builds start as single shapes, and grow with the campaign."""
        length = min(1 << index.bit_length() - 4, _LONGEST_RUN) if index >= _FIRST_RUN else 1
        return _swarm(mix(self._seed, 4, index - index % length))

    def _place(self, case: Case, draw: RandomDraw, swarm: Swarm, numbers: range) -> Shape:
        generator, seed, rows = self._generator, draw.bits(48), list[Row]([()])
        aligns, unit = tuple([buffer.align for buffer in case.buffers]), generator.specialised_to
        page = None
        is_varied = generator.has_structure and (len(numbers) == 1 or generator.depth.has_new_data)
        if unit:
            rows = [draw_in_classes(draw, swarm, aligns, unit)]
        elif generator.placements and aligns and is_varied:
            page = page_of(self._seed, aligns, numbers)
            rows = [page.rows[page.place_of(numbers.start)]]
        elif generator.placements and aligns:
            rows = draw_placements(draw.random, aligns, numbers, self._phase)
        data: Style = "ordinary" if case.has_float_inputs and draw.random() < ORDINARY_SHARE else "patterns"
        is_structured = generator.has_structure and draw.random() < _STRUCTURED_SHARE
        structure = data_seeds(self._seed, numbers.start, draw.bits(29))[0] if is_structured else 0
        cases = _placed(case, seed, data, structure, rows)
        if is_varied:
            return Shape(numbers.start, Variations(cases[0], numbers, page, self._seed), draw.choices)
        # Where there are too few placements to go round, other data makes the executions distinct.
        while missing := len(numbers) - len(cases):
            cases += _placed(case, draw.bits(48), data, 0, rows[:missing])
        return Shape(numbers.start, cases, draw.choices)
