"""What the backends of programs do with results: hand them to the judge, and check them in a reproducer."""

import ml_dtypes
import numpy as np

from stridefuzz.oracles.case.exchange import Image, Incident, Kind, Reason, Region


def deliver(region: Region, content: bytes | memoryview) -> None:
    """Puts a result where the judge looks for it."""
    region.after = b"".join((region.after[: region.start], content, region.after[region.start + len(content) :]))


def wrong_shape(name: str, actual: tuple[int, ...], expected: tuple[int, ...]) -> Incident:
    text = f"a result has the wrong shape: {name} is {list(actual)}, expected {list(expected)}"
    return Incident(Kind.MISMATCH, text, reason=Reason.WRONG_SHAPE)


def judged_bits(image: Image) -> np.ndarray:
    """For a reproducer: the bits of each element that must be as expected. Of a NaN, those that all NaNs share."""
    dtype, patterns = image.dtype, image.dtype.unpack(image.expected)
    masks = np.full(patterns.size, (1 << dtype.bits) - 1, dtype.pattern)
    if image.any_nan is not None and not dtype.name.endswith("fnuz"):
        fraction = 0 if dtype.name.endswith("fn") else ml_dtypes.finfo(dtype.numpy).nmant
        masks[image.any_nan] = (1 << dtype.bits - 1) - (1 << fraction)
    if image.unjudged is not None:
        masks[image.unjudged] = 0
    return masks


def any_nans(image: Image) -> list[int]:
    """For a reproducer: the elements that may be any NaN, whose `judged_bits` an infinity has too."""
    if image.any_nan is None or image.dtype.name.endswith(("fn", "fnuz")):
        return []
    return np.flatnonzero(image.any_nan & (judged_bits(image) != 0)).tolist()
