"""Tells whether a place in or near a sparse buffer is where an element's offset comes down when it wraps."""

from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Access, Incident
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.symptom import site_of

#: The cause of a symptom that a wrapped offset explains.
WRAPPED = "wrapped offset"
_TURN = 1 << 32


def site_by(cause: str, event: Access | Incident) -> str:
    """An offset that wraps is another bug than a missing mask in the same line."""
    site = site_of(event.where, event.site)
    return f"{WRAPPED} in {site}" if site and cause == WRAPPED else site


class Wraps:
    """Of one buffer of a case. Offsets are in bytes from its start, as the kernel sees them."""

    def __init__(self, case: Case, name: str) -> None:
        self._name, self._view, self._span = name, None, 0
        for slot, buffer in enumerate(case.buffers):
            if buffer.name == name and buffer.holes and isinstance(case.op, Call):
                contract, self._bits = case.op.contracts[slot], DTYPES[buffer.dtype].bits
                self._view, self._span = contract.view, buffer.span * self._bits // 8
                self._rank = len(contract.view.layout.sizes) - bool(contract.struct)
                self._width = contract.struct.size if contract.struct else max(self._bits // 8, 1)

    def onto(self, offset: int) -> str:
        """Says whose offset wraps to a place where no element is. Just after a row, a plain overrun is likelier."""
        if not self._view or self._coordinates(offset - 1) is not None:
            return ""
        meant = sorted(range(offset % _TURN, self._span, _TURN), key=lambda meant: abs(meant - offset))
        return next(filter(None, (self.between(each, offset) for each in meant)), "")

    def of(self, meant: int) -> str:
        """Says so if an element's offset wraps to that of another."""
        others = range(meant % _TURN, min(meant, _TURN * 8), _TURN) if self._view else ()
        return next(filter(None, (self.between(meant, at) for at in others if self._coordinates(at) is not None)), "")

    def between(self, meant: int, reached: int) -> str:
        """Says so if the offset of the element at `meant` wraps to `reached`."""
        if not self._view or meant == reached or (meant - reached) % _TURN or (at := self._coordinates(meant)) is None:
            return ""
        first = self._view.offset * self._bits // 8
        width = 1 if (meant - reached) % (_TURN * self._width) else self._width
        offset, got = (meant - first) // width, (reached - first) // width
        if 0 <= offset < _TURN // 2:
            return ""
        unit = "elements" if width == self._width and self._bits > 4 else "bytes"
        as_type = "int32" if got < 0 else "uint32" if got >= _TURN // 2 else "int32 or uint32"
        element = f"{self._name}[{', '.join(map(str, at[: self._rank]))}]"
        return f"the offset of {element}, {offset:,} {unit}, wrapped at 32 bits ({as_type}) to {got:,}"

    def _coordinates(self, offset: int) -> list[int] | None:
        assert self._view
        return _coordinates(self._view, offset * 8 // self._bits)


def _coordinates(view: View, element: int) -> list[int] | None:
    """The rows of a sparse buffer do not interleave, so the longest stride can be taken first."""
    sizes, strides = view.layout.sizes, view.layout.strides
    left, found = element - view.offset - view.layout.reach()[0], [0] * len(sizes)
    for axis in sorted(range(len(sizes)), key=lambda axis: -abs(strides[axis])):
        if strides[axis] and left >= 0:
            steps = min(left // abs(strides[axis]), sizes[axis] - 1)
            left -= steps * abs(strides[axis])
            found[axis] = steps if strides[axis] > 0 else sizes[axis] - 1 - steps
    return None if left else found
