"""The numbered cases of a campaign. Case i depends on the generator, the seed and i alone."""

from collections.abc import Iterator

from msgspec import Struct

from stridefuzz.draws import Choice, RandomDraw, Swarm
from stridefuzz.generators.base import Generator
from stridefuzz.oracles.case.buffer import Placement
from stridefuzz.oracles.case.data import mix
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.model import Case

_PLACEMENT_TRIES = 4


def draw_case(generator: Generator, draw: Draw, seed: int) -> Case:
    """One whole case from one source of choices, in the order in which a campaign records them."""
    case = generator.case(draw, generator.kernel(draw))
    return _finish(case, seed, _draw_placements(generator, draw, case))


def _draw_placements(generator: Generator, draw: Draw, case: Case) -> tuple[Placement, ...]:
    return tuple([draw.placement(buffer.align) for buffer in case.buffers]) if generator.placements else ()


def _finish(case: Case, seed: int, placements: tuple[Placement, ...]) -> Case:
    return Case(case.op, case.buffers, case.knobs, case.may_refuse, seed, placements)


class Shape(Struct):
    """Neighbouring cases that differ in their placements. Those with one seed share an expectation."""

    #: The number of the first.
    start: int
    cases: list[Case]
    _shared_choices: list[Choice]
    _own_choices: list[list[Choice]]

    def choices(self, index: int) -> list[Choice]:
        return self._shared_choices + self._own_choices[index - self.start]


class Sequence:
    def __init__(self, generator: Generator, seed: int) -> None:
        self._generator, self._seed = generator, seed
        self.per_kernel = generator.shapes * max(generator.placements, 1)
        self.per_batch = generator.kernels * self.per_kernel

    def shapes(self, start: int, stop: int) -> Iterator[Shape]:
        """The shapes that hold the cases from `start` up to `stop`."""
        generator = self._generator
        for kernel_start in range(start - start % self.per_kernel, stop, self.per_kernel):
            swarm = Swarm(mix(self._seed, 0, kernel_start // self.per_batch))
            kernel_draw = RandomDraw(mix(self._seed, 1, kernel_start), swarm)
            kernel = generator.kernel(kernel_draw)
            per_shape = max(generator.placements_at(kernel_start), 1)
            first = max(kernel_start, start - start % per_shape)
            for shape_start in range(first, min(kernel_start + self.per_kernel, stop), per_shape):
                draw = RandomDraw(mix(self._seed, 2, shape_start), swarm)
                draw.choices += kernel_draw.choices
                draw.sizes += kernel_draw.sizes
                yield self._place(generator.case(draw, kernel), draw, shape_start, per_shape)

    def _place(self, case: Case, draw: RandomDraw, start: int, count: int) -> Shape:
        shape = Shape(start, [], draw.choices, [])
        seed, used = draw.bits(48), set()
        for _ in range(count):
            for _ in range(_PLACEMENT_TRIES):
                draw.choices = []
                placements = _draw_placements(self._generator, draw, case)
                if placements not in used:
                    break
            else:
                # There are too few placements to go round, so other data makes this execution distinct.
                seed = draw.bits(48)
            used.add(placements)
            shape.cases.append(_finish(case, seed, placements))
            shape._own_choices.append(draw.choices)
        return shape
