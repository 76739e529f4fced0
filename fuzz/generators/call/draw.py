"""`sf.Draw`: what a user's function draws a kernel's arguments from."""

from collections.abc import Iterable, Sequence
from operator import index
from typing import Any, TypeVar

import numpy as np

from stridefuzz.generators.call import buffers
from stridefuzz.generators.call.buffers import Allowance, Declared, DrawnView, Shape, Values
from stridefuzz.oracles.case import dtypes
from stridefuzz.oracles.case.buffer import Role
from stridefuzz.oracles.case.draw import Draw as Choices
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Tolerance
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import Layout

T = TypeVar("T")

# A float scalar is a notable value, or else one of this many that are evenly spread over its range.
_FLOAT_STEPS = 1 << 20
_NOTABLE_FLOATS = (1.0, 0.0, -0.0, -1.0, 2.0, 0.5, 0.1, 3.0)
_VALUE_SEEDS = 1 << 16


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


class KernelDraw:
    """Every method that draws favours boundaries, and shrinks towards its lowest or first value."""

    def __init__(self, source: Choices) -> None:
        self._source = source
        self.drawn: list[int | str] = []
        self.defines = Knobs()
        self.refusable = False
        self.returned: tuple[str, Tolerance] | None = None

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
        lowest, highest = buffers.limits(kind)
        bounds = buffers.between(kind, (lowest if lo is None else lo, highest if hi is None else hi))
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

    def define(self, **constants: bool | int | float | str) -> None:
        """Compile-time constants. The reference gets those that it has keyword parameters for."""
        for name, value in constants.items():
            plain = value.item() if isinstance(value, np.generic) else value
            kind = next((kind for kind in (bool, int, float, str) if isinstance(plain, kind)), None)
            if kind is None or not name.isidentifier() or (kind is float and not np.isfinite(plain)):
                raise BadInput(f"draw.define takes names for finite numbers and strings, not {name}={value!r}")
            self.defines[name] = kind(plain)

    def may_refuse(self, condition: object = True) -> None:
        """If `condition` holds, an assertion or an exception in the kernel is a clean refusal."""
        self.refusable |= bool(condition)

    def returns(self, dtype: Any, *, ulps: int = 0, atol: float = 0.0, rtol: float = 0.0) -> None:
        """Compares the returned value as an element of `dtype`, within a tolerance."""
        self.returned = dtypes.dtype(dtype).name, _tolerance(ulps, atol, rtol) or Tolerance()

    def input(
        self,
        dtype: Any,
        shape: Shape,
        strides: Shape | None = None,
        align: int | None = None,
        *,
        values: Values = None,
        overread: Allowance = 0,
    ) -> DrawnView:
        """A buffer that the kernel only reads. Strides count elements; `align` is in bytes."""
        return self._declare("input", dtype, shape, strides, align, values, None, overread, 0)

    def output(
        self,
        dtype: Any,
        shape: Shape,
        strides: Shape | None = None,
        align: int | None = None,
        *,
        ulps: int | None = None,
        atol: float | None = None,
        rtol: float | None = None,
        overread: Allowance = 0,
        overwrite: Allowance = 0,
    ) -> DrawnView:
        """A buffer that the kernel writes. Elements that the reference leaves alone must stay untouched."""
        tolerance = _tolerance(ulps, atol, rtol)
        return self._declare("output", dtype, shape, strides, align, None, tolerance, overread, overwrite)

    def inout(
        self,
        dtype: Any,
        shape: Shape,
        strides: Shape | None = None,
        align: int | None = None,
        *,
        values: Values = None,
        ulps: int | None = None,
        atol: float | None = None,
        rtol: float | None = None,
        overread: Allowance = 0,
        overwrite: Allowance = 0,
    ) -> DrawnView:
        """A buffer that starts with data and that the kernel changes."""
        tolerance = _tolerance(ulps, atol, rtol)
        return self._declare("inout", dtype, shape, strides, align, values, tolerance, overread, overwrite)

    def scratch(self, dtype: Any, shape: Shape, strides: Shape | None = None, align: int | None = None) -> DrawnView:
        """A buffer whose bounds are checked and whose contents are not."""
        return self._declare("scratch", dtype, shape, strides, align, None, None, 0, 0)

    def _pick_size(self, lo: int, hi: int, multiple_of: int) -> int:
        return self._source.size(lo, hi, multiple_of)

    def _pick_favouring(self, lo: int, hi: int, favourites: int) -> int:
        return self._source.favouring(lo, hi, favourites)

    def _pick_option(self, options: Sequence[object]) -> int:
        return self._source.integer(0, len(options) - 1)

    def _pick_values(self) -> int:
        return self._source.integer(0, _VALUE_SEEDS - 1)

    def _declare(
        self,
        role: Role,
        dtype: Any,
        shape: Shape,
        strides: Shape | None,
        align: int | None,
        values: Values,
        tolerance: Tolerance | None,
        overread: Allowance,
        overwrite: Allowance,
    ) -> DrawnView:
        kind, sizes = dtypes.dtype(dtype), buffers.integers("a shape", shape)
        steps = buffers.row_major(sizes) if strides is None else buffers.integers("strides", strides)
        alignment = kind.pattern.itemsize if align is None else index(align)
        allowances = buffers.allowance(overread), buffers.allowance(overwrite)
        declared = Declared(kind, role, Layout(sizes, steps), alignment, tolerance, *allowances)
        if kind.name == "bool" and values in (None, "finite") and role in ("input", "inout"):
            values = 0, 1
        if callable(values):
            declared.hold(values(np.random.default_rng(self._pick_values())))
        elif isinstance(values, str) and values == "finite":
            declared.domain = "finite" if kind.is_float else None
        elif values is not None and declared.layout.size:
            declared.domain = buffers.between(kind, values)
        return DrawnView(declared, declared.lead, sizes, steps)


class SharingDraw(KernelDraw):
    """Neighbouring cases take the same options, which tend to be dtypes and defines, so that they share builds."""

    def __init__(self, source: Choices) -> None:
        super().__init__(source)
        self._options = 0

    def _pick_option(self, options: Sequence[object]) -> int:
        self._options += 1
        return self._source.setting(f"option {self._options}", range(len(options)))


def _tolerance(ulps: int | None, atol: float | None, rtol: float | None) -> Tolerance | None:
    if ulps is None and atol is None and rtol is None:
        return None
    tolerance = Tolerance(index(ulps or 0), float(atol or 0), float(rtol or 0))
    if not all(0 <= bound < 1 << 63 for bound in (tolerance.ulps, tolerance.atol, tolerance.rtol)):
        raise BadInput("ulps, atol and rtol must be finite and not negative")
    return tolerance


#: The name that users know it by.
Draw = KernelDraw
