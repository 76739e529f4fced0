"""Buffers between red zones, and their comparison. Python reproducers hold a copy of what follows."""

import ctypes
import mmap
import os
import random
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

GUARD = 16 << 20
#: Round a sparse buffer, for offsets that wrap in 32 bits.
WRAP_GUARD = 1 << 36
#: The exit status where something is missing, which says nothing of the bug.
NOT_RUN = 3
#: (start, stop, low, high): the elements from `start` up to `stop` may hold any bit pattern from `low` to `high`.
Spans = Sequence[tuple[int, int, int, int]]
#: Bit patterns in hex, where (back, count) repeats what began so many elements earlier; or the name of a file.
Data = str | Sequence[str | tuple[int, int]]


class Differences(list):
    """Data in which each element counts from the one before."""


class Refused(Exception):
    """The case was turned down on purpose."""


class CannotRun(Exception):
    """Something that the kernel needs is missing."""


def beside(name: str) -> str:
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), name)  # noqa: PTH100, PTH118, PTH120


def once(name: str, make: Callable[[], Any]) -> Any:
    """For what must last from one call to the next, also where each has a script of its own."""
    kept = vars(sys).setdefault("kept_between_calls", {})
    return kept[name] if name in kept else kept.setdefault(name, make())


def patterns(data: Data, dtype: np.dtype) -> np.ndarray:
    if isinstance(data, str) and data.endswith(".bin"):
        return np.fromfile(beside(data), dtype)
    made = bytearray()
    for part in [data] if isinstance(data, str) else data:
        if isinstance(part, str):
            made += bytes.fromhex(part)
        else:
            back, count = (number * dtype.itemsize for number in part)
            made += (made[-back:] * -(-count // back))[:count]
    elements = np.frombuffer(made, dtype).byteswap()
    return elements.cumsum(dtype=dtype) if isinstance(data, Differences) else elements


def spans(data: Data) -> Spans:
    """In the data each start counts from the one before, and each stop from its start."""
    table = patterns(data, np.dtype("u8")).reshape(-1, 4)
    table[:, 0] = table[:, 0].cumsum()
    table[:, 1] += table[:, 0]
    return table.tolist()


def _guarded_pages(size: int) -> np.ndarray:
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * GUARD), np.uint8)[GUARD:][:size]
    for guard in (-GUARD, size):
        ctypes.CDLL(None).mprotect(ctypes.c_size_t(memory.ctypes.data + guard), ctypes.c_size_t(GUARD), 0)
    return memory


def _sparse_pages(size: int, pieces: Sequence[tuple[int, int, int]]) -> list[np.ndarray]:
    """A file in memory, mapped once as a whole and once in pieces, with no memory between those."""
    file, span, map_ = os.memfd_create("sparse"), sum(pieces[-1][1:]), ctypes.CDLL(None).mmap
    os.ftruncate(file, size)
    map_.argtypes, map_.restype = (*[ctypes.c_size_t] * 2, *[ctypes.c_int] * 3, ctypes.c_long), ctypes.c_ssize_t
    if (low := map_(0, span + 2 * WRAP_GUARD, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)) == -1:
        raise CannotRun("there is too little address space; lift `ulimit -v`")
    for stored, at, length in pieces:
        fixed = 0x10
        map_(low + WRAP_GUARD + at, length, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | fixed, file, stored)
    seen = (ctypes.c_uint8 * span).from_address(low + WRAP_GUARD)
    return [np.frombuffer(mmap.mmap(file, size), np.uint8), np.ctypeslib.as_array(seen)]


