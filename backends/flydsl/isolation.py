"""Runs the front end in a forked process.

FlyDSL's assertions abort, and importing it takes as long as a hundred kernels. A fork makes a crash cost
milliseconds, names the kernel that caused it, and takes the compiler's ever-growing context away with it.
"""

import faulthandler
import gc
import multiprocessing
import os
import re
import signal
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.toolchain.process import Ending, Exceeded, Wording
from stridefuzz.oracles.case.exchange import Incident, Reason

K = TypeVar("K")
R = TypeVar("R")

_KERNELS_PER_PROCESS = 2000
# Without the path and the C++ signature before an assertion, which vary with the build and the caller.
_COMPILER = Wording(
    "the compiler", re.compile(r"Assertion .*|LLVM ERROR: [^:\n]*|UNREACHABLE executed|terminate called.*")
)
# Methods of `Frontend`. Any other public function in a stack is FlyDSL's.
_PASSES, _CODE_GENERATION = "run_passes", "generate_amdgpu_code"
_PUBLIC_FRAME = re.compile(r", line \d+ in ([a-z]\w*)$", re.MULTILINE)


class Gap(Struct):
    """Something that stridefuzz does not handle. It is never FlyDSL's fault."""

    details: str


class Isolated(Generic[K, R]):
    """`start` is called once in each new process, and gives the function to apply there."""

    def __init__(self, start: Callable[[], Callable[[K], R]], cpu_seconds: float) -> None:
        self._start, self._cpu_seconds = start, cpu_seconds
        self._child: _Child | None = None

    def map(self, kernels: Sequence[K]) -> Iterator[R | Incident | Gap]:
        done = 0
        while done < len(kernels):
            child = self._child or _Child(self._start, self._cpu_seconds)
            self._child = None
            child.connection.send(kernels[done:])
            child.served += len(kernels) - done
            for _ in kernels[done:]:
                done += 1
                try:
                    yield child.connection.recv()
                except EOFError:
                    yield child.end()
                    break
            else:
                if child.served < _KERNELS_PER_PROCESS:
                    self._child = child
                else:
                    child.end()


class _Child:
    def __init__(self, start: Callable[[], Callable], cpu_seconds: float) -> None:
        self.served = 0
        self.connection, theirs = multiprocessing.Pipe()
        self._output = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._stack = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._pid = os.fork()
        if self._pid == 0:
            try:
                self.connection.close()
                # Collecting what it inherited would copy every page.
                gc.freeze()
                # If it is on already, guarded memory may have taken its signals since.
                faulthandler.disable()
                faulthandler.enable(self._stack, all_threads=False)
                os.dup2(self._output.fileno(), 2)
                _serve(theirs, start, cpu_seconds)
            finally:
                os._exit(0)
        theirs.close()

    def end(self) -> Incident:
        """Ends the process if it still runs, and says how it ended."""
        os.kill(self._pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        with self.connection, self._output as output, self._stack as stack:
            output.seek(0)
            stack.seek(0)
            text, calls = output.read().strip(), _PUBLIC_FRAME.findall(stack.read())
        incident = Ending(status, text, Exceeded.TIME if status == -signal.SIGPROF else None).incident(_COMPILER)
        if not calls:
            return incident
        call, (headline, *log) = calls[0], incident.text.split("\n")
        is_code_generation = call == _CODE_GENERATION and incident.reason is not Reason.ASSERTION
        return replace(
            incident,
            text="\n".join([headline, f"during the call of {call}", *log]),
            site="" if call in (_PASSES, _CODE_GENERATION) else call,
            reason=Reason.CODE_GENERATION if is_code_generation else incident.reason,
        )


def _serve(connection: Connection, start: Callable[[], Callable], cpu_seconds: float) -> None:
    function = None
    while True:
        for kernel in connection.recv():
            # In CPU time, so that a loaded machine gives no hang. The signal ends the process.
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            os.ftruncate(2, 0)
            os.lseek(2, 0, os.SEEK_SET)
            try:
                function = function or start()
                result = function(kernel)
            except Exception:
                result = Gap(traceback.format_exc())
            connection.send(result)
