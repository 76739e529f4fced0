"""Hypothesis strategies, made of the generators that campaigns use. docs/hypothesis.md is their guide."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from hypothesis import strategies as st

from stridefuzz.draw.sequence import draw_case
from stridefuzz.draw.sources import RecordingDraw
from stridefuzz.generators.call import buffers
from stridefuzz.generators.call.values import domain
from stridefuzz.generators.layouts import draw_groups, draw_sizes, draw_strides, draw_swizzle, nest
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import COMMON_DTYPES, DType
from stridefuzz.oracles.case.dtypes import dtype as find_dtype
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.layout import MAX_MODES, Layout, View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.meaning import layouts as meaning
from stridefuzz.targets import registry
from stridefuzz.targets.target import Target

__all__ = ["Layout", "arguments", "arrays", "cases", "dtypes", "layouts", "memory", "offsets", "strided_arrays"]

T = TypeVar("T")
Values = range | tuple[float, float] | Literal["finite"] | None

_FLAG_STEPS = 16
# The data has no other variety than these seeds give, and the lowest mix in no special values.
_DATA_SEEDS = 1 << 18


class _HypothesisDraw(RecordingDraw):
    """Keeps a campaign's liking for boundaries and for plain cases, which even dice would lose."""

    def __init__(self, source: st.DrawFn) -> None:
        super().__init__(lambda highest: source(st.integers(0, highest)) if highest else 0)
        self._source = source

    def size(self, lo: int, hi: int, multiple_of: int = 1) -> int:
        return self._source(_sizes(-(-lo // multiple_of), hi // multiple_of)) * multiple_of

    def favouring(self, lo: int, hi: int, favourites: int) -> int:
        return self._source(st.integers(lo, lo + favourites - 1) | st.integers(lo, hi))

    def flag(self, chance: float = 0.5) -> bool:
        return self.integer(0, _FLAG_STEPS - 1) + 1 > _FLAG_STEPS * (1 - chance)


@lru_cache(maxsize=1024)
def _sizes(lo: int, hi: int) -> st.SearchStrategy[int]:
    near = {(1 << bits) + step for bits in range(max(hi, 0).bit_length() + 1) for step in (-1, 0, 1)}
    boundaries = sorted(size for size in {lo, hi, *near} if lo <= size <= hi)
    return st.integers(0, hi - lo).map(lambda index: lo + index) | st.sampled_from(boundaries)


@st.composite
def _generated(source: st.DrawFn, generate: Callable[[Draw], T]) -> T:
    return generate(_HypothesisDraw(source))


def dtypes(kind: Literal["float", "integer"] | None = None, *, min_bits: int = 4) -> st.SearchStrategy[np.dtype]:
    """numpy and ml_dtypes element types."""
    if kind not in ("float", "integer", None):
        raise BadInput(f'kind is "float", "integer" or None, not {kind!r}')
    chosen = [each for each in COMMON_DTYPES.values() if kind in (None, "float" if each.is_float else "integer")]
    if not (wide := [each.numpy for each in chosen if each.bits >= min_bits]):
        raise BadInput(f"no dtype has {min_bits} bits or more")
    return st.sampled_from(wide)


def layouts(
    *,
    min_rank: int = 1,
    max_rank: int = 4,
    min_side: int = 0,
    max_elements: int = 1024,
    allow_negative: bool = True,
    allow_overlap: bool = True,
    allow_nested: bool = False,
    allow_swizzle: bool = False,
) -> st.SearchStrategy[Layout]:
    """Shapes with strides, which count elements: in any order, with gaps, and with zero and negative strides."""
    if not 1 <= min_rank <= max_rank <= MAX_MODES:
        raise BadInput(f"the ranks must satisfy 1 <= min_rank <= max_rank <= {MAX_MODES}")
    if min_side < 0 or max(min_side, 1) ** max_rank > max_elements:
        raise BadInput(f"{max_rank} sides of at least {min_side} do not fit in {max_elements} elements")

    def generate(draw: Draw) -> Layout:
        rank = draw.integer(min_rank, max_rank)
        sizes = _draw_shape(draw, rank, min_side, max_elements)
        strides = draw_strides(draw, sizes, negative=allow_negative, broadcast=allow_overlap)
        swizzle = draw_swizzle(draw) if allow_swizzle and draw.flag(0.25) else None
        if allow_nested and rank > 1:
            groups = draw_groups(draw, rank)
            return Layout(nest(sizes, groups), nest(strides, groups), swizzle)
        return Layout(sizes, strides, swizzle)

    return _generated(generate)


def _draw_shape(draw: Draw, rank: int, least: int, most: int) -> tuple[int, ...]:
    if least <= 1:
        return draw_sizes(draw, rank, most, least)
    sizes: list[int] = []
    for later in reversed(range(rank)):
        sizes.append(draw.size(least, most // prod(sizes) // least**later))
    return tuple(sizes)


def arrays(dtype: Any = None, shape: Any = None, *, values: Values = None) -> st.SearchStrategy[np.ndarray]:
    """C-contiguous arrays whose elements are as distinct as the dtype allows, mixed with special values.

    `dtype` and `shape` are values or strategies. `values` is a range, (lo, hi) or "finite".
    """
    shapes = layouts().map(lambda layout: layout.sizes) if shape is None else _as_strategy(shape)
    return strided_arrays(dtype, shapes.map(_row_major), values=values)


def strided_arrays(dtype: Any = None, layout: Any = None, *, values: Values = None) -> st.SearchStrategy[np.ndarray]:
    """Like `arrays`, but views through a layout. Their `base` is all the memory that they span, gaps included."""

    def build(element: Any, drawn: Layout, seed: int) -> np.ndarray:
        if drawn.swizzle:
            raise BadInput("no numpy view can be swizzled; index a flat array with offsets(layout) instead")
        kind, (low, high) = find_dtype(element), drawn.reach()
        buffer = Buffer("array", kind.name, high - low, "input", domain=domain(kind, values))
        buffer.validate()
        return _view(data.input_elements(buffer, seed, 0).view(kind.numpy).copy(), View("", drawn, -low))

    elements = dtypes() if dtype is None else _as_strategy(dtype)
    drawn = layouts() if layout is None else _as_strategy(layout)
    return st.builds(build, elements, drawn, _data_seeds())


def cases(target: Target | str) -> st.SearchStrategy[Case]:
    """Whole cases of a kernel, or of the backend of that name, which need not be installed."""
    generator = _target(target).generator
    return _data_seeds().flatmap(lambda seed: _generated(lambda draw: draw_case(generator, draw, seed)))


def offsets(layout: Layout) -> np.ndarray:
    """The offset of each element from the first, with an axis for each mode of the flattened layout."""
    return meaning.offsets(View("", layout)).reshape(layout.sizes)


class Memory(NamedTuple):
    """Flat arrays of elements, by the name of their buffer."""

    before: dict[str, np.ndarray]
    after: dict[str, np.ndarray]


def memory(target: Target | str, case: Case) -> Memory:
    """What the buffers of a case start with, and what the oracle says that they must end as."""
    expectation = _target(target).meaning.expect(case)
    images = expectation.images
    return Memory(
        {name: _typed(images[name].dtype, content) for name, content in expectation.initial.items() if name in images},
        {name: _typed(image.dtype, image.expected) for name, image in images.items()},
    )


def arguments(case: Case, arrays: dict[str, np.ndarray]) -> list[Any]:
    """The arguments of a kernel's case, with each pointer as a view of one of `arrays`, such as `Memory.before`."""
    if not isinstance(case.op, Call):
        raise BadInput("only the case of a kernel has arguments")
    return case.op.as_numpy(lambda view: _view(arrays[view.buffer], case.buffer(view.buffer).stored(view)))


def _data_seeds() -> st.SearchStrategy[int]:
    # Hypothesis favours small integers, so the part that decides on special values is a choice of its own.
    quarter = _DATA_SEEDS // 4
    return st.builds(lambda high, low: high * quarter + low, st.integers(0, 3), st.integers(0, quarter - 1))


def _as_strategy(given: Any) -> st.SearchStrategy:
    return given if isinstance(given, st.SearchStrategy) else st.just(given)


def _target(target: Target | str) -> Target:
    if not isinstance(target, Target | str):
        raise BadInput(f"a target is a function decorated with @sf.kernel, or a backend's name, not {target!r}")
    return registry.load_backend(target.lower()) if isinstance(target, str) else target


def _row_major(shape: int | Sequence[int]) -> Layout:
    sizes = buffers.integers("a shape", shape)
    layout = Layout(sizes, buffers.row_major(sizes))
    layout.validate()
    return layout


def _typed(dtype: DType, content: bytes) -> np.ndarray:
    return dtype.unpack(content).view(dtype.numpy).copy()


def _view(flat: np.ndarray, view: View) -> np.ndarray:
    strides = [stride * flat.itemsize for stride in view.layout.strides]
    return np.ndarray(view.layout.sizes, flat.dtype, flat, view.offset * flat.itemsize, strides)
