"""Where native code runs: in this process, or in one that emulates another processor."""

import ctypes
import os
import time
import weakref
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

from stridefuzz.backends.memory.incidents import record_incident
from stridefuzz.backends.memory.runtime import LogRecord, function_address, last_record, runtime, words
from stridefuzz.backends.toolchain.arch import HOST, Arch
from stridefuzz.backends.toolchain.compiler import library_file, support_file

T = TypeVar("T", ctypes.Array, ctypes.c_uint64, ctypes.c_int64, ctypes.c_void_p)

_libc = ctypes.CDLL(None)


class Stopped(Exception):
    """A function that `Machine.apply` called did not return."""

    def __init__(self, record: LogRecord) -> None:
        super().__init__(record_incident(record).text)


class Machine:
    """This process. `Guest` is the other kind."""

    arch: Arch = HOST
    is_guest = False
    #: The command that runs a program of its processor, where that takes one.
    emulator: Sequence[str] = ()
    #: How many words `entry` puts before those that it is given.
    first_word = 0

    def __init__(self) -> None:
        self._supports: dict[Path, Library] = {}

    @property
    def runtime_file(self) -> Path:
        """The library that has `sf_call`, for kernels to link against."""
        return library_file(runtime())

    @property
    def spare(self) -> "Machine":
        """One that can make a call while this one is in the middle of another."""
        return self

    def entry(self, function: int, argument: bytes, overtime: int = 0) -> tuple[int, bytes]:
        """What to give `sf_call` in this process, for the machine to call `void function(void *argument)`.

        `overtime` is the address here of a pointer to a function that says whether a call may outlast its time limit.
        """
        return function, argument

    def memory(self, size: int) -> ctypes.Array:
        """Zeros that this process and the machine have at one address, for as long as the result lives."""
        return ctypes.create_string_buffer(size)

    def copy_of(self, content: bytes) -> ctypes.Array:
        memory = self.memory(len(content) + 1)
        ctypes.memmove(memory, content, len(content))
        return memory

    def apply(self, function: int, *arguments: int | bytes) -> int:
        """Calls a C function with up to four integers or strings. Raises `Stopped`."""
        kept = [self.copy_of(each) if isinstance(each, bytes) else each for each in arguments]
        numbers = [each if isinstance(each, int) else ctypes.addressof(each) for each in kept]
        result = ctypes.c_uint64.from_buffer(self.memory(8))
        call = words(function, ctypes.addressof(result), *numbers, *[0] * (4 - len(numbers)))
        if runtime().sf_call(*self.entry(self._functions[0], call)):
            raise Stopped(last_record())
        return result.value

    def symbol(self, name: str, handle: int = 0) -> int:
        """Its address, or 0. Without a handle, it is one of the C library or of a support library."""
        return self.apply(self._functions[1], handle, name.encode())

    def load(self, path: Path, mode: int = os.RTLD_LOCAL) -> "Library":
        """Raises `Stopped`."""
        return Library(self, path, self.apply(self.symbol("sf_open"), os.fsencode(path), os.RTLD_NOW | mode))

    def support(self, source: str, language: str = "c", flags: tuple[str, ...] = ()) -> "Library":
        """Builds and loads code of our own, once. Libraries that are loaded later see its symbols."""
        path = support_file(source, self.arch.compiler(language), language, flags)
        if path not in self._supports:
            self._supports[path] = self.load(path, os.RTLD_GLOBAL)
        return self._supports[path]

    def unload(self, handle: int) -> None:
        _libc.dlclose(ctypes.c_void_p(handle))

    def view(self, kind: type[T], address: int) -> T:
        """A variable of the machine's, as this process can read and write it at any time."""
        return kind.from_address(address)

    def share(self, start: int, stop: int) -> None:
        """Must come before any `view` of these addresses."""

    def read_word(self, address: int) -> int:
        return ctypes.c_uint64.from_address(address).value

    def processor_seconds(self) -> float:
        return time.process_time()

    @cached_property
    def _functions(self) -> tuple[int, int]:
        """`sf_apply` and `dlsym`."""
        return function_address(runtime(), "sf_apply"), function_address(_libc, "dlsym")


class Library:
    """It stays loaded for as long as this lives."""

    def __init__(self, machine: Machine, path: Path, handle: int) -> None:
        self.machine, self.path, self.handle = machine, path, handle
        # A handle is the library's link map, which starts with its base address.
        self.start = machine.read_word(handle)
        weakref.finalize(self, machine.unload, handle).atexit = False

    def address_of(self, name: str) -> int:
        """0 if it has no such symbol."""
        return self.machine.symbol(name, self.handle)


this_process = cache(Machine)
