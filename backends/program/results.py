"""What the backends of programs do with results: hand them to the judge."""

from stridefuzz.oracles.case.exchange import Incident, Kind, Reason, Region


def deliver(region: Region, content: bytes | memoryview) -> None:
    """Puts a result where the judge looks for it."""
    region.after = b"".join((region.after[: region.start], content, region.after[region.start + len(content) :]))


def wrong_shape(name: str, actual: tuple[int, ...], expected: tuple[int, ...]) -> Incident:
    text = f"a result has the wrong shape: {name} is {list(actual)}, expected {list(expected)}"
    return Incident(Kind.MISMATCH, text, reason=Reason.WRONG_SHAPE)
