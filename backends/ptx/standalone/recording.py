"""Notes the launches of one call, and the memory round each."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, c_uint64, c_void_p
from typing import Any

from msgspec import Struct

from stridefuzz.backends import watchdog
from stridefuzz.backends.ptx.library import NativeArea, NativeCall, NativeKernel, core
from stridefuzz.backends.ptx.module import KERNELS, PtxKernel

_Observer = ctypes.CFUNCTYPE(
    None, c_void_p, POINTER(c_uint64 * 7), c_uint64, POINTER(NativeCall), POINTER(POINTER(NativeArea)), c_uint64
)
_MOST_LAUNCHES, _MOST_BYTES = 256, 1 << 30
# For copying memory, which is no part of the kernel's time.
_SECONDS = 60


class Memory(Struct):
    """A piece of a buffer, or an allocation."""

    start: int
    allowed: int
    mask: bytes
    low: int
    high: int
    name: str
    #: None once it has been freed.
    content: bytes | None
    size: int

    @classmethod
    def of(cls, area: NativeArea) -> "Memory":
        mask = ctypes.string_at(area.mask, area.size) if area.mask else b""
        content = ctypes.string_at(area.bytes, area.size) if area.allowed else None
        return cls(area.start, area.allowed, mask, area.low, area.high, (area.name or b"").decode(), content, area.size)


class Launch(Struct):
    kernel: PtxKernel
    #: The grid, the block and the bytes of dynamic shared memory.
    shape: list[int]
    most_shared: int
    parameters: bytes
    seed: int
    options: int
    #: The pieces of the buffers, and then the allocations.
    before: list[Memory]
    #: Empty if the launch was cut short.
    after: list[Memory] = []


@contextmanager
def recording() -> Iterator[list[Launch]]:
    """The list ends up empty if there was too much to keep."""
    launches, room, is_wanted = list[Launch](), _MOST_BYTES, False

    def observe(kernel: int | None, shape: Any, most_shared: int, given: Any, allocations: Any, count: int) -> None:
        nonlocal room, is_wanted
        call = given.contents
        # To tell whether a race matters, the engine makes the call again with other options.
        if kernel:
            is_wanted = not launches or call.options == launches[0].options
        if not is_wanted:
            return None
        buffers = (NativeArea * call.buffer_count).from_address(ctypes.addressof(call) + ctypes.sizeof(call))
        areas = [*buffers, *(each.contents for each in allocations[:count])]
        room -= sum(area.size for area in areas)
        if room < 0 or len(launches) > _MOST_LAUNCHES:
            hook.value = None
            return launches.clear()
        watchdog.restart(_SECONDS)
        if kernel:
            area = NativeKernel.from_address(kernel).parameters
            own = KERNELS[kernel], list(shape.contents), most_shared, ctypes.string_at(area.bytes, area.size)
            launches.append(Launch(*own, call.seed, call.options, list(map(Memory.of, areas))))
        else:
            launches[-1].after = list(map(Memory.of, areas))
        return watchdog.restart()

    hook, observer = c_void_p.in_dll(core(), "ptx_observer"), _Observer(observe)
    hook.value = ctypes.cast(observer, c_void_p).value
    try:
        yield launches
    finally:
        hook.value = None
