"""A loaded library that exports the address of a user's kernel as `sf_kernel`."""

import ctypes
from collections.abc import Iterable
from pathlib import Path

from stridefuzz.backends.memory.runtime import load_library
from stridefuzz.oracles.case.errors import Untested


class KernelLibrary:
    def __init__(self, path: Path, symbol: str) -> None:
        try:
            self.loaded = load_library(path)
        except OSError as error:
            advice = "a shared library in the flags needs -Wl,-rpath with its folder"
            raise Untested(f"{symbol} builds, but cannot be loaded: {error} ({advice})") from None
        self.path = path
        # The handle of a loaded library is its link map, which starts with its base address.
        self._start = ctypes.c_size_t.from_address(self.loaded._handle).value
        self.kernel = ctypes.c_size_t.in_dll(self.loaded, "sf_kernel").value
        # Variables follow the code.
        self._end = self.address_of("sf_kernel")

    def address_of(self, variable: str) -> int:
        return ctypes.addressof(ctypes.c_char.in_dll(self.loaded, variable))

    def offsets(self, frames: Iterable[int]) -> tuple[int, ...]:
        """Of the calls in this library. A return address is that of the next instruction."""
        return tuple(frame - 1 - self._start for frame in frames if self._start <= frame < self._end)
