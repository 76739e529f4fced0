"""Which bytes of each buffer a kernel may read and write."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from stridefuzz.backends.memory.arenas import zeros
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.call import Call, Contract
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.holes import Holes, pieces, spread
from stridefuzz.oracles.case.model import Case

READ, WRITE = 1, 2


class Permission(Struct):
    #: Of what is stored, which is all that the mask covers.
    size: int
    #: READ and WRITE bits.
    allowed: int
    #: Those bits for each byte, where some bytes have fewer.
    mask: np.ndarray | None = None
    holes: Holes = ()

    @property
    def everywhere(self) -> int:
        return self.allowed if self.mask is None else 0

    def with_holes(self) -> "Permission":
        """For each byte as the kernel sees it. The mask takes memory only where it allows something."""
        if not self.holes or self.mask is None:
            return self
        mask, is_allowed = zeros(size := spread(self.holes, self.size)), self.mask.astype(bool).tobytes()
        for stored, at, length in pieces(self.holes, self.size):
            first, last = is_allowed.find(1, stored, stored + length), is_allowed.rfind(1, stored, stored + length)
            mask[first + at - stored : last + 1 + at - stored] = self.mask.data[first : last + 1]
        return Permission(size, self.allowed, np.frombuffer(mask, np.uint8))


def permissions_of(case: Case[Call]) -> list[Permission]:
    return list(map(permission, case.buffers, case.op.contracts))


class LatestPermissions:
    """The placements of one shape share its operation, and so are worked out once."""

    def __init__(self, make: Callable[[Case], list[Permission]]) -> None:
        self._make = make
        self._latest: tuple[object, list[Permission]] = None, []

    def of(self, case: Case) -> list[Permission]:
        if self._latest[0] is not case.op:
            self._latest = case.op, self._make(case)
        return self._latest[1]


def permission(buffer: Buffer, contract: Contract) -> Permission:
    view, dtype = buffer.stored(contract.view), DTYPES[buffer.dtype]
    allowed = READ if buffer.role == "input" else READ | WRITE
    sizes, strides = view.layout.sizes, view.layout.strides
    # A writable view never overlaps itself, so one with as many elements as its buffer has no gaps.
    if view.layout.size == buffer.length and (allowed & WRITE or strides == (1,)):
        return Permission(buffer.nbytes, allowed)
    # Each byte of an element that is used becomes True.
    elements, width = np.zeros(buffer.nbytes * 8 // dtype.bits, dtype.pattern), dtype.pattern.itemsize
    if view.layout.size:
        steps = [stride * width for stride in strides]
        np.ndarray(sizes, dtype.pattern, elements, view.offset * width, steps)[...] = int.from_bytes(b"\1" * width)
    used = (elements[::2] | elements[1::2] if dtype.bits == 4 else elements).view(bool)
    if used.all():
        return Permission(buffer.nbytes, allowed)
    mask = _widened(used, contract.overread).view(np.uint8)
    if allowed & WRITE:
        mask = mask | _widened(used, contract.overwrite).view(np.uint8) * np.uint8(allowed)
    return Permission(buffer.nbytes, allowed, mask, buffer.holes)


def _widened(used: np.ndarray, allowance: tuple[int, int]) -> np.ndarray:
    if allowance == (0, 0):
        return used
    before, after = allowance
    edges = np.flatnonzero(np.diff(used, prepend=False, append=False))
    depth = np.zeros(used.size + 1, np.int32)
    np.add.at(depth, np.maximum(edges[::2] - before, 0), 1)
    np.add.at(depth, np.minimum(edges[1::2] + after, used.size), -1)
    return np.cumsum(depth[:-1]) > 0
