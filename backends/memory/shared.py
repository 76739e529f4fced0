"""A window of addresses that a worker and its guests, which run under qemu, all map to one file."""

import ctypes
import mmap
import os
import weakref
from collections import defaultdict
from typing import Any

from stridefuzz.oracles.case.errors import Untested

# Linux, qemu and the access checks all leave these addresses alone.
_START, _SIZE = 0x2000_0000_0000, 1 << 43
_TABLE = 4 << 20
_FIXED_NOREPLACE = 0x100000

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_size_t
_libc.mmap.argtypes = (*[ctypes.c_size_t] * 2, *[ctypes.c_int] * 3, ctypes.c_size_t)
_libc.mprotect.argtypes = _libc.madvise.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)


class Pages(ctypes.Array):
    """Stands in for an `mmap` object, which cannot be made at an address of our choice."""

    _type_, _length_ = ctypes.c_char, _SIZE

    def __setitem__(self, where: Any, content: Any) -> None:
        memoryview(self).cast("B")[where] = content


class Window:
    def __init__(self) -> None:
        self.file = os.memfd_create("stridefuzz-shared")
        os.ftruncate(self.file, _SIZE)
        if _libc.mmap(_START, _SIZE, 0, mmap.MAP_SHARED | _FIXED_NOREPLACE, self.file, 0) != _START:
            raise Untested(
                "cannot reserve the addresses that are shared with qemu, which take no memory; "
                "lift the limit with `ulimit -v unlimited`"
            )
        #: As guest.c takes them.
        self.numbers = self.file, _START, _TABLE
        _open(_START, _TABLE)
        # `struct window` of guest.c.
        self._table = (ctypes.c_uint64 * (_TABLE // 8)).from_address(_START)
        self._table[0], self._end = _SIZE, _START + _TABLE
        self._free: defaultdict[tuple[int, int], list[int]] = defaultdict(list)

    def pages(self, size: int, guard: int = 0) -> Pages:
        """`size` bytes of zeros, with `guard` bytes that fault before and after. They last as long as the result."""
        size = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
        free = self._free[size, guard]
        pages = Pages.from_address(start := free.pop() if free else self._new(size, guard))
        weakref.finalize(pages, self._release, start, size, guard).atexit = False
        return pages

    def _new(self, size: int, guard: int) -> int:
        start, count = self._end, self._table[1]
        self._end += size + 2 * guard
        if self._end > _START + _SIZE or 2 * count + 4 > len(self._table):
            raise Untested("the addresses that are shared with qemu are used up")
        _open(start + guard, size)
        self._table[2 + 2 * count : 4 + 2 * count] = [start + guard, size]
        self._table[1] += 1
        return start

    def _release(self, start: int, size: int, guard: int) -> None:
        """The addresses stay mapped for the next of the same size, so that no guest need be told."""
        if self is window:
            _libc.madvise(start + guard, size, mmap.MADV_REMOVE)
            self._free[size, guard].append(start)


def _open(start: int, size: int) -> None:
    if _libc.mprotect(start, size, mmap.PROT_READ | mmap.PROT_WRITE):
        raise OSError(ctypes.get_errno(), "cannot open shared memory")


#: There is none until the first guest starts. From then on, all guarded memory lies in it.
window: Window | None = None


def opened_window() -> Window:
    global window
    window = window or Window()
    return window
