"""Buffers whose elements are structs, such as the blocks of a quantised row."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from stridefuzz.generators.call import buffers
from stridefuzz.generators.call.values import domain, exactly
from stridefuzz.oracles.case import data, dtypes
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.errors import BadInput, unknown
from stridefuzz.oracles.case.structs import Field, StructType


def is_struct(spec: object) -> bool:
    return isinstance(spec, dict) or (isinstance(spec, np.dtype) and spec.names is not None)


def struct_type(spec: Any) -> StructType:
    """From {name: dtype or (dtype, shape)}, which is laid out as C would, or from a structured dtype of numpy."""
    return _of_numpy(_as_numpy(spec) if isinstance(spec, dict) else spec)


def _as_numpy(spec: Any) -> np.dtype:
    if isinstance(spec, tuple) and len(spec) == 2:
        return np.dtype((_as_numpy(spec[0]), buffers.integers("the shape of a field", spec[1])))
    if isinstance(spec, dict):
        return np.dtype([(name, _as_numpy(each)) for name, each in spec.items()], align=True)
    return spec if is_struct(spec) else dtypes.dtype(spec).numpy


@lru_cache(maxsize=256)
def _of_numpy(struct: np.dtype) -> StructType:
    fields = []
    for name, (own, offset, *_) in (struct.fields or {}).items():
        element = _of_numpy(own.base) if is_struct(own.base) else dtypes.dtype(own.base)
        if isinstance(element, dtypes.DType) and element.bits < 8:
            raise BadInput(f"the field {name} is of {element.name}; give the bytes that hold its elements, as u8")
        fields.append(Field(name, element if isinstance(element, StructType) else element.name, offset, own.shape))
    if not struct.itemsize:
        raise BadInput("a struct needs at least one field")
    return StructType(tuple(fields), struct.itemsize, struct.alignment)


def with_values(struct: StructType, shape: tuple[int, ...], values: object, seed: int) -> np.ndarray:
    """An array of structs. `values` is "finite", or gives some fields what `values=` gives a buffer."""
    array = np.zeros(shape, struct.numpy)
    style: data.Style = "patterns" if seed % 2 else "ordinary"
    for slot, (field, given) in enumerate(_fields(array, values)):
        kind = dtypes.dtype(field.dtype)
        if callable(given):
            field[...] = exactly(kind, given(np.random.default_rng([seed, slot])))
        else:
            buffer = Buffer("field", kind.name, field.size, "input", domain=domain(kind, given))
            field[...] = data.input_elements(buffer, data.mix(seed), slot, style).view(kind.numpy).reshape(field.shape)
    return array


def _fields(array: np.ndarray, values: object) -> Iterator[tuple[np.ndarray, Any]]:
    if not (names := array.dtype.names):
        yield array, values
        return
    if not (isinstance(values, Mapping) or values in (None, "finite")):
        raise BadInput(f'for structs, values= takes "finite", a function or a dictionary by field, not {values!r}')
    for name in values if isinstance(values, Mapping) else ():
        if name not in names:
            raise unknown("field", name, names)
    for name in names:
        yield from _fields(array[name], values.get(name) if isinstance(values, Mapping) else values)
