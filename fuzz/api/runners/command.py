"""`sf.Command`."""

import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from stridefuzz.api.runner import Runner
from stridefuzz.backends.base import Backend
from stridefuzz.backends.call.command.backend import CommandBackend
from stridefuzz.backends.call.command.process import Invocation
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.model import Case

_MOST_RED_ZONE = 16 << 20
_SPARE_SECONDS = 60


class Command(Runner):
    """A long-lived program in any language that runs the kernel, say on a board. docs/command.md has the protocol.

    `argv` runs in the target file's folder and without a shell. Only one copy runs at a time, unless
    `exclusive=False`. It has `startup` seconds to greet and `timeout` seconds for a case. `red_zone` is the least
    number of bytes on each side of a buffer.
    """

    blind_to = (Kind.PROMISE, Kind.RACE, Kind.ACCEPTED)

    def __init__(
        self,
        argv: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
        *,
        exclusive: bool = True,
        timeout: float = 5.0,
        startup: float = 20.0,
        red_zone: int = 1024,
    ) -> None:
        words = shlex.split(argv) if isinstance(argv, str) else [argv] if isinstance(argv, os.PathLike) else argv
        self._argv = tuple(map(str, words))
        if not self._argv or any("\0" in word for word in self._argv):
            raise BadInput('sf.Command needs a program to run, such as ["./runner", "--board", "0"]')
        if not (timeout > 0 and startup > 0):
            raise BadInput("timeout and startup are seconds, and must be above 0")
        if not isinstance(red_zone, int) or not 0 < red_zone <= _MOST_RED_ZONE:
            raise BadInput(f"red_zone is a number of bytes from 1 to {_MOST_RED_ZONE:,}, not {red_zone!r}")
        self.exclusive, self.timeout, self._startup, self._red_zone = exclusive, timeout, startup, red_zone
        # A program that is slow to greet is an error of its own, and must not pass for a compiler that hangs.
        self.build_timeout = startup + _SPARE_SECONDS
        self.description = f"The program {shlex.join(self._argv)}, on memory images with red zones"

    def places_sparse(self) -> bool:
        return False

    def backend(self, home: Path, samples: Callable[[], list[Case[Call]]]) -> Backend:
        program, *arguments = self._argv
        # A path object drops the "./" that would keep the search away from PATH.
        program = f"./{program}" if os.sep not in program and (home / program).is_file() else program
        return CommandBackend(Invocation((program, *arguments), home, self._red_zone, self._startup, self.timeout))
