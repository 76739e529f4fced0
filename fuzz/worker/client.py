"""A worker for one target, which is replaced whenever it dies."""

import re
import sys
import threading
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from math import inf
from typing import Any, Self

from msgspec import structs

from stridefuzz.backends import watchdog
from stridefuzz.backends.toolchain.process import Wording, excerpt
from stridefuzz.oracles.blame.base import of_reference
from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError, Untested
from stridefuzz.oracles.case.exchange import Incident, Kind, Reason
from stridefuzz.oracles.judge.judge import incident_symptom
from stridefuzz.targets.names import TargetSpec
from stridefuzz.worker import messages
from stridefuzz.worker.process import Death, Limits, Process

#: A hang is believed only once it has outlasted the time limit this many times over.
PATIENCE = 5
#: The share of the time limit that a case gets where hangs are expected.
IMPATIENCE = 0.1
# For loading a target, and for its draw function and reference.
_OUR_LIMIT = 300.0
_LAST_WORDS = re.compile(r"^.*(?:assert|error|fatal|panic|terminate|unreachable|corrupt|invalid).*$", re.I | re.M)
_EXITED = "ended the process with status {status}"
_CULPRITS = {
    watchdog.RUN: Wording("the kernel", _LAST_WORDS, exited=_EXITED, timed_out="did not return in time"),
    watchdog.BUILD: Wording("the compiler", _LAST_WORDS, exited=_EXITED),
}
_WORKER, _AFTERWARDS = Wording("a worker"), Wording("after the kernel had returned, the process", _LAST_WORDS)
_LOADING = Wording("its code", _LAST_WORDS, exited=_EXITED)
_VERSION = version("stridefuzz")


class OwnFault(StridefuzzError):
    """A fault of stridefuzz itself: neither a finding nor a pass."""

    def __init__(self, details: str, index: int = 0) -> None:
        super().__init__(f"a fault of stridefuzz itself; please report it:\n{details.rstrip()}")
        self.index = index


@dataclass(frozen=True)
class Launch:
    """How to start the workers of one target."""

    spec: TargetSpec
    python: str = sys.executable
    #: In place of the target's own time limit for one case.
    timeout: float | None = None
    #: Once set, every wait for a worker raises `Stopped`.
    interrupted: threading.Event = field(default_factory=threading.Event)
    #: Where stored cases are run: the device that showed them.
    device: str = ""


class Worker:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self._process: Process | None = None
        self._opened: messages.Opened | None = None
        self._has_checked = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the process. The next request starts a fresh one."""
        if self._process:
            self._process.close()
            self._process, self._has_checked = None, False

    @property
    def opened(self) -> messages.Opened:
        return self._opened or self._start(inf)

    def ask(self, request: messages.Message, *, patience: float = 1, deadline: float = inf) -> Any:
        """The reply. `patience` scales the time that a case may take. Raises `Death` if the worker dies."""
        opened = self._opened if self._process and self._opened else self._start(deadline)
        run = (self.launch.timeout or opened.timeout) * patience
        return self._exchange(request, Limits(_OUR_LIMIT, opened.build_timeout * max(patience, 1), run), deadline)

    def check(self, request: messages.Check, *, patience: float = PATIENCE, deadline: float = inf) -> messages.Checked:
        """Judges one case that is drawn or admitted, even if it takes the worker with it."""
        # What a kernel remembers from call to call counts from the start of its process.
        has_earlier_calls = bool(request.case.earlier)
        if has_earlier_calls and self._has_checked:
            self.close()
        try:
            checked = self.ask(request, patience=patience, deadline=deadline)
        except Death as death:
            return messages.Checked(verdict_on(death), calls=death.index if has_earlier_calls else 0)
        self._has_checked = True
        if checked.verdict and checked.verdict.kind == Kind.CRASH and self._process and self._process.output:
            # The worker survived the crash, and has not seen what the kernel printed.
            checked.diff = "\n".join(excerpt(self._process.output))
        if has_earlier_calls:
            self.close()
        return checked

    def turn_to(self, launch: Launch) -> None:
        """Keeps its process for another target of the same file."""
        self.launch, self._opened = launch, None

    def _exchange(self, request: messages.Message, limits: Limits, deadline: float) -> Any:
        assert self._process
        try:
            reply = self._process.ask(request, limits, deadline)
        except BaseException:
            self.close()
            raise
        if not isinstance(reply, messages.Failed):
            return reply
        if reply.exit_status is None:
            raise OwnFault(reply.text, self._process.position)
        raise (BadInput if reply.exit_status == BadInput.exit_status else Untested)(reply.text)

    def _start(self, deadline: float) -> messages.Opened:
        python = self.launch.python
        self._process = self._process or Process(python, self.launch.interrupted)
        try:
            opened = self._exchange(
                messages.Open(self.launch.spec, self.launch.device), Limits(*[_OUR_LIMIT] * 3), deadline
            )
            if opened.version != _VERSION:
                raise Untested(f"{python} has stridefuzz {opened.version}; install {_VERSION} there too")
        except Death as death:
            if death.had_started and self.launch.spec.file:
                text = death.ending.incident(_LOADING).text
                raise BadInput(f"{self.launch.spec.file} cannot be loaded: {text}") from None
            last_line = death.ending.log.rpartition("\n")[2] or death.ending.in_words(_WORKER)
            needs = "it needs Python 3.11 or later with stridefuzz installed"
            raise Untested(f"no worker starts under {python} ({needs}): {last_line}") from None
        except StridefuzzError:
            self.close()
            raise
        self._opened = opened
        return opened


def expand(launch: Launch) -> list[Launch]:
    """One launch for each target that a spec stands for."""
    if launch.spec.name:
        return [launch]
    with Worker(launch) as worker:
        spec = launch.spec
        return [replace(launch, spec=TargetSpec(name, spec.file, spec.fault)) for name in worker.opened.names]


def verdict_on(death: Death) -> Verdict:
    """The verdict on the case that a worker died on. A death before any kernel has run is no finding."""
    ending = death.ending
    if death.lost_files:
        incident = Incident(Kind.CRASH, "the kernel closed file descriptors that it had not opened")
    elif death.phase == watchdog.REFERENCE:
        return Verdict.of([of_reference(Bug.of(incident_symptom(ending.incident(_CULPRITS[watchdog.RUN]))))])
    elif death.phase in _CULPRITS:
        incident = ending.incident(_CULPRITS[death.phase])
    elif death.runs and not ending.exceeded:
        incident = ending.incident(_AFTERWARDS)
        reason = incident.reason if incident.reason is Reason.KILLED else Reason.DAMAGE
        incident = structs.replace(incident, site="damage to the process", reason=reason)
    else:
        where = "outside the backend: in drawing, in the reference or in the judge"
        raise OwnFault(f"{ending.in_words(_WORKER)} {where}\n{ending.log}", death.index)
    return Verdict.of([Bug.of(incident_symptom(incident))])
