"""Buffers between red zones, and their comparison. Python reproducers begin with a copy of what follows."""

import ctypes
import mmap
import os
import random
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

PAGE, GUARD = 4096, 16 << 20
#: The exit status where something is missing, which says nothing of the bug.
NOT_RUN = 3
Ranges = Sequence[tuple[int, int]]
#: (ulps, atol, rtol)
Tolerance = tuple[int, float, float]


def is_close(got: np.ndarray, want: np.ndarray, bits: int, tolerance: Tolerance) -> np.ndarray:
    """Any NaN equals any NaN, and a finite value may be off by any one of the bounds."""
    ulps, atol, rtol = tolerance
    sign = 1 << bits - 1
    patterns = [side.view(f"u{side.itemsize}").astype(object) for side in (got, want)]
    if "float" in got.dtype.name:
        ranks = [np.where(side >= sign, sign - side, side) for side in patterns]
    else:
        ranks = [side if "uint" in got.dtype.name else side ^ sign for side in patterns]
    with np.errstate(all="ignore"):
        left, right = got.astype(np.float64), want.astype(np.float64)
        near = (abs(ranks[0] - ranks[1]) <= ulps) & (ulps > 0)
        near |= (abs(left - right) <= atol + rtol * abs(right)) & (atol + rtol > 0)
    finite = np.isfinite(left) & np.isfinite(right)
    return (patterns[0] == patterns[1]) | (np.isnan(left) & np.isnan(right)) | (near & finite)


class Buffer:
    """Elements, given as bit patterns in hex, at `start` in `memory`. The rest of `memory` is red zones.

    `placement` is the offset after a guard page, or None for just before one; `margin` adds whole pages on
    both sides. The elements in `outputs` are compared within `tolerance`; those in `unjudged` may hold anything.
    """

    def __init__(
        self,
        name: str,
        dtype: Any,
        bits: int,
        *,
        align: int,
        placement: int | None,
        margin: int = 0,
        before: str,
        after: str | None = None,
        unjudged: Ranges = (),
        outputs: Ranges = (),
        tolerance: Tolerance | None = None,
    ) -> None:
        self.name, self.dtype, self.bits = name, np.dtype(dtype), bits
        self._unjudged, self._outputs, self._tolerance = unjudged, outputs, tolerance
        self._pattern = np.dtype(f"u{self.dtype.itemsize}")
        initial, self._expected = (
            np.array([int(word, 16) for word in text.split()], self._pattern) for text in (before, after or before)
        )
        content = (initial[::2] | initial[1::2] << 4 if bits == 4 else initial).view(np.uint8)
        size = (content.size // PAGE + 3) * PAGE + 2 * margin
        self.memory = np.frombuffer(mmap.mmap(-1, size + 2 * GUARD), np.uint8)[GUARD:-GUARD]
        for guard in (self.memory.ctypes.data - GUARD, self.memory.ctypes.data + size):
            ctypes.CDLL(None).mprotect(ctypes.c_size_t(guard), ctypes.c_size_t(GUARD), 0)
        self.start = (size - margin - content.size) & -align if placement is None else margin + placement
        self.stop = self.start + content.size
        self.memory[:] = np.frombuffer(random.Random(name).randbytes(size), np.uint8) % 254 + 1
        self.memory[self.start : self.stop] = content
        self._before = self.memory.copy()

    def view(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> np.ndarray:
        """Strides and offset count elements."""
        width = self.dtype.itemsize
        return np.ndarray(shape, self.dtype, self.memory, self.start + offset * width, [s * width for s in strides])

    def packed(self, start: int, stop: int) -> np.ndarray:
        """Bytes, for 4-bit elements."""
        return self.memory[self.start + start : self.start + stop]

    def faults(self) -> list[str]:
        found = []
        strays = np.flatnonzero(self.memory != self._before) - self.start
        strays = strays[(strays < 0) | (strays >= self.stop - self.start)]
        if strays.size:
            found.append(f"{strays.size} bytes changed outside {self.name}, from offset {strays[0]} to {strays[-1]}")
        got, want = self.memory[self.start : self.stop].view(self._pattern), self._expected
        if self.bits == 4:
            got = np.stack([got & 15, got >> 4], axis=1).ravel()
        wrong = got != want
        for part in (slice(*pair) for pair in self._outputs):
            if self._tolerance:
                sides = got[part].view(self.dtype), want[part].view(self.dtype)
                wrong[part] = ~is_close(*sides, self.bits, self._tolerance)
        for pair in self._unjudged:
            wrong[slice(*pair)] = False
        for at in np.flatnonzero(wrong)[:1]:
            values = [f"{side.view(self.dtype)[at]} ({side[at]:#x})" for side in (got, want)]
            found.append(f"element {at} of {self.name} is {values[0]}, expected {values[1]}; {wrong.sum()} wrong")
        return found


def return_faults(got: Any, want: float, rule: tuple[Any, int, Tolerance] | None = None) -> list[str]:
    """`rule` has the dtype to compare in, its bits and a tolerance. Without it the values must be equal."""
    with np.errstate(all="ignore"):
        if got is None:
            is_right = False
        elif rule:
            left, right = (np.array([value]).astype(rule[0]) for value in (got, want))
            is_right = is_close(left, right, rule[1], rule[2])[0]
        elif np.asarray(got).dtype.kind in "biuO":
            is_right = int(got) == want
        else:
            pair = np.array([got, want], np.float64).astype(np.asarray(got).dtype)
            is_right = pair[0] == pair[1] or np.isnan(pair).all()
    return [] if is_right else [f"the kernel returned {got}, expected {want}"]


def report(test: Callable[[], list[str]], seconds: int) -> NoReturn:
    """Exits 1 if `test` finds faults, raises, dies or hangs. It runs in a child, since guard pages kill."""
    if (child := os.fork()) == 0:
        signal.alarm(seconds)
        try:
            faults = test()
        except (ImportError, FileNotFoundError) as error:
            print(f"the kernel cannot be run here: {error}")
            sys.exit(NOT_RUN)
        print("\n".join(faults), end="\n" if faults else "")
        sys.exit(bool(faults))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == NOT_RUN:
        sys.exit(NOT_RUN)
    if status == -signal.SIGALRM:
        print(f"the kernel did not return within {seconds} seconds")
    elif status < 0:
        print(f"the kernel died of {signal.Signals(-status).name}")
    print("FAILED" if status else "passed")
    sys.exit(bool(status))
