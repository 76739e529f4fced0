"""The part of `sf.Draw` that draws sizes, options and scalars, and remembers them for a stored case."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from operator import index
from typing import Any, TypeVar

import numpy as np

from stridefuzz.generators.call.values import between
from stridefuzz.oracles.case import dtypes
from stridefuzz.oracles.case.draw import Draw as Choices
from stridefuzz.oracles.case.errors import BadInput

T = TypeVar("T")

# A float scalar is a notable value, or else one of this many that are evenly spread over its range.
_FLOAT_STEPS = 1 << 20
_NOTABLE_FLOATS = (1.0, 0.0, -0.0, -1.0, 2.0, 0.5, 0.1, 3.0)
_VALUE_SEEDS = 1 << 16
#: Starts what a stored case remembers of a seed of `values=`.
SEED_LABEL = "seed "


class TypedInt(int):
    """An integer that remembers the dtype that it was drawn as."""

    dtype_name = ""


class TypedFloat(float):
    dtype_name = ""


def label(option: object, position: int) -> int | str:
    """What a stored case remembers of a chosen option: its text if that is stable, or else its position."""
    if type(option) is int and abs(option) < 1 << 63:
        return option
    text = repr(option)
    return f"option {position}" if " at 0x" in text or len(text) > 200 else text


class NumberDraw:
    """Every method that draws favours boundaries, and shrinks towards its lowest or first value."""

    def __init__(self, source: Choices) -> None:
        self._source = source
        self.drawn: list[int | str] = []

    def size(self, lo: int, hi: int, multiple_of: int = 1) -> int:
        """An integer from `lo` to `hi`, both included."""
        lo, hi, multiple_of = index(lo), index(hi), index(multiple_of)
        if multiple_of < 1 or -(-lo // multiple_of) > hi // multiple_of:
            wanted = f"multiple of {multiple_of}" if multiple_of != 1 else "integer"
            raise BadInput(f"the range is empty: there is no {wanted} from {lo} to {hi}")
        if hi - lo >= 1 << 64 or lo < -(1 << 63) or hi >= 1 << 64:
            raise BadInput(f"the range from {lo} to {hi} does not fit in 64 bits")
        value = self._pick_size(lo, hi, multiple_of)
        self.drawn.append(value)
        return value

    def choice(self, options: Iterable[T]) -> T:
        """One of `options`. Put the simplest first."""
        # The order of a set differs from one process to the next.
        ordered = sorted(options, key=repr) if isinstance(options, set | frozenset) else options
        listed = ordered if isinstance(ordered, Sequence) else list(ordered)
        if not listed:
            raise BadInput("the range is empty: draw.choice has no options")
        position = self._pick_option(listed)
        self.drawn.append(label(listed[position], position))
        return listed[position]

    def scalar(self, dtype: Any, lo: float | None = None, hi: float | None = None) -> Any:
        """A Python number that `dtype` holds exactly, from `lo` to `hi`; by default any finite one."""
        kind = dtypes.dtype(dtype)
        lowest, highest = dtypes.limits(kind)
        bounds = between(kind, (lowest if lo is None else lo, highest if hi is None else hi))
        lo, hi = bounds.lo, bounds.hi
        value: TypedInt | TypedFloat
        if kind.is_float:
            notable = [number for number in (*_NOTABLE_FLOATS, lo, hi) if lo <= number <= hi]
            step = self._pick_favouring(-len(notable), _FLOAT_STEPS, len(notable))
            self.drawn.append(step)
            # A stride through the range, so that the small steps at which a shrink ends are not all next to `lo`.
            share = step * 648_055 % (_FLOAT_STEPS + 1) / _FLOAT_STEPS
            number = notable[step] if step < 0 else min(max(lo * (1 - share) + hi * share, lo), hi)
            value = TypedFloat(np.array(number).astype(kind.numpy))
        else:
            value = TypedInt(self.size(int(lo), int(hi)))
        value.dtype_name = kind.name
        return value

    def evenly(self, lo: int, hi: int) -> int:
        """An integer that is no size, and so favours nothing."""
        self.drawn.append(value := self._pick_integer(lo, hi))
        return value

    def part(self, name: str) -> AbstractContextManager[None]:
        """Marks choices whose number varies, so that a shrink keeps the later ones in place."""
        return self._source.span(name)

    def _pick_integer(self, lo: int, hi: int) -> int:
        return self._source.integer(lo, hi)

    def _pick_size(self, lo: int, hi: int, multiple_of: int) -> int:
        return self._source.size(lo, hi, multiple_of)

    def _pick_favouring(self, lo: int, hi: int, favourites: int) -> int:
        return self._source.favouring(lo, hi, favourites)

    def _pick_option(self, options: Sequence[object]) -> int:
        return self._source.integer(0, len(options) - 1)

    def _pick_values(self) -> int:
        return self._source.integer(0, _VALUE_SEEDS - 1)
