"""The parameters of a compiled Triton kernel, from the values of a launch."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from triton.tools.tensor_descriptor import TensorDescriptor

from stridefuzz.backends.gpu.tensor_map import TF32, TensorMap
from stridefuzz.backends.triton import internals
from stridefuzz.oracles.case.dtypes import DTYPES

_FLOATS = {"fp16": "f16", "bf16": "bf16", "fp32": "f32", "fp64": "f64"}
_WORD = (1 << 64) - 1


def parameters_of(
    kinds: Sequence[Any],
    values: Sequence[Any],
    scratch: int,
    descriptors: Sequence[dict[str, Any]],
    encode: Callable[[TensorMap], bytes],
) -> list[bytes]:
    """Triton drops those that became constants, and adds two for scratch memory. Integers take eight bytes each.

    `descriptors` has what the compiler chose for each that the host makes, if the card has tensor maps.
    """
    parameters, chosen = [], iter(descriptors)
    for kind, value in _flattened(kinds, values):
        if kind in _FLOATS:
            with np.errstate(over="ignore"):
                parameters.append(np.array(float(value)).astype(DTYPES[_FLOATS[kind]].numpy).tobytes())
        elif not isinstance(value, TensorDescriptor):
            parameters.append(_word(value))
        elif descriptors:
            parameters += [encode(_tensor_map(value, next(chosen))), *map(_word, (*value.shape, *value.strides))]
        else:
            parameters += map(_word, internals.descriptor_as_words(value))
    return [*parameters, _word(scratch), _word(0)]


def _flattened(kinds: Sequence[Any], values: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    for kind, value in zip(kinds, values, strict=True):
        if isinstance(kind, tuple):
            yield from _flattened(kind, value)
        elif kind != "constexpr":
            yield kind, value


def _word(value: Any) -> bytes:
    return (value.data_ptr() if hasattr(value, "data_ptr") else int(value) & _WORD).to_bytes(8, "little")


def _tensor_map(given: Any, chosen: dict[str, Any]) -> TensorMap:
    *outer, columns = given.shape
    return TensorMap(
        given.base.data_ptr(),
        TF32 if given.round_f32_to_tf32 else chosen["elem_type"],
        chosen["swizzle"],
        given.padding == "nan",
        [columns * (1 + chosen["fp4_padded"]), *reversed(outer)],
        [stride * chosen["elem_size"] for stride in reversed(given.strides[:-1])],
        chosen["block_size"][::-1],
    )