class GuardedBuffer:
    """Elements at byte `start` of `size` bytes of poison between guard pages."""

    def __init__(
        self,
        name: str,
        dtype: str,
        bits: int,
        *,
        size: int,
        start: int,
        before: Data,
        after: Data = "",
        also_right: Spans = (),
        right_after_refusal: Spans = (),
        pieces: Sequence[tuple[int, int, int]] = (),
        links: Sequence[tuple[int, str, int]] = (),
    ) -> None:
        """A sparse buffer has `pieces`: (where it is stored, where the kernel sees it, length), in bytes.

        `links` are the pointers that it holds: (at which byte, to which buffer, to which byte of that).
        """
        self.pieces, self._links = pieces or [(0, 0, size)], links
        self.name, self.start, self._dtype, self._bits = name, start, dtype, bits
        self.also_right, self.right_after_refusal = list(also_right), right_after_refusal
        self._pattern = np.dtype(f"u{max(bits // 8, 1)}")
        initial, self._expected = (patterns(data, self._pattern) for data in (before, after or before))
        content = (initial[::2] | initial[1::2] << 4 if bits == 4 else initial).view(np.uint8)
        #: What is stored, and the same pages as the kernel sees them.
        self.memory, self.seen = _sparse_pages(size, pieces) if pieces else [_guarded_pages(size)] * 2
        noise = np.frombuffer(random.Random(name).randbytes(min(size, 1 << 24)), np.uint8)
        self.memory[:] = np.resize(noise % 254 + 1, size)
        #: The bytes of the buffer itself, and where they start.
        self.content, self.address = self.memory[start : start + content.size], self.seen.ctypes.data + start
        self.content[:] = content
        self._before = self.memory.copy()

    def view(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> np.ndarray:
        """Strides and offset count elements."""
        if self._dtype not in np.sctypeDict:
            import ml_dtypes  # noqa: F401 (it makes its types known to numpy)
        width = self._pattern.itemsize
        return np.ndarray(shape, self._dtype, self.seen, self.start + offset * width, [s * width for s in strides])

    def packed(self, start: int, stop: int) -> np.ndarray:
        """Some bytes of a buffer of 4-bit elements."""
        return self.seen[self.start + start : self.start + stop]

    def point(self, buffers: dict[str, "GuardedBuffer"]) -> None:
        """Puts in the addresses that the buffers have now."""
        for at, name, offset in self._links:
            word = np.array([buffers[name].address + offset], np.uint64).view(np.uint8)
            self.content[at : at + 8] = self._expected.view(np.uint8)[at : at + 8] = word

    def fill(self, result: bytes) -> None:
        """Takes a finished result that was made somewhere else."""
        if len(result) != self.content.size:
            sys.exit(f"{self.name} has {len(result)} bytes, expected {self.content.size}")
        self.content[:], self.right_after_refusal = np.frombuffer(result, np.uint8), ()

    def faults(self) -> list[str]:
        found = []
        strays = np.flatnonzero(self.memory != self._before) - self.start
        if (strays := strays[(strays < 0) | (strays >= self.content.size)]).size:
            found.append(f"{strays.size} bytes changed outside {self.name}, from offset {strays[0]} to {strays[-1]}")
        got = self.content.view(self._pattern)
        if self._bits == 4:
            got = np.stack([got & 15, got >> 4], axis=1).ravel()
        wrong = got != self._expected
        for start, stop, *bounds in self.also_right:
            if not wrong[start:stop].any():
                continue
            low, high = np.array(bounds, self._pattern)
            wrong[start:stop] &= (got[start:stop] < low) | (got[start:stop] > high)
        for at in np.flatnonzero(wrong)[:1]:
            shown = [self._show(side[at]) for side in (got, self._expected)]
            stored = self.start + at * self._bits // 8
            seen = at + max(lies - begins for begins, lies, _ in self.pieces if begins <= stored) * 8 // self._bits
            found.append(f"element {seen} of {self.name} is {shown[0]}, expected {shown[1]}; {wrong.sum()} wrong")
        return found

    def _show(self, pattern: np.generic) -> str:
        return f"{pattern.view(self._dtype)} ({pattern:#x})" if self._dtype in np.sctypeDict else f"{pattern:#x}"


def is_returned(got: Any, want: float, right: Sequence[tuple[int, int]] = (), bits: int = 0) -> bool:
    """`right` has ranges of an integer's low `bits`, or of a double's pattern. Without it the values must be equal."""
    if right:
        pattern = int(got) % (1 << bits) if bits else int(np.float64(got).view(np.uint64))
        return any(low <= pattern <= high for low, high in right)
    if np.asarray(got).dtype.kind in "biuO":
        return int(got) == want
    with np.errstate(all="ignore"):
        pair = np.array([got, want], np.float64).astype(np.asarray(got).dtype)
    return pair[0] == pair[1] or np.isnan(pair).all()


def faults_of(call: Callable, buffers: dict[str, GuardedBuffer], may_refuse: bool, returns: tuple = ()) -> list[str]:
    """`returns` has the arguments of `is_returned`, from `want` on."""
    faults = []
    for buffer in buffers.values():
        buffer.point(buffers)
    try:
        got = call(buffers)
        if returns and (got is None or not is_returned(got, *returns)):
            faults.append(f"the kernel returned {got}, expected {returns[0]}")
    except Refused as refusal:
        if not may_refuse:
            return [f"a valid case was refused: {refusal}"]
        print(f"the case was refused, as it may be: {refusal}")
        for buffer in buffers.values():
            buffer.also_right += buffer.right_after_refusal
    return faults + [fault for buffer in buffers.values() for fault in buffer.faults()]


def report(test: Callable[[], list[str]], seconds: int, then: str = "", instead: str = "") -> NoReturn:
    """Exits 1 if `test` finds faults, raises, exits, dies or hangs. It runs in a child, since guard pages kill.

    `then` is a Python script that has the last word if this passes. With no option, the shell script `instead` runs.
    """
    if instead and not sys.argv[1:]:
        os.execvp("sh", ["sh", beside(instead)])
    status = mmap.mmap(-1, 1)
    status[0] = 1
    if (child := os.fork()) == 0:
        signal.alarm(seconds)
        try:
            faults = test()
            print("".join(f"{fault}\n" for fault in faults), end="")
            status[0] = bool(faults)
        except (CannotRun, ImportError, FileNotFoundError) as error:
            print(f"the kernel cannot be run here: {error}")
            status[0] = NOT_RUN
        sys.exit()
    if (number := -os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) > 0:
        print(f"no end after {seconds} seconds" if number == signal.SIGALRM else f"died: {signal.strsignal(number)}")
        status[0] = 1
    if then and not status[0]:
        os.execv(sys.executable, [sys.executable, beside(then)])
    if status[0] != NOT_RUN:
        print("FAILED" if status[0] else "passed")
    sys.exit(status[0])
