"""The program family: a small graph of tensor operations and casts."""

import re
from collections.abc import Sequence
from functools import lru_cache
from math import prod

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.errors import BadInput, unknown
from stridefuzz.oracles.case.operation import Operation
from stridefuzz.oracles.case.program.sizes import Symbol, most, of
from stridefuzz.oracles.case.program.steps import AnyStep
from stridefuzz.oracles.case.program.types import Type, require

# Far above what is drawn. Sizes are formulas, which can double in length with each step.
MAX_STEPS, MAX_RANK, MAX_FORMULA = 64, 12, 2000
#: Of any value, so that the oracle's memory is bounded also between the inputs and the results.
MAX_ELEMENTS = 1 << 24
# Symbols become names in generated source.
_SYMBOL = re.compile("n[0-9]{1,3}")


class Input(Struct, frozen=True, forbid_unknown_fields=True):
    dtype: str
    #: Numbers, and names of symbols.
    shape: tuple[int | str, ...]


class Graph(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, cache_hash=True):
    """What is compiled. Its values are numbered: first the inputs, then one for each step."""

    inputs: tuple[Input, ...]
    steps: tuple[AnyStep, ...]
    results: tuple[int, ...]
    symbols: tuple[Symbol, ...] = ()

    @property
    def types(self) -> tuple[Type, ...]:
        """Of each value. Raises `BadInput` if a step is not valid."""
        return _types(self)

    @property
    def ports(self) -> list[Type]:
        """The types of the inputs and then of the results, which is the order of a case's buffers."""
        types = self.types
        return [*types[: len(self.inputs)], *(types[result] for result in self.results)]

    def numbered_steps(self) -> list[tuple[int, AnyStep]]:
        return list(enumerate(self.steps, len(self.inputs)))

    def name(self, value: int) -> str:
        return f"in{value}" if value < len(self.inputs) else f"v{value - len(self.inputs)}"

    def spell(self, step: AnyStep) -> str:
        settings = [
            f"{field.name}={getattr(step, field.name)!r}"
            for field in msgspec.structs.fields(step)[1:]
            if field.required or getattr(step, field.name) != field.default
        ]
        return f"{step.kind}({', '.join([*map(self.name, step.operands), *settings])})"


@lru_cache(maxsize=1024)
def _types(graph: Graph) -> tuple[Type, ...]:
    symbols = {symbol.name: of(symbol) for symbol in graph.symbols}
    types: list[Type] = []
    for entry in graph.inputs:
        for size in entry.shape:
            if isinstance(size, str) and size not in symbols:
                raise unknown("symbol", size, symbols)
            require(isinstance(size, str) or size >= 0, "an input has a negative size")
        types.append(_bounded(Type(entry.dtype, tuple(symbols[s] if isinstance(s, str) else s for s in entry.shape))))
    for step in graph.steps:
        try:
            require(all(0 <= operand < len(types) for operand in step.operands), "an operand is no earlier value")
            types.append(_bounded(step.result(*(types[operand] for operand in step.operands))))
        except BadInput as error:
            raise BadInput(f"{graph.name(len(types))} = {graph.spell(step)}: {error}") from None
    return tuple(types)


def _bounded(value: Type) -> Type:
    require(value.rank <= MAX_RANK, f"a value has {value.rank} axes; the limit is {MAX_RANK}")
    require(len(str(value)) <= MAX_FORMULA, f"a shape's formula is longer than the limit of {MAX_FORMULA} characters")
    elements = prod(max(most(size), 1) for size in value.shape)
    require(elements <= MAX_ELEMENTS, f"{value} may have {elements:,} elements; the limit is {MAX_ELEMENTS:,}")
    return value


class Program(Operation, frozen=True, tag="program"):
    """A graph at one size. The case's buffers are its inputs and then its results, dense and row-major."""

    graph: Graph
    #: The value of each symbol.
    sizes: tuple[int, ...] = ()

    @property
    def bindings(self) -> dict[str, int]:
        return {symbol.name: size for symbol, size in zip(self.graph.symbols, self.sizes, strict=True)}

    @property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        """Of each buffer."""
        return _shapes(self)

    def buffers(self, align: int, values: Sequence[tuple[int, ...]] = ()) -> tuple[Buffer, ...]:
        """The buffers of a case. `values` are the explicit ones of the first inputs."""
        inputs = len(self.graph.inputs)
        return tuple(
            Buffer(
                f"in{slot}", port.dtype, prod(shape), "input", align, values=values[slot] if slot < len(values) else ()
            )
            if slot < inputs
            else Buffer(f"out{slot - inputs}", port.dtype, prod(shape), "output", align)
            for slot, (port, shape) in enumerate(zip(self.graph.ports, self.shapes, strict=True))
        )

    def validate(self, buffers: Sequence[Buffer]) -> None:
        graph = self.graph
        require(len(graph.steps) <= MAX_STEPS, f"the program has {len(graph.steps)} steps; the limit is {MAX_STEPS}")
        require(len(graph.inputs) + len(graph.results) == len(buffers), "each input and result needs one buffer")
        require(
            len(self.sizes) == len(graph.symbols) == len({s.name for s in graph.symbols}), "each symbol needs one size"
        )
        used = {size for entry in graph.inputs for size in entry.shape}
        for symbol, size in zip(graph.symbols, self.sizes, strict=True):
            require(bool(_SYMBOL.fullmatch(symbol.name)), f"a symbol is named like n0, not {symbol.name!r}")
            require(symbol.name in used, f"{symbol.name} is the size of no input")
            require(0 <= symbol.least <= size <= symbol.most, f"{symbol.name} = {size} is out of its range")
        values = range(len(graph.types))
        require(bool(graph.results) and all(result in values for result in graph.results), "a result is no value")
        for buffer, wanted in zip(buffers, self.buffers(1), strict=True):
            fits = replace(buffer, align=1, values=()) == wanted
            require(fits, f"{buffer.name} must be the {wanted.role} {wanted.name}, of {wanted.length} x {wanted.dtype}")

    def describe(self) -> str:
        graph, types = self.graph, self.graph.types
        inputs = ", ".join(f"{graph.name(value)}: {types[value]}" for value in range(len(graph.inputs)))
        sizes = ", ".join(f"{name} = {size}" for name, size in self.bindings.items())
        return "\n".join(
            [
                f"program({inputs})" + (f" at {sizes}" if sizes else ""),
                *(f"  {graph.name(v)}: {types[v]} = {graph.spell(step)}" for v, step in graph.numbered_steps()),
                *(f"  out{position} = {graph.name(value)}" for position, value in enumerate(graph.results)),
            ]
        )


@lru_cache(maxsize=1024)
def _shapes(program: Program) -> tuple[tuple[int, ...], ...]:
    """Drawing, the oracle and the backend all ask, for each placement."""
    bindings = program.bindings
    return tuple([port.at(bindings) for port in program.graph.ports])
