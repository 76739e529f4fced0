"""Shared words in which a worker says what it is doing. Its parent times it by them, and reads them if it dies."""

import ctypes
import mmap
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

SIZE = 64

#: Counts the calls into the backend, so that the parent can tell slow progress from none.
BEAT = 0
PHASE = 1
#: The case that is running, or the first of those being built.
INDEX = 2
#: The end of the cases being built.
STOP = 3
#: The size of the running case.
BYTES = 4
#: Milliseconds that the running step may take on top of its limit.
EXTRA = 5
#: Counts the runs of a kernel. A worker that dies after one may have been damaged by it.
RUNS = 6
#: Set before a worker ends itself because the kernel has closed its files.
FILES_CLOSED = 7

#: The phases: drawing, the meaning or the judge; building; running; running a reference that is a kernel itself.
OURS, BUILD, RUN, REFERENCE = range(4)

#: This process's own. Nobody watches them until `share` is called.
status = memoryview(mmap.mmap(-1, SIZE)).cast("q")


def open_status(descriptor: int) -> memoryview:
    return memoryview(mmap.mmap(descriptor, SIZE)).cast("q")


def share(descriptor: int) -> None:
    """Puts the parent's memory in the place of `status`."""
    global status
    status = open_status(descriptor)


def detach() -> None:
    """In a child of the worker: puts memory of its own at the very same address, which native code may hold."""
    libc, fixed = ctypes.CDLL(None), 0x10
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | fixed
    libc.mmap(ctypes.c_void_p(address_of(0)), SIZE, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, ctypes.c_long(0))


def address_of(word: int) -> int:
    """For native code."""
    return ctypes.addressof(ctypes.c_char.from_buffer(status[word:]))


def enter(phase: int) -> None:
    status[PHASE], status[EXTRA] = phase, 0
    status[BEAT] += 1


def restart(extra_seconds: float = 0.0) -> None:
    """For a run of several steps: gives the next one the whole time limit, and `extra_seconds` more."""
    status[EXTRA] = int(1000 * extra_seconds)
    status[BEAT] += 1


@contextmanager
def during(phase: int) -> Iterator[None]:
    before = status[PHASE]
    enter(phase)
    try:
        yield
    finally:
        enter(before)


def building() -> AbstractContextManager[None]:
    """For a run that must compile: that has the time limit of a build, and a death in it is the compiler's."""
    return during(BUILD)
