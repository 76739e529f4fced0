"""The element type of an array of structs. Its buffer holds bytes, with one more axis for those of each struct."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from msgspec import Struct

from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.layout import Layout


class Field(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    dtype: "str | StructType"
    offset: int
    shape: tuple[int, ...] = ()


class StructType(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    fields: tuple[Field, ...]
    size: int
    align: int

    @cached_property
    def numpy(self) -> np.dtype:
        types = [DTYPES[each.dtype] if isinstance(each.dtype, str) else each.dtype for each in self.fields]
        return np.dtype(
            {
                "names": [each.name for each in self.fields],
                "formats": [(own.numpy, each.shape) for own, each in zip(types, self.fields, strict=True)],
                "offsets": [each.offset for each in self.fields],
                "itemsize": self.size,
            }
        )

    @cached_property
    def numbers(self) -> list[tuple[str, int, DType]]:
        """The name, as in ".qs[3]", the offset and the type of each number in it."""
        return [number for field in self.fields for number in _numbers(field)]

    @cached_property
    def has_bools(self) -> bool:
        return any(dtype.name == "bool" for _, _, dtype in self.numbers)

    def in_bytes(self, sizes: tuple[int, ...], strides: tuple[int, ...]) -> Layout:
        return Layout((*sizes, self.size), (*[stride * self.size for stride in strides], 1))

    def of_bytes(self, layout: Layout) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The inverse of `in_bytes`."""
        return layout.sizes[:-1], tuple([stride // self.size for stride in layout.strides[:-1]])

    def as_bytes(self, structs: object) -> np.ndarray:
        """Of an array of structs, or of tuples with a value for each field. Padding is zero."""
        given = np.asarray(structs, self.numpy)
        clean = np.zeros((*given.shape, 1), self.numpy)
        for field in self.fields:
            clean[..., 0][field.name] = given[field.name]
        return clean.view(np.uint8)

    def validate(self) -> None:
        try:
            _ = self.numpy
        except (KeyError, ValueError, TypeError, OverflowError) as error:
            raise BadInput(f"not a valid struct: {error}") from None


def _numbers(field: Field) -> Iterator[tuple[str, int, DType]]:
    own = DTYPES[field.dtype] if isinstance(field.dtype, str) else field.dtype
    parts = own.numbers if isinstance(own, StructType) else [("", 0, own)]
    for number, coordinates in enumerate(np.ndindex(field.shape)):
        name, offset = "".join([f".{field.name}", *(f"[{at}]" for at in coordinates)]), number * own.numpy.itemsize
        yield from ((name + inner, field.offset + offset + at, dtype) for inner, at, dtype in parts)
