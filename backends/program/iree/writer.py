"""The body of one MLIR function, while it is being written."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
from msgspec import Struct

from stridefuzz.backends.mlir import element
from stridefuzz.backends.program.iree.knobs import IreeKnobs
from stridefuzz.backends.program.spelling import listed
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.program.sizes import Size, Symbol, as_symbol, fold
from stridefuzz.oracles.case.program.types import Type

_INDEX_OPERATIONS = {"add": "addi", "mul": "muli", "floordiv": "floordivsi", "min": "minsi", "max": "maxsi"}


def tensor(value: Type, name: str = "") -> str:
    sizes = "".join(f"{size if isinstance(size, int) else '?'}x" for size in value.shape)
    return f"tensor<{sizes}{name or element(value.dtype)}>"


def literal(dtype: str, pattern: int) -> str:
    bits = DTYPES[dtype].bits
    return f"0x{pattern:0{bits // 4}X}" if DTYPES[dtype].is_float else str(pattern - (pattern >> bits - 1 << bits))


def dense(value: Type, patterns: Sequence[int]) -> str:
    """The attribute of a static tensor that repeats some bit patterns."""
    words = np.array([literal(value.dtype, pattern) for pattern in patterns], object)
    shape = value.at({})
    text = words[0] if len(words) == 1 or 0 in shape else str(np.resize(words, shape).tolist()).replace("'", "")
    return f"dense<{text}> : {tensor(value)}"


class Value(Struct, frozen=True):
    name: str
    type: Type

    def __str__(self) -> str:
        return self.name

    @property
    def tensor(self) -> str:
        return tensor(self.type)

    @property
    def typed(self) -> str:
        return f"{self.name} : {self.tensor}"


class Writer:
    def __init__(self, inputs: Sequence[Value], knobs: IreeKnobs) -> None:
        self.knobs = knobs
        self.lines: list[str] = []
        #: The tensors that the program has so far.
        self.values = list(inputs)
        #: The indices that stand for symbols other than the sizes of inputs, such as the counters of loops.
        self.bound: dict[Symbol, str] = {}
        self._inputs = inputs
        self._counts: dict[str, int] = {}
        self._known: dict[str, str] = {}

    def define(self, stem: str, text: str) -> str:
        """Writes `%stem = text`, with a number after a stem that has been used."""
        count = self._counts[stem] = self._counts.get(stem, -1) + 1
        name = f"%{stem}_{count}" if count else f"%{stem}"
        self.lines += f"{name} = {text}".splitlines()
        return name

    def value(self, stem: str, result: Type, text: str) -> Value:
        return Value(self.define(stem, text), result)

    def once(self, stem: str, text: str) -> str:
        if text not in self._known:
            self._known[text] = self.define(stem, text)
        return self._known[text]

    @contextmanager
    def nested(self) -> Iterator[list[str]]:
        """Gives the lines of a region. What is defined there is not used outside it."""
        outer = self.lines, self._known, self.bound
        self.lines, self._known, self.bound = [], dict(self._known), dict(self.bound)
        try:
            yield self.lines
        finally:
            self.lines, self._known, self.bound = outer

    def scalar(self, dtype: str, pattern: int) -> str:
        return self.once("value", f"arith.constant {literal(dtype, pattern)} : {element(dtype)}")

    def index(self, size: Size) -> str:
        functions = {name: partial(self._combine, operation) for name, operation in _INDEX_OPERATIONS.items()}
        return fold(
            size, self._symbol, lambda number: self.once(f"c{number}", f"arith.constant {number} : index"), functions
        )

    def mixed(self, sizes: Iterable[Size]) -> str:
        """A list in which static sizes stand as numbers."""
        return listed(size if isinstance(size, int) else self.index(size) for size in sizes)

    def hidden(self, size: Size) -> str:
        """An index whose value the compiler may not use."""
        return self.define("offset", f"util.optimization_barrier {self.index(size)} : index")

    def dynamic_sizes(self, value: Type) -> list[str]:
        return [self.index(size) for size in value.shape if not isinstance(size, int)]

    def empty(self, value: Type) -> Value:
        return self.value("empty", value, f"tensor.empty({', '.join(self.dynamic_sizes(value))}) : {tensor(value)}")

    def destination(self, value: Type) -> Value:
        """The `outs` of an operation that writes every element, so that its contents must not matter."""
        alike = [other for other in self.values if other.type == value and self.knobs.reused_outs]
        return alike[-1] if alike else self.empty(value)

    def generic(
        self,
        stem: str,
        result: Type,
        operands: Sequence[Value],
        body: Callable[..., list[str]],
        reads: Sequence[Sequence[str]] = (),
    ) -> Value:
        """A `linalg.generic` over the result. `body` gets the operands' elements, and its last line defines %r.

        `reads` has, for each axis of each operand, its position as a formula in the result's, d0, d1 and so on.
        """
        axes, names = [f"d{axis}" for axis in range(result.rank)], ["%a", "%b"][: len(operands)]
        maps = [
            f"affine_map<({', '.join(axes)}) -> ({', '.join(read)})>"
            for read in [*(reads or [axes] * len(operands)), axes]
        ]
        lines, scalar = body(*names), element(result.dtype)
        ins = f"ins({', '.join(map(str, operands))} : {', '.join(x.tensor for x in operands)}) " if operands else ""
        arguments = [f"{name}: {element(x.type.dtype)}" for name, x in zip(names, operands, strict=True)]
        iterators = listed(['"parallel"'] * result.rank)
        text = [
            f"linalg.generic {{indexing_maps = {listed(maps)}, iterator_types = {iterators}}}",
            f"    {ins}outs({self.destination(result).typed}) {{",
            f"^bb0({', '.join([*arguments, f'%unused: {scalar}'])}):",
            *(f"  {line}" for line in lines),
            f"  linalg.yield {'%r' if lines else names[0]} : {scalar}",
            f"}} -> {tensor(result)}",
        ]
        return self.value(stem, result, "\n".join(text))

    def _combine(self, operation: str, left: str, right: str) -> str:
        return self.once("size", f"arith.{operation} {left}, {right} : index")

    def _symbol(self, symbol: Symbol) -> str:
        if symbol in self.bound:
            return self.bound[symbol]
        source, axis = next(
            (source, axis)
            for source in self._inputs
            for axis, size in enumerate(source.type.shape)
            if as_symbol(size) == symbol
        )
        size = self.once(symbol.name, f"tensor.dim {source}, {self.index(axis)} : {source.tensor}")
        if not self.knobs.known_ranges:
            return size
        return self.once(symbol.name, f"util.assume.int {size}<umin = {symbol.least}, umax = {symbol.most}> : index")
