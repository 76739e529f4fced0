"""Whether a case that passes says anything about the kernel's results."""

import math

import numpy as np

from stridefuzz.oracles.case.exchange import Expectation, Image
from stridefuzz.oracles.meaning.numbers import is_nan

_NOTHING_WRITTEN = "the reference writes no output and returns nothing; write into the outputs, as in `dst[:] = src`"
_EMPTY = "the outputs have no elements"
_UNSPECIFIED = "every output is unspecified"
_ALL_NAN = "every expected result is NaN, which a wrong kernel gives too; narrow the inputs with values="


def why_nothing_is_compared(expectation: Expectation) -> str:
    """Empty if some result is compared."""
    returned, why = expectation.returned, _NOTHING_WRITTEN
    if expectation.illegal or (returned and not (isinstance(returned.value, float) and math.isnan(returned.value))):
        return ""
    for name, image in expectation.images.items():
        # An output that must stay as it starts is right in a kernel that does nothing.
        if image.outputs is None or image.expected == expectation.initial.get(name) or not image.expected:
            continue
        if image.unjudged is None and not (image.dtype.is_float and _starts_with_nan(image)):
            return ""
        expected = image.dtype.unpack(image.expected)
        judged = image.output_mask(expected.size)
        judged &= True if image.unjudged is None else ~image.unjudged
        if not judged.any():
            why = _UNSPECIFIED
        elif not image.dtype.is_float or (judged & ~is_nan(image.dtype, expected)).any() or not _has_data(expectation):
            return ""
        else:
            why = _ALL_NAN
    if returned:
        return _ALL_NAN
    outputs = [image for image in expectation.images.values() if image.outputs is not None]
    return _EMPTY if outputs and not any(map(_has_elements, outputs)) else why


def _has_elements(image: Image) -> bool:
    """Also if the reference writes none of them."""
    elements = image.outputs if image.elements is None else image.elements
    if isinstance(elements, np.ndarray):
        return elements.size > 0
    return bool(range(len(image.expected) * 8 // image.dtype.bits)[elements or slice(0)])


def _starts_with_nan(image: Image) -> bool:
    outputs = image.outputs
    first = next(iter(outputs.flat if isinstance(outputs, np.ndarray) else image.output_range()), 0)
    value = image.dtype.unpack(image.expected).view(image.dtype.numpy)[first]
    return bool(value != value)


def _has_data(expectation: Expectation) -> bool:
    """Without any, a NaN is what the kernel is meant to fill with."""
    return any(image.is_input and image.dtype.is_float for image in expectation.images.values())
