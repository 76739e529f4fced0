"""The pages that buffers lie in, and the address space round them that faults."""

import ctypes
import mmap
import os
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import numpy as np

from stridefuzz.backends.memory import shared
from stridefuzz.oracles.case.buffer import MAX_BYTES, PAGE
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.holes import Holes, leeway, pieces, spread

#: Address space only. A fault within it is charged to the buffer; one beyond it is a crash.
#: It is no power of two, so that a store which is off by one does not land next to another buffer.
GUARD = 75 << 20
#: An offset of 8-byte elements that wraps in 32 bits is off by 2**35 bytes, and a sum of two such by twice that.
WRAP_GUARD = (1 << 36) + GUARD
_MAP_FIXED, _MAP_NORESERVE, _MAP_POPULATE = 0x10, 0x4000, 0x8000
_UNMAPPED = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
# The pages of a larger sparse buffer go back to the system when the next one is laid out.
_MOST_KEPT = 8 << 20
_NO_ROOM = (
    "cannot map a sparse buffer: {}. It takes much address space, though no memory: "
    "lift `ulimit -v` and `-d` or raise vm.max_map_count, or bound the strides with max_span="
)
# Linux, the access checks and the window that is shared with qemu leave the addresses from here on alone.
_FIRST_ADDRESS = 0x3000_0000_0000
#: With 0, the system chooses.
_next_address = 0

libc = ctypes.CDLL(None, use_errno=True)
libc.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
libc.memcmp.argtypes = (ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t)
libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)
libc.mmap.restype = ctypes.c_ssize_t


def use_fixed_addresses() -> None:
    """In a child process: new arenas are its own, and lie where they would in any other process."""
    global _next_address
    _next_address, shared.window = _FIRST_ADDRESS, None
    _window.cache_clear()


def _reserve(size: int) -> int:
    global _next_address
    address = _map(_next_address, size, _UNMAPPED)
    _next_address += size if _next_address else 0
    return address


def _pages(size: int) -> Any:
    """With room for a guard on each side."""
    if shared.window:
        return shared.window.pages(size, GUARD)
    if not _next_address:
        return mmap.mmap(-1, size + 2 * GUARD, flags=mmap.MAP_PRIVATE)
    address = _reserve(size + 2 * GUARD)
    libc.mprotect(address + GUARD, size, mmap.PROT_READ | mmap.PROT_WRITE)
    return shared.Pages.from_address(address)


class Arena:
    """Whole pages that can be read and written, between two guards."""

    #: What a kernel's addresses are above the arena's own.
    shift = 0
    holes: Holes = ()

    def __init__(self, size: int) -> None:
        self.size = size
        self.map: Any = _pages(size)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.map)) + GUARD
        self.pages = slice(GUARD, GUARD + size)
        #: Where a kernel's faults are charged to it.
        self.bounds = self.address - GUARD, self.address + size + GUARD
        self.close_guards()

    def last_start(self, length: int, align: int) -> int:
        """Where a buffer starts that lies as near to the end as its alignment allows."""
        return (self.size - length) & -align

    def array(self, start: int, length: int) -> np.ndarray:
        """Some stored bytes as a kernel sees them."""
        return self._bytes[start : start + length]

    @cached_property
    def _bytes(self) -> np.ndarray:
        return np.frombuffer(self.map, np.uint8, self.size, GUARD)

    def close_guards(self) -> None:
        for guard in (self.address - GUARD, self.address + self.size):
            if libc.mprotect(guard, GUARD, 0):
                raise OSError(ctypes.get_errno(), "cannot protect a guard page")


class SparseArena(Arena):
    """Its pages are mapped twice: side by side, for us to fill and compare, and with holes between, for a kernel."""

    def __init__(self, slot: int, size: int, holes: Holes) -> None:
        """Takes over the pages and addresses of the latest one for that `slot`."""
        self.size, self.holes, self.pages = size, holes, slice(GUARD, GUARD + size)
        self._file, dense = _store(slot)
        self.map, self.address = dense.map, dense.address
        self._window = _window(slot, max(spread(holes, size).bit_length(), WRAP_GUARD.bit_length()))
        low = self._window.ctypes.data
        self.bounds, self.shift = (low, low + self._window.size), low + WRAP_GUARD - self.address
        self._map_pieces()

    def last_start(self, length: int, align: int) -> int:
        return (-length & -align) % leeway(align)

    def array(self, start: int, length: int) -> np.ndarray:
        """To read one of its holes is a fault."""
        return self._window[WRAP_GUARD + start :][: spread(self.holes, length)]

    def close_guards(self) -> None:
        self._unmap()
        self._map_pieces()

    def _map_pieces(self) -> None:
        first, flags = self.address + self.shift, mmap.MAP_SHARED | _MAP_FIXED | _MAP_POPULATE
        for stored, at, length in pieces(self.holes, self.size):
            _map(first + at, length, flags, self._file, stored)

    def release(self) -> None:
        self._unmap()
        if self.size > _MOST_KEPT:
            libc.madvise(ctypes.c_void_p(self.address), ctypes.c_size_t(self.size), mmap.MADV_REMOVE)

    def _unmap(self) -> None:
        _map(self.bounds[0], self._window.size, _UNMAPPED | _MAP_FIXED)


_sparse: dict[int, SparseArena] = {}


def sparse_arena(slot: int, size: int, holes: Holes) -> SparseArena:
    arena = _sparse.pop(slot, None)
    if arena is None or (arena.size, arena.holes) != (size, holes):
        if arena:
            arena.release()
        arena = SparseArena(slot, size, holes)
    _sparse[slot] = arena
    return arena


def zeros(size: int) -> mmap.mmap:
    """Only the pages that are touched take memory."""
    try:
        memory = mmap.mmap(-1, size, flags=_UNMAPPED)
    except OSError as error:
        raise Untested(_NO_ROOM.format(error.strerror)) from None
    with suppress(OSError):
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    return memory


@cache
def _store(slot: int) -> tuple[int, Arena]:
    """A file in memory, and its pages side by side. Only those that are touched take any."""
    if mmap.PAGESIZE != PAGE:
        raise Untested(f"sparse buffers need pages of {PAGE} bytes; bound the strides with max_span=")
    file, arena = os.memfd_create("sparse buffer"), Arena(MAX_BYTES + 2 * PAGE)
    os.ftruncate(file, arena.size)
    _map(arena.address, arena.size, mmap.MAP_SHARED | _MAP_FIXED, file)
    return file, arena


@cache
def _window(slot: int, bits: int) -> np.ndarray:
    """Address space for a span below 2**bits, between its guards."""
    size = (1 << bits) + 2 * WRAP_GUARD
    return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(_reserve(size)))


def _map(address: int, length: int, flags: int, file: int = -1, offset: int = 0) -> int:
    protection = 0 if file < 0 else mmap.PROT_READ | mmap.PROT_WRITE
    if (mapped := libc.mmap(address, length, protection, flags, file, offset)) == -1:
        raise Untested(_NO_ROOM.format(os.strerror(ctypes.get_errno())))
    return mapped


def _leave_shared_pages() -> None:
    """A child process must not write to its parent's sparse buffers."""
    _sparse.clear()
    _store.cache_clear()


os.register_at_fork(after_in_child=_leave_shared_pages)
