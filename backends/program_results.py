"""For backends whose programs return results in memory of their own."""

import numpy as np

from stridefuzz.oracles.case.exchange import Image, Incident, Kind, Region


def deliver(region: Region, content: bytes) -> None:
    """Puts a result where the judge looks for it."""
    region.after = region.after[: region.start] + content + region.after[region.start + len(content) :]


def wrong_shape(name: str, actual: tuple[int, ...], expected: tuple[int, ...]) -> Incident:
    return Incident(Kind.MISMATCH, f"a result has the wrong shape: {name} is {list(actual)}, expected {list(expected)}")


def judged_mask(image: Image) -> np.ndarray:
    """Which elements of a result have one right bit pattern."""
    patterns = image.dtype.unpack(image.expected)
    judged = np.ones(patterns.size, bool) if image.unjudged is None else ~image.unjudged
    if image.tolerance is not None:
        with np.errstate(invalid="ignore"):
            judged &= ~np.isnan(patterns.view(image.dtype.numpy))
    return judged
