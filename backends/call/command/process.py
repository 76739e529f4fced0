"""The program of an `sf.Command` as a child process, with pipes that cannot deadlock."""

import os
import select
import signal
import subprocess
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from time import monotonic
from types import FrameType

_POLL_MS = 50
_CHUNK, _KEPT_LOG = 64 << 10, 8 << 10
# Once the worker's time is up, this long without a byte ends the wait. The worker is killed a little later.
_LAST_WAIT = 0.25
# The pipe closes a moment before the process ends.
_EXIT_WAIT = 2.0


@dataclass(frozen=True)
class Invocation:
    argv: tuple[str, ...]
    #: Where it runs, so that relative paths start there.
    home: Path
    red_zone: int
    #: Seconds until its greeting, and for one case.
    startup: float
    timeout: float


class Ended(Exception):
    """The program has closed its output."""


class Silent(Exception):
    """The program has stopped writing, and time is up."""


class Program:
    """It stays in the worker's process group, so it and all that it starts end with the worker."""

    def __init__(self, argv: Sequence[str], home: Path) -> None:
        pipe = subprocess.PIPE
        self._child = child = subprocess.Popen(argv, cwd=home, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
        assert child.stdin and child.stdout and child.stderr
        self._input, self._output, self._errors = (file.fileno() for file in (child.stdin, child.stdout, child.stderr))
        self._poll = select.poll()
        for descriptor in (self._input, self._output, self._errors):
            os.set_blocking(descriptor, False)
        for descriptor in (self._output, self._errors):
            self._poll.register(descriptor, select.POLLIN)
        self.close = weakref.finalize(self, _end, child)
        self._unsent, self._unread, self._log = memoryview(b""), bytearray(), b""
        #: How many bytes have come since the latest `send`.
        self.received = 0
        #: On the `monotonic` clock: when `read` gives up.
        self.deadline = inf

    @property
    def log(self) -> str:
        """The end of its standard error since the latest `send`."""
        self._take_log()
        return self._log.decode(errors="replace").strip()

    @property
    def surplus(self) -> bytes:
        """What it has written and nobody has asked for."""
        return bytes(self._unread)

    def send(self, message: bytes) -> None:
        """What does not fit in the pipe goes out during `read`."""
        self._unsent, self._log, self.received, self.deadline = memoryview(message), b"", 0, inf
        self._poll.register(self._input, select.POLLOUT)
        self._write()

    def read(self, count: int) -> bytes:
        while len(self._unread) < count:
            self._wait()
        taken = bytes(self._unread[:count])
        del self._unread[:count]
        return taken

    def on_alarm(self, number: int, frame: FrameType | None) -> None:
        """For SIGALRM, which tells a worker that time is up."""
        self.deadline = min(self.deadline, monotonic() + _LAST_WAIT)

    def ending(self) -> int | None:
        """After `Ended`: the status as `subprocess` gives it, or None if the program lives on."""
        try:
            return self._child.wait(_EXIT_WAIT)
        except subprocess.TimeoutExpired:
            return None

    def _wait(self) -> None:
        ready = dict(self._poll.poll(_POLL_MS))
        if self._errors in ready and not self._take_log():
            self._poll.unregister(self._errors)
        if self._input in ready:
            self._write()
        if self._output in ready:
            if not (chunk := os.read(self._output, _CHUNK)):
                raise Ended
            self._unread += chunk
            self.received += len(chunk)
            self.deadline = max(self.deadline, monotonic() + _LAST_WAIT)
        elif monotonic() > self.deadline:
            raise Silent
        # A process that it started may hold the pipe open after its death.
        elif self._child.poll() is not None and self._output not in dict(self._poll.poll(0)):
            raise Ended

    def _write(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._input, self._unsent) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unsent = self._unsent[:0]
        if not self._unsent:
            self._poll.unregister(self._input)

    def _take_log(self) -> bool:
        """False at the end of the stream."""
        try:
            chunk = os.read(self._errors, _CHUNK)
        except BlockingIOError:
            return True
        self._log = (self._log + chunk)[-_KEPT_LOG:]
        return bool(chunk)


def _end(child: subprocess.Popen) -> None:
    with child:
        child.kill()


def in_words(status: int | None) -> str:
    if status is None:
        return "closed its standard output"
    if status >= 0:
        return f"exited with status {status}"
    return f"died of {signal.Signals(-status).name if -status in list(signal.Signals) else f'signal {-status}'}"
