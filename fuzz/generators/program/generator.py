"""Draws programs for a compiler: mostly graphs, and some sweeps of one cast."""

from abc import abstractmethod
from functools import cache

import numpy as np
from msgspec import Struct

from stridefuzz.draw.generator import Generator, Traits
from stridefuzz.generators.program import features as program_features
from stridefuzz.generators.program.casts import Sweep
from stridefuzz.generators.program.draft import Domain, Drawing
from stridefuzz.generators.program.graphs import draw_graph
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Program
from stridefuzz.oracles.case.program.steps import Cast
from stridefuzz.oracles.case.program.types import Type, require
from stridefuzz.oracles.meaning import casts

#: What IREE and TVM assume of every tensor.
ALIGN = 64
_SWEEPS = 0.18


class _Kernel(Struct):
    knobs: Knobs
    body: Drawing | Sweep


class ProgramGenerator(Generator[_Kernel]):
    trips_title = "operations"

    @abstractmethod
    def knobs(self, draw: Draw) -> Knobs:
        """Draws how the program is built. Defaults are left out."""

    @abstractmethod
    def domain(self, knobs: Knobs) -> Domain: ...

    @abstractmethod
    def may_refuse(self, graph: Graph, knobs: Knobs) -> bool: ...

    def kernel(self, draw: Draw) -> _Kernel:
        with draw.span("knobs"):
            knobs = self.knobs(draw)
        domain = self.domain(knobs)
        sweep = _draw_sweep(draw, domain) if draw.flag(_SWEEPS) else None
        return _Kernel(knobs, sweep or draw_graph(draw, domain))

    def case(self, draw: Draw, kernel: _Kernel) -> Case[Program]:
        if isinstance(kernel.body, Sweep):
            case = kernel.body.draw_case(draw, kernel.knobs, ALIGN)
            program, buffers = case.op, case.buffers
        else:
            graph = kernel.body.graph
            is_moderate = any(isinstance(step, Cast) for step in graph.steps) and draw.flag(0.6)
            with draw.span("sizes"):
                program = Program(graph, tuple([draw.size(symbol.least, symbol.most) for symbol in graph.symbols]))
            values = kernel.body.values(program)
            if is_moderate:
                values = [given or _moderate(entry.dtype) for given, entry in zip(values, graph.inputs, strict=True)]
            buffers = program.buffers(ALIGN, values)
        return Case(program, buffers, kernel.knobs, self.may_refuse(program.graph, kernel.knobs))

    def admit(self, case: Case[Program]) -> None:
        graph, domain = case.op.graph, self.domain(case.knobs)
        types = graph.types
        require(all(buffer.align >= ALIGN for buffer in case.buffers), f"each buffer must be aligned to {ALIGN} bytes")
        for value in types:
            require(value.dtype in domain.dtypes, f"the target has no {value.dtype} with these knobs")
        for step in graph.steps:
            operands = [types[operand] for operand in step.operands]
            require(domain.has(step, *operands), f"the target has no {graph.spell(step)}")

    def traits(self, case: Case[Program]) -> Traits:
        return program_features.traits(case)

    def signature(self, case: Case[Program]) -> frozenset[str]:
        return program_features.signature(case) | {f"{name}={value}" for name, value in case.knobs.items()}


def _draw_sweep(draw: Draw, domain: Domain) -> Sweep | None:
    # Most of the work in a cast, and so most of the bugs, is in rounding to a float.
    source, target = domain.draw_dtype(draw, (3, 6, 2, 1)), domain.draw_dtype(draw, (2, 4, 4, 1))
    if source == target or not domain.has(Cast((0,), target), Type(source, (2,))):
        return None
    sweep = Sweep(source, target)
    return Sweep(source, target, sweep.draw_length(draw)) if draw.flag(0.3) else sweep


@cache
def _moderate(dtype: str) -> tuple[int, ...]:
    """Values that most casts keep apart. Of random bits, most would overflow or vanish."""
    numbers = (np.arange(1, 62) * 37 % 61 - 12) * 1.375
    numbers = np.fmod(numbers, 6) if DTYPES[dtype].bits == 4 else numbers
    numbers = np.abs(numbers) if dtype.startswith("u") else numbers
    return tuple(casts.cast(DTYPES["f64"], DTYPES[dtype], numbers.view(np.uint64)).tolist())
