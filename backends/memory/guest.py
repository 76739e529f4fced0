"""A long-lived process under qemu, which runs the native code of another processor for this one."""

import ctypes
import mmap
import os
import subprocess
import time
from functools import cache, cached_property
from pathlib import Path

from stridefuzz.backends.memory import host, shared
from stridefuzz.backends.memory.machine import Library, Machine, T, this_process
from stridefuzz.backends.memory.runtime import PARTS, function_address, joined, runtime, words
from stridefuzz.backends.toolchain.arch import HOST, VECTOR_LENGTHS, Arch
from stridefuzz.backends.toolchain.cache import CacheEntry, cached
from stridefuzz.backends.toolchain.compiler import support_file, support_library
from stridefuzz.oracles.case.errors import Untested

# Most of it is for the words of a call, and only the pages that are used take memory.
_MAILBOX = 64 << 20


@cache
def _program(arch: Arch) -> tuple[Path, CacheEntry]:
    """The runtime, which has `main`, and a folder with a program that is linked against it."""
    compiler = arch.compiler()
    library = support_file(joined(*PARTS, "mailbox.h", "guest.c"), compiler, flags=("-DSF_GUEST",))

    def build(folder: Path) -> list[Path]:
        compiler.run([library, "-o", folder / "guest"])
        return compiler.programs

    entry = cached("support", ("guest", library.name), build)
    (entry.folder / "guest").chmod(0o700)
    return library, entry


class Guest(Machine):
    """It ends with this process, and whatever ends it sooner ends this process in the same way."""

    is_guest = True
    first_word = 4

    def __init__(self, arch: Arch, vector_bits: int) -> None:
        super().__init__()
        self.arch, self.vector_bits = arch, vector_bits
        self.emulator = arch.emulator(vector_bits)
        runtime()
        self._remote = function_address(support_library(joined("mailbox.h", "remote.c")), "sf_remote")
        if not shared.window:
            host.forget_arenas()
        self._window = shared.opened_window()
        self._mailbox = self._window.pages(_MAILBOX)
        self._twins: list[tuple[range, ctypes.Array]] = []
        self._unloaded: list[int] = []
        self._start()

    def _start(self) -> None:
        library, entry = _program(self.arch)
        (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
        numbers = their_requests, their_replies, *self._window.numbers, ctypes.addressof(self._mailbox)
        preload = ["-E", f"LD_PRELOAD={library}"]
        self._process = subprocess.Popen(
            [*self.emulator, *preload, entry.folder / "guest", *map(str, numbers)], pass_fds=numbers[:3]
        )
        os.write(requests, b"\0")
        os.close(their_requests)
        os.close(their_replies)
        if not os.read(replies, 1):
            raise Untested(f"{' '.join(self.emulator)} does not start a program: status {self._process.wait()}")
        # `struct link` of remote.c.
        self._link = (ctypes.c_uint64 * 4)(ctypes.addressof(self._mailbox), requests, replies, self._process.pid)

    @property
    def runtime_file(self) -> Path:
        return _program(self.arch)[0]

    @cached_property
    def spare(self) -> Machine:
        return Guest(self.arch, self.vector_bits)

    def entry(self, function: int, argument: bytes, overtime: int = 0) -> tuple[int, bytes]:
        return self._remote, words(ctypes.addressof(self._link), function, overtime, len(argument) // 8) + argument

    def memory(self, size: int) -> ctypes.Array:
        return self._window.pages(size)

    def load(self, path: Path, mode: int = os.RTLD_LOCAL) -> Library:
        while self._unloaded:
            self.apply(self.symbol("dlclose"), self._unloaded.pop())
        return super().load(path, mode)

    def unload(self, handle: int) -> None:
        """Later, since a collection may come in the middle of a call."""
        self._unloaded.append(handle)

    def share(self, start: int, stop: int) -> None:
        pages = range(start & -mmap.PAGESIZE, -(-stop // mmap.PAGESIZE) * mmap.PAGESIZE)
        twin = self.memory(len(pages))
        self.apply(self.symbol("sf_share"), pages.start, len(pages), ctypes.addressof(twin))
        self._twins.append((pages, twin))

    def view(self, kind: type[T], address: int) -> T:
        return next(kind.from_buffer(twin, address - pages.start) for pages, twin in self._twins if address in pages)

    def read_word(self, address: int) -> int:
        word = ctypes.c_uint64.from_buffer(self.memory(8))
        self.apply(self.symbol("memcpy"), ctypes.addressof(word), address, 8)
        return word.value

    def processor_seconds(self) -> float:
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self._process.pid, ctypes.byref(clock))
        return time.clock_gettime(clock.value)

    @cached_property
    def _functions(self) -> tuple[int, int]:
        apply, dlsym = (ctypes.c_uint64 * 2).from_buffer(self._mailbox)
        return apply, dlsym


_guest = cache(Guest)


def _leave_window() -> None:
    """A child process runs beside its parent, and so must not write to the pages that they share."""
    if shared.window:
        shared.window = None
        host.forget_arenas()


os.register_at_fork(after_in_child=_leave_window)


def machine_for(arch: Arch, vector_bits: int = 0) -> Machine:
    """qemu fixes the length of a vector as it starts, so each length has a process of its own."""
    if arch == HOST and not vector_bits:
        return this_process()
    if arch.name not in VECTOR_LENGTHS:
        raise Untested(f"code for {arch.name} runs only on such a machine, and this one is {HOST.name}")
    return _guest(arch, vector_bits or VECTOR_LENGTHS[arch.name][0])
