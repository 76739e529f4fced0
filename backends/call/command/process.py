"""The program of an `sf.Command` as a child process, with pipes that cannot deadlock."""

import os
import select
import subprocess
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from time import monotonic
from types import FrameType

from stridefuzz.backends.toolchain.process import Ending, Tail

_POLL_MS = 50
_CHUNK = 64 << 10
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


class RunnerProcess:
    """It stays in the worker's process group, so it and all that it starts end with the worker."""

    def __init__(self, argv: Sequence[str], home: Path) -> None:
        pipe = subprocess.PIPE
        self._child = child = subprocess.Popen(argv, cwd=home, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
        assert child.stdin and child.stdout and child.stderr
        self._input, self._output = child.stdin.fileno(), child.stdout.fileno()
        #: Its standard error since the latest `send`.
        self.log = Tail(child.stderr.fileno())
        self._poll = select.poll()
        for descriptor in (self._input, self._output):
            os.set_blocking(descriptor, False)
        for descriptor in (self._output, self.log.descriptor):
            self._poll.register(descriptor, select.POLLIN)
        self.close = weakref.finalize(self, _end, child)
        self._unsent, self._unread = memoryview(b""), bytearray()
        #: How many bytes have come since the latest `send`.
        self.received = 0
        #: On the `monotonic` clock: when `read` gives up.
        self.deadline = inf

    @property
    def surplus(self) -> bytes:
        """What it has written and nobody has asked for."""
        return bytes(self._unread)

    def send(self, message: bytes) -> None:
        """What does not fit in the pipe goes out during `read`."""
        self._unsent, self.received, self.deadline = memoryview(message), 0, inf
        self.log.clear()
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

    def ending(self) -> Ending | None:
        """After `Ended`. None if the program lives on."""
        try:
            return Ending(self._child.wait(_EXIT_WAIT), self.log.text)
        except subprocess.TimeoutExpired:
            return None

    def _wait(self) -> None:
        ready = dict(self._poll.poll(_POLL_MS))
        if self.log.descriptor in ready and not self.log.drain():
            self._poll.unregister(self.log.descriptor)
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


def _end(child: subprocess.Popen) -> None:
    with child:
        child.kill()
