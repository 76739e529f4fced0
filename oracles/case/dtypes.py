"""Element types, named as in MLIR, and how their elements lie in memory."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from stridefuzz.oracles.case.errors import unknown


@dataclass(frozen=True, slots=True, eq=False)
class DType:
    name: str
    bits: int
    numpy: np.dtype
    #: The unsigned type that holds one element's bit pattern; a whole byte for 4-bit types.
    pattern: np.dtype
    is_float: bool
    is_signed: bool

    def nbytes(self, count: int) -> int:
        return (count * self.bits + 7) // 8

    def pack(self, patterns: np.ndarray) -> bytes:
        """Bit patterns as memory. Of two 4-bit elements, the first takes the low half of the byte."""
        if self.bits > 4:
            return patterns.tobytes()
        flat = patterns.ravel()
        packed = flat[::2] & 15
        packed[: flat.size // 2] |= flat[1::2] << 4
        return packed.tobytes()

    def unpack(self, memory: bytes | memoryview) -> np.ndarray:
        """The bit pattern of each element in `memory`. Copy the result before writing to it."""
        patterns = np.frombuffer(memory, self.pattern)
        if self.bits > 4:
            return patterns
        return np.stack([patterns & 15, patterns >> 4], axis=1).ravel()

    def numbers(self, patterns: np.ndarray) -> np.ndarray:
        """What bit patterns stand for, exactly: as doubles, or as 64-bit integers that are signed if this type is."""
        with np.errstate(invalid="ignore"):
            return patterns.view(self.numpy).astype("f8" if self.is_float else "i8" if self.is_signed else "u8")

    def show(self, pattern: int) -> str:
        """An element's value, with its bits."""
        value = np.array(pattern, self.pattern).view(self.numpy)
        return f"{value[()]} (0x{pattern:0{self.bits // 4}x})"


def _define(name: str, bits: int, scalar: Any) -> DType:
    numpy = np.dtype(scalar)
    is_float, is_signed = name.startswith(("f", "bf")), not name.startswith(("u", "bool", "f8e8"))
    return DType(name, bits, numpy, np.dtype(f"u{numpy.itemsize}"), is_float, is_signed)


#: What the built-in targets draw. Ordered so that a shrink, which prefers earlier choices, ends on a familiar type.
COMMON_DTYPES = {
    entry.name: entry
    for entry in (
        _define("i32", 32, np.int32),
        _define("f32", 32, np.float32),
        _define("f16", 16, np.float16),
        _define("bf16", 16, ml_dtypes.bfloat16),
        _define("i16", 16, np.int16),
        _define("i8", 8, np.int8),
        _define("u8", 8, np.uint8),
        _define("u16", 16, np.uint16),
        _define("u32", 32, np.uint32),
        _define("i64", 64, np.int64),
        _define("u64", 64, np.uint64),
        _define("f64", 64, np.float64),
        _define("f8e4m3fn", 8, ml_dtypes.float8_e4m3fn),
        _define("f8e4m3fnuz", 8, ml_dtypes.float8_e4m3fnuz),
        _define("f8e5m2", 8, ml_dtypes.float8_e5m2),
        _define("f8e5m2fnuz", 8, ml_dtypes.float8_e5m2fnuz),
        _define("i4", 4, ml_dtypes.int4),
        _define("u4", 4, ml_dtypes.uint4),
        _define("f4e2m1fn", 4, ml_dtypes.float4_e2m1fn),
    )
}

#: Users' kernels also take masks, and the scales of block formats, which have no sign and no zero.
DTYPES = COMMON_DTYPES | {
    "bool": _define("bool", 8, np.bool_),
    "f8e8m0fnu": _define("f8e8m0fnu", 8, ml_dtypes.float8_e8m0fnu),
}

# numpy reads "i4", "u8" and "f16" as byte counts, so strings are never handed to it.
_BY_NAME = DTYPES | {entry.numpy.name: entry for entry in DTYPES.values()}


def dtype(spec: Any) -> DType:
    """The type for one of our names, a numpy or ml_dtypes name, or an object of numpy, ml_dtypes or torch."""
    if isinstance(spec, DType):
        return spec
    if isinstance(spec, str):
        name = spec
    elif isinstance(spec, type | np.dtype):
        name = str(np.dtype(spec))
    else:
        name = repr(spec)
    found = _BY_NAME.get(name) or _BY_NAME.get(name.lower().removeprefix("torch."))
    if found is None:
        raise unknown("dtype", name, _BY_NAME)
    return found


def limits(dtype: DType) -> tuple[int, int] | tuple[float, float]:
    """The lowest and the highest finite value."""
    if dtype.is_float:
        return float(ml_dtypes.finfo(dtype.numpy).min), float(ml_dtypes.finfo(dtype.numpy).max)
    if dtype.name == "bool":
        return 0, 1
    return int(ml_dtypes.iinfo(dtype.numpy).min), int(ml_dtypes.iinfo(dtype.numpy).max)
