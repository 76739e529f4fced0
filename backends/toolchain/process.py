"""Child processes: running one within limits, keeping the end of its log, and saying how it ended."""

import os
import re
import resource
import signal
import subprocess
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from pathlib import Path

from msgspec import Struct

from stridefuzz.oracles.case.exchange import Incident, Kind, Reason

_CHUNK, _KEPT_BYTES = 1 << 20, 16 << 10
_FIRST_LINES, _LAST_LINES, _WIDEST_LINE = 5, 15, 400
_SIGNALS = {each.value: each.name for each in signal.Signals}
_ASSERTION = re.compile(r"\b[Aa]ssertion\b|terminate called")
_OUT_OF_MEMORY = re.compile("out of memory|bad_alloc|Allocation failed")
#: glibc and the sanitizers abort when they find memory damaged, which is not the program's own doing.
DAMAGE = re.compile(
    r"\*\*\* .* detected|double free|corrupted (?:size|double)|^\w*(?:alloc|free|munmap)\w*\(\): "
    r"|\bmalloc\.c:\d|Fatal glibc error|ERROR: \w+Sanitizer",
    re.MULTILINE,
)


class ResourceLimits(Struct, frozen=True):
    #: A loaded machine does not stretch these.
    cpu_seconds: int | None = None
    memory_bytes: int | None = None
    #: For a command that may wait for ever without using the CPU.
    wall_seconds: float | None = None


class Exceeded(Enum):
    TIME = auto()
    MEMORY = auto()


class Wording(Struct, frozen=True):
    """The first line of an incident. Stored findings are compared with that line, so each caller keeps its own."""

    subject: str
    #: Its last match in the log says why the process ended.
    last_words: re.Pattern[str] = re.compile(r"Assertion `.*|LLVM ERROR: .*|UNREACHABLE.*|terminate called.*")
    #: May also hold {description}, which is that of `strsignal`.
    died: str = "died of {name}"
    exited: str = "ended with status {status}"
    timed_out: str = "did not finish in time"


class Ending(Struct, frozen=True):
    #: As `subprocess` gives it: minus the number of the signal, if one ended the process.
    status: int
    #: Its standard error, or the end of that.
    log: str = ""
    exceeded: Exceeded | None = None
    #: Its standard output, if `run` ran it.
    output: bytes = b""

    @property
    def gave_up(self) -> bool:
        """It ended itself with `abort`, as an assertion does."""
        return self.status == -signal.SIGABRT and not DAMAGE.search(self.log)

    def in_words(self, wording: Wording) -> str:
        if self.exceeded:
            how = wording.timed_out if self.exceeded is Exceeded.TIME else "ran out of memory"
        elif (number := -self.status) > 0:
            name = _SIGNALS.get(number, f"signal {number}")
            how = wording.died.format(name=name, description=signal.strsignal(number))
        else:
            how = wording.exited.format(status=self.status)
        return f"{wording.subject} {how}"

    def incident(self, wording: Wording) -> Incident:
        if self.exceeded is Exceeded.TIME:
            return Incident(Kind.HANG, self.in_words(wording))
        said = "" if self.exceeded else "".join(wording.last_words.findall(self.log)[-1:]).strip()
        headline = f"{self.in_words(wording)}: {said}" if said else self.in_words(wording)
        return Incident(Kind.CRASH, "\n".join([headline, *excerpt(self.log)]), reason=self._reason(said))

    def _reason(self, last_words: str) -> Reason:
        if self.status == -signal.SIGKILL:
            return Reason.KILLED
        if "LLVM ERROR" in last_words:
            return Reason.CODE_GENERATION
        if self.gave_up and _ASSERTION.search(last_words):
            return Reason.ASSERTION
        return Reason.ABORT if self.gave_up or -self.status in (signal.SIGILL, signal.SIGTRAP) else Reason.OTHER


def run(
    command: Sequence[str | Path],
    given: bytes = b"",
    limits: ResourceLimits = ResourceLimits(),  # noqa: B008
    *,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> Ending:
    """Runs a command to its end, with `given` on its standard input. Raises `OSError` if it does not start."""
    pipe, exceeded = subprocess.PIPE, None
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=environment) as child:
        # From outside, since `preexec_fn` would make each start copy the page tables of a large worker.
        for kind, amount in ((resource.RLIMIT_CPU, limits.cpu_seconds), (resource.RLIMIT_DATA, limits.memory_bytes)):
            if amount:
                lower_limit(child.pid, kind, amount)
        try:
            output, errors = child.communicate(given, limits.wall_seconds)
        except subprocess.TimeoutExpired as error:
            child.kill()
            output, errors, exceeded = error.stdout or b"", error.stderr or b"", Exceeded.TIME
    status, log = child.returncode, errors.decode(errors="replace").strip()
    # A shell script between us and the program reports a signal as 128 and its number.
    status = 128 - status if 128 < status < 128 + signal.SIGSYS else status
    if limits.cpu_seconds and status == -signal.SIGXCPU:
        exceeded = Exceeded.TIME
    elif limits.memory_bytes and status and _OUT_OF_MEMORY.search(log):
        exceeded = Exceeded.MEMORY
    return Ending(status, log, exceeded, output)


def lower_limit(process: int, kind: int, amount: int) -> tuple[int, int]:
    """Lowers a soft limit, and returns it and the hard one as they were. Process 0 is this one."""
    soft, hard = resource.getrlimit(kind)
    return resource.prlimit(process, kind, (amount if soft == resource.RLIM_INFINITY else min(amount, soft), hard))


class Tail:
    """The end of what a long-lived process has written to a pipe, since the latest `clear`."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor, self._kept = descriptor, b""

    def drain(self) -> bool:
        """Takes in what has come, so that the writer never blocks. False once the pipe is closed."""
        try:
            chunk = os.read(self.descriptor, _CHUNK)
        except BlockingIOError:
            return True
        self._kept = (self._kept + chunk)[-_KEPT_BYTES:]
        return bool(chunk)

    def clear(self) -> None:
        self.drain()
        self._kept = b""

    @property
    def text(self) -> str:
        self.drain()
        return self._kept.decode(errors="replace").strip()


def excerpt(log: str) -> list[str]:
    """The lines of a log that a report shows. A compiler's first lines say the most, and a program's last."""
    lines = [line[:_WIDEST_LINE] for line in log.splitlines()]
    if len(lines) > _FIRST_LINES + _LAST_LINES:
        lines[_FIRST_LINES:-_LAST_LINES] = ["..."]
    return lines


def files_named(command: Sequence[str], folder: Path) -> set[Path]:
    """The program of a command that runs in `folder`, and the files that its arguments name, also after a `=`."""
    program, *arguments = command
    places = [""] if os.sep in program else os.get_exec_path()
    programs = [path for place in places if _is_file(path := folder / place / program)]
    named = [folder / part for word in arguments for part in (word, word.partition("=")[2])]
    return {path.absolute() for path in [*programs[:1], *filter(_is_file, named)]}


# Unlike `Path.is_file`, it takes a word that is too long for a name.
_is_file = os.path.isfile
