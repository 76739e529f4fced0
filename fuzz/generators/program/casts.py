"""Draws programs of one cast, which sweep the values that matter for its pair of types."""

from msgspec import Struct

from stridefuzz.generators.program.cast_inputs import EXHAUSTIVE_BITS, cast_inputs
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.sizes import Symbol
from stridefuzz.oracles.case.program.steps import Cast

_LONGEST = 1 << EXHAUSTIVE_BITS
# The powers of two that a sweep's length starts from. The last is the whole sweep, which must be common.
_POWERS = range(EXHAUSTIVE_BITS + 1)
_POWER_WEIGHTS = [1] * EXHAUSTIVE_BITS + [2]


class Sweep(Struct, frozen=True):
    source: str
    target: str
    #: None leaves the length to each run.
    length: int | None = None

    def draw_length(self, draw: Draw) -> int:
        """Often all the values at once; otherwise any number, so that vector loops and their tails both run."""
        total = len(cast_inputs(DTYPES[self.source], DTYPES[self.target]))
        power = 1 << draw.choice(_POWERS, _POWER_WEIGHTS)
        length = min(power + draw.integer(0, 7) % power, total)
        return length + length % self._unit

    @property
    def _unit(self) -> int:
        """The fewest elements that fill whole bytes."""
        return 2 if 4 in (DTYPES[self.source].bits, DTYPES[self.target].bits) else 1

    def draw_case(self, draw: Draw, knobs: Knobs, align: int) -> Case[Program]:
        """The window is drawn by its end, which a shrink lowers onto the first wrong value before it shortens it."""
        values = cast_inputs(DTYPES[self.source], DTYPES[self.target])
        stop = min(draw.integer(1, len(values) * 3 // 2), len(values))
        length = self.draw_length(draw) if self.length is None else self.length
        window = values[:1] * (length - stop) + values[max(stop - length, 0) : stop]
        symbols = (Symbol("n0", 1, _LONGEST),) if self.length is None else ()
        graph = Graph((Input(self.source, ("n0" if symbols else length,)),), (Cast((0,), self.target),), (1,), symbols)
        program = Program(graph, (length,) if symbols else ())
        return Case(program, program.buffers(align, [window]), knobs)
