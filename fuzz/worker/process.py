"""One worker process, from the outside: its start, its watchdog and its end."""

import contextlib
import os
import select
import signal
import socket
import subprocess
import threading
from dataclasses import dataclass
from multiprocessing.connection import Connection
from time import monotonic
from typing import Any

from stridefuzz.backends import watchdog
from stridefuzz.backends.toolchain.process import Ending, Exceeded, Tail
from stridefuzz.backends.toolchain.scratch import scratch_folder
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.worker import messages

# A worker is looked at five times within its limit, but no more and no less often than this, in seconds.
_SHORTEST_POLL, _LONGEST_POLL = 0.01, 0.1
# How long a worker has, once told that time is up, to leave the kernel before it is killed.
_GRACE = 0.5
# A case gets its time limit once more for each of these in its buffers.
_BYTES_PER_LIMIT = 1 << 20


class Stopped(Exception):
    """The deadline has passed, or the user has interrupted."""


@dataclass
class Death(Exception):
    """A worker ended, or was ended for taking too long, in the middle of a request."""

    phase: int
    index: int
    stop: int
    ending: Ending
    #: How often it had run a kernel, and whether that had closed the worker's files.
    runs: int = 0
    lost_files: bool = False
    #: It had got as far as reading a request.
    had_started: bool = True


@dataclass(frozen=True)
class Limits:
    """Seconds without progress, in each phase."""

    ours: float
    build: float
    run: float


class Process:
    def __init__(self, python: str, interrupted: threading.Event) -> None:
        self._interrupted = interrupted
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            folder = str(ours.enter_context(scratch_folder()))
            near, far = (end.detach() for end in socket.socketpair())
            self._connection = ours.enter_context(Connection(near))
            lifeline, held = os.pipe()
            printed, prints = os.pipe()
            shared = os.memfd_create("stridefuzz-status")
            for stack, descriptors in ((ours, (held, printed)), (theirs, (far, shared, lifeline, prints))):
                for descriptor in descriptors:
                    stack.callback(os.close, descriptor)
            os.ftruncate(shared, watchdog.SIZE)
            self._printed = Tail(printed)
            self._poll = select.poll()
            for descriptor in (near, printed):
                self._poll.register(descriptor, select.POLLIN)
            self._status = watchdog.open_status(shared)
            # Thread pools would fight the other workers for the cores.
            environment = {"OPENBLAS_NUM_THREADS": "1"} | os.environ
            environment |= {"TMPDIR": folder, "HYPOTHESIS_STORAGE_DIRECTORY": folder}
            try:
                self._child = subprocess.Popen(
                    [python, "-P", "-m", "stridefuzz.worker", *map(str, (far, shared, lifeline))],
                    stdin=subprocess.DEVNULL,
                    stdout=prints,
                    stderr=prints,
                    pass_fds=(far, shared, lifeline),
                    start_new_session=True,
                    env=environment,
                )
            except OSError as error:
                raise BadInput(f"cannot run the interpreter {python}: {error.strerror}") from None
            self._resources = ours.pop_all()

    @property
    def position(self) -> int:
        """The case that the worker is on."""
        return self._status[watchdog.INDEX]

    @property
    def output(self) -> str:
        """The end of what the worker has printed since the latest message to it."""
        return self._printed.text

    def ask(self, message: messages.Message, limits: Limits, deadline: float) -> Any:
        """Sends a message and waits for the next one back. After `Death` or `Stopped`, the process is gone."""
        self._printed.clear()
        timed_out = False
        try:
            messages.send(self._connection, message)
            seen, since = self._progress(), monotonic()
            while not self._wait(min(max(limits.run / 5, _SHORTEST_POLL), _LONGEST_POLL)):
                now = monotonic()
                if self._interrupted.is_set() or now > deadline:
                    self.close()
                    raise Stopped
                if self._progress() != seen:
                    seen, since, timed_out = self._progress(), now, False
                elif timed_out and now - since > _GRACE:
                    raise EOFError
                elif not timed_out and now - since > self._limit(limits):
                    os.kill(self._child.pid, signal.SIGALRM)
                    since, timed_out = now, True
            return messages.receive(self._connection)
        except (EOFError, ConnectionError):
            raise self._death(timed_out=timed_out) from None

    def close(self) -> None:
        if self._child.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()
            self._resources.close()

    def _progress(self) -> tuple[int, int, int]:
        return self._status[watchdog.BEAT], self._status[watchdog.PHASE], self._status[watchdog.INDEX]

    def _limit(self, limits: Limits) -> float:
        limit = (limits.ours, limits.build, limits.run, limits.run)[self._status[watchdog.PHASE] % 4]
        return limit * (1 + self._status[watchdog.BYTES] // _BYTES_PER_LIMIT) + self._status[watchdog.EXTRA] / 1000

    def _wait(self, seconds: float) -> bool:
        """Whether a message, or the end of them, has come."""
        ready = [descriptor for descriptor, _ in self._poll.poll(seconds * 1000)]
        if self._printed.descriptor in ready:
            self._printed.drain()
        return self._connection.fileno() in ready

    def _death(self, *, timed_out: bool) -> Death:
        # The connection closes a moment before the process ends, and killing it then would hide why.
        waited = monotonic() + (0 if timed_out else _GRACE)
        while monotonic() < waited and not os.waitid(os.P_PID, self._child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            self._interrupted.wait(0.002)
        output = self.output
        self.close()
        returncode = self._child.returncode
        return Death(
            self._status[watchdog.PHASE],
            self.position,
            self._status[watchdog.STOP],
            Ending(returncode, output, Exceeded.TIME if timed_out or returncode == -signal.SIGALRM else None),
            self._status[watchdog.RUNS],
            bool(self._status[watchdog.FILES_CLOSED]),
            bool(self._status[watchdog.BEAT]),
        )
