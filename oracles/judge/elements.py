"""A region of memory, element by element, beside its image."""

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.case.exchange import Image, Region
from stridefuzz.oracles.judge.compare import within
from stridefuzz.oracles.meaning.numbers import is_nan

_CHUNK = 1 << 18


def held(image: Image, region: Region, memory: bytes) -> np.ndarray:
    """The bit patterns of the image's elements in `memory`, which is the region before or after."""
    return image.dtype.unpack(memoryview(memory)[region.start : region.start + len(image.expected)])


def wrong_mask(image: Image, region: Region) -> np.ndarray:
    """Which elements of the image, outputs or not, hold what they must not."""
    actual, expected = held(image, region, region.after), image.dtype.unpack(image.expected)
    wrong = actual != expected
    if image.unjudged is not None:
        wrong &= ~image.unjudged
    if (image.tolerance is not None or image.find_any_nan) and wrong.any():
        outputs = image.output_mask(wrong.size)
        # Values and ranks take eight bytes each.
        for start in range(0, wrong.size, _CHUNK):
            at = start + np.flatnonzero(wrong[start : start + _CHUNK] & outputs[start : start + _CHUNK])
            wrong[at] = ~_is_allowed(image, at, actual[at], expected[at])
    return wrong


def _is_allowed(image: Image, at: np.ndarray, actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Of outputs that differ from what is expected."""
    allowed = within(image.dtype, actual, expected, image.tolerance) if image.tolerance else np.zeros(at.size, bool)
    if image.find_any_nan:
        nans = is_nan(image.dtype, actual) & is_nan(image.dtype, expected)
        if nans.any() and image.any_nan is not None:
            allowed |= nans & image.any_nan[at]
    return allowed


def first_true(mask: np.ndarray, most: int) -> np.ndarray:
    """The first positions in a mask. All of them would take eight bytes each."""
    if mask.size <= most:
        return np.flatnonzero(mask)
    found = np.zeros(0, np.intp)
    for start in range(0, mask.size, _CHUNK):
        if found.size < most:
            found = np.concatenate([found, start + np.flatnonzero(mask[start : start + _CHUNK])])
    return found[:most]


def element_name(name: str, image: Image, element: int) -> str:
    """An output element by the coordinates that the user knows it by."""
    image = image if image.elements is None else replace(image, outputs=image.elements)
    if not isinstance(image.outputs, np.ndarray):
        return f"{name}[{image.output_range().index(element)}]"
    coordinates = np.argwhere(np.atleast_1d(image.outputs) == element)[0]
    if image.struct and coordinates.size > 1:
        *outer, byte = coordinates
        fields = (field for field, at, dtype in image.struct.numbers if 0 <= byte - at < dtype.pattern.itemsize)
        field = f"{name}[{', '.join(map(str, outer))}]{next(fields, '')}"
        return f"byte {byte - max(at for _, at, _ in image.struct.numbers if at <= byte)} of {field}"
    return f"{name}[{', '.join(map(str, coordinates))}]"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
