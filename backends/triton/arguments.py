"""The parameters of a compiled Triton kernel, from the values of a launch."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stridefuzz.backends.gpu.tensor import Tensor
from stridefuzz.oracles.case.dtypes import DTYPES

_FLOATS = {"fp16": "f16", "bf16": "bf16", "fp32": "f32", "fp64": "f64"}
_WORD = (1 << 64) - 1


def parameters_of(kinds: Sequence[Any], values: Sequence[Any], scratch: int) -> list[bytes]:
    """Triton drops those that became constants, and adds two for scratch memory. Integers take eight bytes each."""
    return [*_flattened(kinds, values), scratch.to_bytes(8, "little"), bytes(8)]


def _flattened(kinds: Sequence[Any], values: Sequence[Any]) -> Iterator[bytes]:
    for kind, value in zip(kinds, values, strict=True):
        if isinstance(kind, tuple):
            yield from _flattened(kind, value)
        elif kind in _FLOATS:
            with np.errstate(over="ignore"):
                yield np.array(float(value)).astype(DTYPES[_FLOATS[kind]].numpy).tobytes()
        elif kind != "constexpr":
            yield (value.data_ptr() if isinstance(value, Tensor) else int(value) & _WORD).to_bytes(8, "little")
