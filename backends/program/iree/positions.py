"""Moves as a formula for where each element of the result is from: in an indexing map, or in arithmetic."""

from collections.abc import Sequence
from functools import singledispatch

from stridefuzz.backends.program.iree.moves import window_of
from stridefuzz.backends.program.iree.writer import Value, Writer
from stridefuzz.backends.program.spelling import NoSpelling, listed
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.sizes import Size, Symbol, as_symbol, fold, larger, most, of, product, smaller
from stridefuzz.oracles.case.program.types import Type


def by_map(out: Writer, step: steps.AnyStep, x: Value, result: Type) -> Value:
    counters = _counters(result)
    position = _position(step, x.type, result, [of(counter) for counter in counters])
    for formula, size in zip(position, x.type.shape, strict=True):
        # An axis that follows one loop as it is gives that loop its length.
        if (symbol := as_symbol(formula)) in counters and result.shape[counters.index(symbol)] != size:
            raise NoSpelling

    def name(symbol: Symbol) -> str:
        return symbol.name if symbol in counters else _not_affine()

    def times(left: str, right: str) -> str:
        return f"({left} * {right})" if right.lstrip("-").isdecimal() else _not_affine()

    words = {"add": "({} + {})".format, "mul": times, "floordiv": "({} floordiv {})".format}
    formulas = [fold(each, name, str, words | {"min": _not_affine, "max": _not_affine}) for each in position]
    return out.generic(step.kind, result, [x], lambda _: [], [formulas])


def by_extracts(out: Writer, step: steps.AnyStep, x: Value, result: Type) -> Value:
    counters = _counters(result)
    position = _position(step, x.type, result, [of(counter) for counter in counters])
    # Front ends ask for sizes outside the loop.
    out.dynamic_sizes(x.type)
    with out.nested() as lines:
        for axis, counter in enumerate(counters):
            out.bound[counter] = out.define("i", f"linalg.index {axis} : index")
        extracted = f"%r = tensor.extract {x}{listed(map(out.index, position))} : {x.tensor}"
    return out.generic(step.kind, result, (), lambda: [*lines, extracted])


def _counters(result: Type) -> list[Symbol]:
    if 0 in result.shape:
        raise NoSpelling
    return [Symbol(f"d{axis}", 0, max(most(size) - 1, 0)) for axis, size in enumerate(result.shape)]


def _not_affine(*_: object) -> str:
    raise NoSpelling


def _divided(index: Size, divisor: Size) -> tuple[Size, Size]:
    if not isinstance(divisor, int) or not divisor:
        raise NoSpelling
    return index // divisor, index - index // divisor * divisor


@singledispatch
def _position(step: steps.AnyStep, operand: Type, result: Type, at: Sequence[Size]) -> list[Size]:
    """In the operand, of the result's element `at`."""
    raise NoSpelling


@_position.register
def _of_slice(step: steps.Slice | steps.Split, operand: Type, result: Type, at: Sequence[Size]) -> list[Size]:
    counters = iter(at)
    steps_taken = ((axis, next(counters) * axis.stride if axis.is_kept else 0) for axis in window_of(step, operand))
    return [axis.highest - taken if axis.is_backwards else axis.lowest + taken for axis, taken in steps_taken]


@_position.register
def _of_transpose(step: steps.Transpose, operand: Type, result: Type, at: Sequence[Size]) -> list[Size]:
    return [at[step.permutation.index(axis)] for axis in range(operand.rank)]


@_position.register
def _of_reverse(step: steps.Reverse, operand: Type, result: Type, at: Sequence[Size]) -> list[Size]:
    return [size - 1 - at[axis] if axis in step.axes else at[axis] for axis, size in enumerate(operand.shape)]


@_position.register
def _of_broadcast(step: steps.Broadcast, operand: Type, result: Type, at: Sequence[Size]) -> list[Size]:
    return [at[axis] if step.sizes[axis] < 0 else 0 for axis in step.axes]


@_position.register
def _of_repeat(step: steps.Repeat, operand: Type, result: Type, at: Sequence[Size]) -> list[Size]:
    along = at[step.axis]
    source = _divided(along, operand.shape[step.axis])[1] if step.tiles else along // step.times
    return [*at[: step.axis], source, *at[step.axis + 1 :]]


@_position.register
def _of_reshape(step: steps.Reshape, operand: Type, result: Type, at: Sequence[Size]) -> list[Size]:
    end = step.start + len(step.sizes)
    flat: Size = sum(at[axis] * product(result.shape[axis + 1 : end]) for axis in range(step.start, end))
    inner: list[Size] = []
    for size in operand.shape[step.start + 1 : step.stop][::-1]:
        flat, rest = _divided(flat, size)
        inner.insert(0, rest)
    return [*at[: step.start], *([flat, *inner] if step.stop > step.start else []), *at[end:]]


@_position.register
def _of_pack(step: steps.Pack, operand: Type, result: Type, at: Sequence[Size]) -> list[Size]:
    if step.padding is not None:
        raise NoSpelling
    position = [at[step.outer.index(axis)] for axis in range(operand.rank)]
    for axis, tile, within in zip(step.axes, step.tiles, at[operand.rank :], strict=True):
        position[axis] = position[axis] * tile + within
    return position


@_position.register
def _of_unpack(step: steps.Unpack, operand: Type, result: Type, at: Sequence[Size]) -> list[Size]:
    tiled = {axis: _divided(at[axis], tile) for axis, tile in zip(step.axes, operand.shape[result.rank :], strict=True)}
    return [
        *(tiled[axis][0] if axis in tiled else at[axis] for axis in step.outer),
        *(rest for _, rest in tiled.values()),
    ]


@_position.register
def _of_pad(step: steps.Pad, operand: Type, result: Type, at: Sequence[Size]) -> list[Size]:
    if step.mode == "constant" or step.reflects_twice(operand):
        raise NoSpelling
    position = []
    for counter, low, high, size in zip(at, step.low, step.high, operand.shape, strict=True):
        index = counter - low
        if step.mode == "wrap":
            index = _divided(index, size)[1] if low or high else index
        elif step.mode == "edge":
            index = smaller(larger(index, 0), size - 1) if low or high else index
        else:
            index = larger(index, -1 * index)
            index = smaller(index, 2 * (size - 1) - index) if high else index
        position.append(index)
    return position
