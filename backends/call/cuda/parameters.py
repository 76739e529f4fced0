"""The types of a CUDA function's parameters, and the bytes that arguments become."""

import struct
from collections.abc import Sequence

import numpy as np

from stridefuzz.backends.call.c.signature import BOOL, FLOAT, POINTER, SIGNED, STRUCT, UNSIGNED, VOID, CType, Signature
from stridefuzz.backends.gpu.tensor import Tensor
from stridefuzz.backends.ptx.syntax import Function
from stridefuzz.oracles.case.call import Real, Scalar
from stridefuzz.oracles.case.errors import BadInput

#: A word in PTX, which may hold an address, an integer or a float.
_BITS = "bits"
# As export.cuh numbers them.
_FORMS = (POINTER, SIGNED, UNSIGNED, BOOL, FLOAT, FLOAT, VOID, STRUCT)
_NAMES = ("pointer", "int{bits}", "uint{bits}", "bool", "float{bits}", "bfloat{bits}", "void", "struct of {size} bytes")
TYPES_BYTES = 4 * 258


def exported_signature(symbol: str, types: bytes) -> Signature:
    """From the `sf_types` of export.cuh."""
    count, *codes = struct.unpack(f"{TYPES_BYTES // 4}I", types.ljust(TYPES_BYTES, b"\0"))
    result, *parameters = (
        CType(_FORMS[form], size, _NAMES[form].format(size=size, bits=8 * size))
        for size, form in (divmod(code, 256) for code in codes[: count + 1])
    )
    return Signature(symbol, CType(VOID, 0, "void") if result.form == STRUCT else result, tuple(parameters))


def ptx_signature(entry: Function) -> Signature:
    parameters = (
        CType(STRUCT, each.size, f"struct of {each.size} bytes")
        if each.is_array
        else CType(FLOAT if "f" in each.type else _BITS, each.size, f".{each.type}")
        for each in entry.parameters
    )
    return Signature(entry.name, CType(VOID, 0, "void"), tuple(parameters))


def parameter_bytes(signature: Signature, values: Sequence[object]) -> list[bytes]:
    if len(values) != len(signature.parameters):
        raise BadInput(
            f"wrong number of arguments: the kernel is given {len(values)}, "
            f"but it is {signature}, with {len(signature.parameters)}"
        )
    parameters = []
    for position, (value, type) in enumerate(zip(values, signature.parameters, strict=True), 1):
        if (converted := _converted(value, type)) is None:
            given = (
                "a buffer"
                if isinstance(value, Tensor)
                else f"{len(value)} bytes"
                if isinstance(value, bytes)
                else value
            )
            advice = (
                "; give it draw.struct(name=value), or make its bytes in `arguments=`" if type.form == STRUCT else ""
            )
            raise BadInput(f"argument {position} of {signature} is {type.name}, but it is given {given}{advice}")
        parameters.append(converted)
    return parameters


def _converted(value: object, type: CType) -> bytes | None:
    if isinstance(value, bytes):
        return value if len(value) == type.size else None
    if type.form == STRUCT or type.size > 8:
        return None
    if isinstance(value, Tensor) or value is None:
        is_address = type.form == POINTER or (type.form, type.size) == (_BITS, 8)
        return (0 if value is None else value.data_ptr()).to_bytes(8, "little") if is_address else None
    if isinstance(value, np.generic):
        value = value.item()
    if type.form == POINTER or not isinstance(value, int | float | Real):
        return None
    argument = Scalar(value) if isinstance(value, int) else Real(repr(value)) if isinstance(value, float) else value
    if type.form == _BITS and isinstance(argument, Real) and type.size >= 4:
        type = CType(FLOAT, type.size, "")
    return type.word(argument).to_bytes(8, "little")[: type.size]
