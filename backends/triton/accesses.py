"""Checks every lane of every load, store and atomic operation on Triton's interpreter."""

from collections.abc import Sequence
from traceback import walk_stack
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import InterpreterBuilder, InterpreterOptions, TensorHandle

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.permissions import READ, WRITE, Permission
from stridefuzz.backends.source_lines import python_loops, source_line
from stridefuzz.backends.triton.hints import FALSE_ASSUMPTION
from stridefuzz.backends.triton.rewrite import KERNEL_MARK
from stridefuzz.oracles.case.exchange import Access, Incident, Kind, Reason

#: Addresses and sizes.
Spans = Sequence[tuple[int, int]]


class Stop(Exception):
    """Ends a launch, as a fault or an assertion would on a GPU."""

    def __init__(self, kind: Kind, text: str, reason: Reason = Reason.OTHER) -> None:
        self.incident = Incident(kind, text, "", *_running_line_and_loop(), reason)


def _running_line_and_loop() -> tuple[str, str]:
    """The innermost of each that is not Triton's own. The loop may be in a function that has called the line's."""
    places = [(frame.f_code.co_filename, line) for frame, line in walk_stack(None) if frame.f_globals.get(KERNEL_MARK)]
    loops = [source_line(file, loop) for file, line in places if (loop := python_loops(file).get(line))]
    return source_line(*places[0]) if places else "", loops[0] if loops else ""


class Watch:
    """The accesses of one launch."""

    def __init__(self, memory: GuardedMemory, permissions: Sequence[Permission], others: Spans = ()) -> None:
        """`others` are the launch's tensors outside the case."""
        self._memory, self._areas = memory, [(start, Permission(size, READ | WRITE)) for start, size in others]
        self._mapped = [(start, start + size) for start, size in others]
        for room, whole in zip(memory.rooms, permissions, strict=True):
            for stored, low, length in room.pieces():
                first, stop = max(stored, 0), min(stored + length, whole.size)
                mask = None if whole.mask is None else whole.mask[first:stop]
                self._areas.append((low + first - stored, Permission(stop - first, whole.allowed, mask)))
                self._mapped.append((low, low + length))
        #: The first stray of each loop, and of each line outside one, in each buffer.
        self.strays: dict[tuple[str, str, bool], Access] = {}

    def admit(self, addresses: np.ndarray, mask: np.ndarray, width: int, need: int) -> np.ndarray:
        """Records the strays among the enabled lanes. Returns the mask, less the lanes that would fault."""
        lanes = addresses[mask].view(np.int64)
        if not lanes.size:
            return mask
        if np.bitwise_or.reduce(lanes) & width - 1:
            raise Stop(Kind.CRASH, f"an access of {width} bytes is misaligned, which faults on a GPU")
        low, high = int(lanes.min()), int(lanes.max()) + width
        for start, permission in self._areas:
            if (
                start <= low
                and high <= start + permission.size
                and _allows(permission, lanes - start, width, need).all()
            ):
                return mask
        allowed = np.zeros(lanes.size, bool)
        for start, permission in self._areas:
            if high <= start or start + permission.size <= low:
                continue
            inside = (lanes >= start) & (lanes <= start + permission.size - width)
            allowed[inside] = _allows(permission, lanes[inside] - start, width, need)
        if allowed.all():
            return mask
        self._record(np.unique(lanes[~allowed]), width, need)
        return mask & self._is_mapped(addresses.view(np.int64), width)

    def _record(self, strays: np.ndarray, width: int, need: int) -> None:
        """Records the lowest run of neighbouring lanes."""
        run = int(np.argmax(np.append(np.diff(strays) != width, True))) + 1
        name, offset = self._memory.locate(int(strays[0]))
        access = Access(name, offset, need == WRITE, run * width, *_running_line_and_loop())
        self.strays.setdefault((access.site or access.where, name, access.is_write), access)

    def _is_mapped(self, addresses: np.ndarray, width: int) -> np.ndarray:
        # A stray in a red zone goes ahead, so that the report shows what it did.
        mapped = np.zeros(addresses.shape, bool)
        for start, stop in self._mapped:
            mapped |= (addresses >= start) & (addresses <= stop - width)
        return mapped


def _allows(permission: Permission, offsets: np.ndarray, width: int, need: int) -> np.ndarray:
    if permission.mask is None:
        return np.bool_(permission.everywhere & need)  # type: ignore[return-value]
    return (permission.mask[offsets[:, None] + np.arange(width)] & need).all(axis=1)


class CheckingBuilder(InterpreterBuilder):  # type: ignore[misc]
    """Triton's own operations. All others that touch memory, such as those of descriptors, go through these."""

    watch: Watch
    #: Eight bytes, for what is undefined.
    poison: np.ndarray

    def __init__(self) -> None:
        super().__init__()
        # Triton would compute each integer result twice, for an overflow check that it then skips.
        self.options = InterpreterOptions(debug=True, sanitize_overflow=False)

    def create_masked_load(self, pointers: Any, mask: Any, *arguments: Any, **keywords: Any) -> Any:
        return super().create_masked_load(pointers, self._admit(pointers, mask.data, READ), *arguments, **keywords)

    def create_masked_store(self, pointers: Any, value: Any, mask: Any, *arguments: Any) -> Any:
        return super().create_masked_store(pointers, value, self._admit(pointers, mask.data, WRITE), *arguments)

    def create_atomic_rmw(self, operation: Any, pointers: Any, value: Any, mask: Any, *arguments: Any) -> Any:
        return super().create_atomic_rmw(
            operation, pointers, value, self._admit(pointers, mask.data, WRITE), *arguments
        )

    def create_atomic_cas(self, pointers: Any, *arguments: Any) -> Any:
        # It takes no mask to hold a lane back with.
        if not self._admit(pointers, np.True_, WRITE).data.all():
            raise Stop(Kind.CRASH, "an atomic operation reached unmapped memory")
        return super().create_atomic_cas(pointers, *arguments)

    def create_assert(self, condition: Any, message: str) -> None:
        if not condition.data.all():
            raise Stop(Kind.CRASH, f"an assertion failed: {message}".removesuffix(": "), Reason.ASSERTION)

    def create_assume(self, condition: Any) -> None:
        if not condition:
            raise Stop(Kind.PROMISE, FALSE_ASSUMPTION)

    def _admit(self, pointers: Any, mask: Any, need: int) -> Any:
        addresses, element = pointers.data, pointers.dtype.scalar.element_ty
        width = 8 if element.is_ptr() else max(element.primitive_bitwidth // 8, 1)
        if mask.shape != addresses.shape or mask.dtype != bool:
            mask = np.broadcast_to(mask, addresses.shape).astype(bool)
        return TensorHandle(self.watch.admit(addresses, mask, width, need), tl.int1)
