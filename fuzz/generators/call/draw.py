"""`sf.Draw`: what a user's function draws a kernel's arguments from."""

from collections.abc import Callable, Sequence
from math import gcd
from operator import index
from typing import Any

import numpy as np

from stridefuzz.generators.call import buffers, structs
from stridefuzz.generators.call.arguments import as_plain
from stridefuzz.generators.call.buffers import Allowance, Declared, DrawnView, Shape, Values
from stridefuzz.generators.call.indices import draw_indices, draw_offsets
from stridefuzz.generators.call.numbers import SEED_LABEL, NumberDraw
from stridefuzz.generators.call.strides import Strides
from stridefuzz.generators.call.values import between, domain
from stridefuzz.oracles.case import dtypes
from stridefuzz.oracles.case.arguments import Fields
from stridefuzz.oracles.case.buffer import Role
from stridefuzz.oracles.case.draw import Draw as Choices
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Tolerance
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.layout import Layout
from stridefuzz.oracles.case.tolerances import tolerance_of


class KernelDraw(NumberDraw):
    """Draws a kernel's arguments. Each method favours boundaries, and shrinks towards its simplest value."""

    def __init__(self, source: Choices, places_sparse: Callable[[], bool] = lambda: True) -> None:
        super().__init__(source)
        self.defines = Knobs()
        #: The arguments that `define` has given by name.
        self.named: dict[str, object] = {}
        self.refusable = False
        self.returned: tuple[str, Tolerance] | None = None
        self._places_sparse = places_sparse
        self._strides: Strides | None = None
        self._addressed: list[Declared] = []

    def define(self, **constants: object) -> None:
        """Compile-time constants. The reference gets those that it has keyword parameters for.

        A buffer, a struct, a tuple or None is no constant, but an argument that is passed by name.
        """
        for name, value in constants.items():
            plain = as_plain(value)
            kind = next((kind for kind in (bool, int, float, str) if isinstance(plain, kind)), None)
            if kind is None and isinstance(value, DrawnView | Fields | tuple | None) and name.isidentifier():
                self.named[name] = value
            elif kind is None or not name.isidentifier() or (kind is float and not np.isfinite(plain)):
                raise BadInput(f"draw.define takes names for finite numbers and strings, not {name}={value!r}")
            else:
                self.defines[name] = kind(plain)

    def may_refuse(self, condition: object = True) -> None:
        """If `condition` holds, an assertion or an exception in the kernel is a clean refusal."""
        self.refusable |= bool(condition)

    def returns(self, dtype: Any, *, ulps: int = 0, atol: float = 0.0, rtol: float = 0.0) -> None:
        """Compares the returned value as an element of `dtype`, within a tolerance."""
        self.returned = dtypes.dtype(dtype).name, tolerance_of(ulps, atol, rtol) or Tolerance()

    def input(
        self,
        dtype: Any,
        shape: Shape,
        strides: Shape | str | None = None,
        align: int | None = None,
        *,
        max_span: int | None = None,
        values: Values = None,
        overread: Allowance = 0,
    ) -> DrawnView:
        """A buffer that the kernel only reads. Strides count elements, or are drawn: "rows" or "any".

        `align` is in bytes, and `max_span` in elements.
        """
        return self._declare("input", dtype, shape, strides, align, max_span, values, None, overread)

    def output(
        self,
        dtype: Any,
        shape: Shape,
        strides: Shape | str | None = None,
        align: int | None = None,
        *,
        max_span: int | None = None,
        ulps: int | None = None,
        atol: float | None = None,
        rtol: float | None = None,
        overread: Allowance = 0,
        overwrite: Allowance = 0,
    ) -> DrawnView:
        """A buffer that the kernel writes. Elements that the reference leaves alone must stay untouched."""
        tolerance = tolerance_of(ulps, atol, rtol)
        return self._declare("output", dtype, shape, strides, align, max_span, None, tolerance, overread, overwrite)

    def inout(
        self,
        dtype: Any,
        shape: Shape,
        strides: Shape | str | None = None,
        align: int | None = None,
        *,
        max_span: int | None = None,
        values: Values = None,
        ulps: int | None = None,
        atol: float | None = None,
        rtol: float | None = None,
        overread: Allowance = 0,
        overwrite: Allowance = 0,
    ) -> DrawnView:
        """A buffer that starts with data and that the kernel changes."""
        tolerance = tolerance_of(ulps, atol, rtol)
        return self._declare("inout", dtype, shape, strides, align, max_span, values, tolerance, overread, overwrite)

    def scratch(
        self,
        dtype: Any,
        shape: Shape,
        strides: Shape | str | None = None,
        align: int | None = None,
        *,
        max_span: int | None = None,
    ) -> DrawnView:
        """A buffer whose bounds are checked and whose contents are not."""
        return self._declare("scratch", dtype, shape, strides, align, max_span)

    def indices(
        self,
        dtype: Any,
        shape: Shape,
        bound: int,
        *,
        distinct: bool = False,
        sentinel: int | None = None,
        strides: Shape | str | None = None,
        align: int | None = None,
        max_span: int | None = None,
    ) -> DrawnView:
        """An input of integers from 0 up to `bound`, which is not included. Any of them may be the `sentinel`."""
        view = self._declare("input", _integer_type(dtype), shape, strides, align, max_span)
        blank = None if sentinel is None else index(sentinel)
        between(view.declared.dtype, (min(blank or 0, 0), max(index(bound) - 1, blank or 0, 0)))
        return view.holding(draw_indices(self, view.size, index(bound), blank, distinct=distinct).reshape(view.shape))

    def offsets(
        self, dtype: Any, rows: int, lo: int, hi: int, multiple_of: int = 1, *, align: int | None = None
    ) -> DrawnView:
        """An input that says where ragged rows start, from 0, and where the last ends. Each length is a `size`."""
        starts = draw_offsets(self, index(rows), lo, hi, multiple_of)
        return self._declare("input", _integer_type(dtype), starts.size, None, align, None).holding(starts)

    def pointers(self, entries: Sequence[Any], *, dtype: Any = "i64", align: int | None = None) -> DrawnView:
        """An input of the addresses of some buffers or slices, or of None. Nested lists make a table of more axes."""
        shape, flat = buffers.table_entries(entries)
        view = self._declare("input", dtype, shape, None, align, None)
        view.declared.point_to(flat)
        return view

    def struct(self, /, **fields: object) -> Any:
        """A struct with these fields, for a parameter that takes one or points to one. Any others are zero."""
        if odd := [name for name in fields if not name.isidentifier()]:
            raise BadInput(
                f"{odd[0]!r} is not the name of a field; give a struct within a struct as another draw.struct"
            )
        return Fields(**fields)

    def _declare(
        self,
        role: Role,
        dtype: Any,
        shape: Shape,
        strides: Shape | str | None,
        align: int | None,
        max_span: int | None,
        values: Values = None,
        tolerance: Tolerance | None = None,
        overread: Allowance = 0,
        overwrite: Allowance = 0,
    ) -> DrawnView:
        struct = structs.struct_type(dtype) if type(dtype) is not str and structs.is_struct(dtype) else None
        kind, sizes = dtypes.dtype("u8" if struct else dtype), buffers.integers("a shape", shape)
        alignment = index(align) if align is not None else struct.align if struct else kind.pattern.itemsize
        if isinstance(strides, str):
            self._strides = self._strides or Strides(self, may_be_far=self._places_sparse())
            unit = max(alignment, 1) * 8 // gcd(alignment * 8, 8 * struct.size if struct else kind.bits)
            steps = self._strides.draw(strides, sizes, unit, None if max_span is None else index(max_span))
        elif max_span is not None:
            raise BadInput('max_span= bounds drawn strides, so it needs strides="rows" or strides="any"')
        else:
            steps = buffers.row_major(sizes) if strides is None else buffers.integers("strides", strides)
        allowances = buffers.allowance(overread), buffers.allowance(overwrite)
        layout = struct.in_bytes(sizes, steps) if struct else Layout(sizes, steps)
        declared = Declared(kind, role, layout, alignment, tolerance, *allowances, self._addressed, struct)
        if callable(values) or (struct and role in ("input", "inout") and (values or struct.has_bools)):
            seed = self._pick_values()
            if callable(values):
                declared.hold(values(np.random.default_rng(seed)))
            elif struct:
                declared.hold(structs.with_values(struct, sizes, values, seed))
            # Where the entries point to is part of the call, which a stored case must draw again.
            self.drawn += [f"{SEED_LABEL}{seed}"] if declared.links else []
        elif (values is not None or (kind.name == "bool" and role in ("input", "inout"))) and layout.size:
            declared.domain = domain(kind, values)
        return DrawnView(declared, 0, sizes, steps)


class SharingDraw(KernelDraw):
    """Neighbouring cases take the same options, which tend to be dtypes and defines, so that they share builds."""

    _options = 0

    def _pick_option(self, options: Sequence[object]) -> int:
        self._options += 1
        return self._source.setting(f"option {self._options}", range(len(options)))


def _integer_type(dtype: Any) -> dtypes.DType:
    if (kind := dtypes.dtype(dtype)).is_float:
        raise BadInput(f"indices and offsets are integers, not {kind.name}")
    return kind


#: The name that users know it by.
Draw = KernelDraw
