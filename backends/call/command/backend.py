"""The backend of `sf.Command`: sends each case to a long-lived program, and takes whole images back."""

import re
import shlex
import signal
from collections.abc import Sequence
from time import monotonic

from stridefuzz.backends.base import Direct, Files
from stridefuzz.backends.call.command import wire
from stridefuzz.backends.call.command.process import Ended, Invocation, RunnerProcess, Silent
from stridefuzz.backends.call.command.reproducer import command_reproducer
from stridefuzz.backends.call.command.request import image_blocks, request_for
from stridefuzz.backends.toolchain.process import Ending, Wording, excerpt, files_named
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Expectation, Grounds, Incident, Kind, Outcome, Refusal, Region, Setup
from stridefuzz.oracles.case.model import Case

_PROGRAM = Wording("the program", re.compile(".+"), exited="exited with status {status}")
_NO_REASON = "it gave no reason"
_UNSEEN = (
    "the program aborts on cases that it may refuse, so their memory is not checked; "
    "answer with status 5 where the kernel may have written before it refused"
)


class CommandBackend(Direct[Call]):
    """A program that breaks the protocol is an error. One that dies on a case, or never answers it, is a finding."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation, self._name = invocation, shlex.join(invocation.argv)
        self._program: RunnerProcess | None = None
        self._device = ""
        self._requests = 0
        self.files.update(files_named(invocation.argv, invocation.home))

    def build(self, cases: Sequence[Case[Call]]) -> list[None]:
        self._program = self._program or self._start()
        return super().build(cases)

    def run(self, built: None, case: Case[Call], setup: Setup) -> Outcome:
        blocks = image_blocks(case, self._invocation.red_zone)
        request = request_for(case, setup, blocks)
        program = self._program = self._program or self._start()
        if program.surplus:
            raise self._broken(program, f"it wrote {program.surplus[:40]!r} unasked; logs belong on standard error")
        self._requests += 1
        program.send(wire.encode(self._requests, request))
        try:
            answer = self._await(program, [block.size for block in blocks.values()])
        except wire.Garbage as error:
            raise self._broken(program, str(error)) from None
        except Ended:
            return self._death(program, case)
        if answer.status not in (wire.Status.RAN, wire.Status.STOPPED):
            return self._failure(answer)
        placed = zip(blocks.items(), request.images, answer.images, strict=True)
        regions = [Region(name, before, after, block.start) for (name, block), (_, before), after in placed]
        if answer.status == wire.Status.STOPPED:
            return Outcome(regions, [], refusal=Refusal(answer.message or _NO_REASON))
        return Outcome(regions, [], (answer.returned,))

    def reproducer(self, case: Case[Call], expectation: Expectation) -> Files:
        return command_reproducer(self._invocation, case, expectation)

    def versions(self) -> dict[str, str]:
        return {"device": self._device} if self._device else {}

    def _start(self) -> RunnerProcess:
        argv, home, startup = self._invocation.argv, self._invocation.home, self._invocation.startup
        try:
            program = RunnerProcess(argv, home)
        except OSError as error:
            raise Untested(f"cannot start {argv[0]} in {home}: {error.strerror}") from None
        # After a crash this runs on a case's time, and a slow start is no fault of the program.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        program.deadline = monotonic() + startup
        try:
            self._device = wire.read_greeting(program.read)
        except wire.Garbage as error:
            raise self._broken(program, str(error)) from None
        except Ended:
            raise self._broken(program, f"{_in_words(program.ending())} before its greeting") from None
        except Silent:
            text = f"no whole greeting came within {startup:g} seconds; flush it, or raise startup="
            raise self._broken(program, text) from None
        signal.signal(signal.SIGALRM, program.on_alarm)
        return program

    def _await(self, program: RunnerProcess, sizes: list[int]) -> wire.RunnerAnswer:
        try:
            return wire.read_answer(program.read, self._requests, sizes)
        except Silent:
            if program.received:
                text = f"its answer stopped after {program.received:,} bytes; send whole images, and flush"
                raise self._broken(program, text) from None
        # The end of this worker is reported as a hang, and takes with it every process that may hold the board.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGALRM)
        raise AssertionError("SIGALRM ends the process")

    def _death(self, program: RunnerProcess, case: Case[Call]) -> Outcome:
        ending = program.ending()
        if not (ending and ending.status):
            when = f"after {program.received:,} bytes of an answer" if program.received else "without an answer"
            raise self._broken(program, f"{_in_words(ending)} {when}; it must answer until its input ends")
        self._stop(program)
        incident = ending.incident(_PROGRAM)
        # Once its answer has begun, the kernel is over and has refused nothing.
        if case.may_refuse and ending.gave_up and not program.received:
            self.notice(_UNSEEN)
            return Outcome.of(Refusal(incident.text))
        return Outcome.of(incident)

    def _failure(self, answer: wire.RunnerAnswer) -> Outcome:
        message = answer.message or _NO_REASON
        if answer.status == wire.Status.UNAVAILABLE:
            raise Untested(f"{self._name} cannot run cases: {message}")
        if answer.status == wire.Status.REFUSED:
            return Outcome.of(Refusal(message))
        if answer.status == wire.Status.FAILED:
            return Outcome.of(Refusal(message, Grounds.ERROR))
        kind, verb = (Kind.HANG, "hung") if answer.status == wire.Status.HUNG else (Kind.CRASH, "crashed")
        return Outcome([], [Incident(kind, f"the program says that the kernel {verb}: {message}")])

    def _broken(self, program: RunnerProcess, problem: str) -> Untested:
        log = "".join(f"\n  {line}" for line in excerpt(program.log.text))
        self._stop(program)
        return Untested(f"{self._name} does not work as a runner: {problem}{log}")

    def _stop(self, program: RunnerProcess) -> None:
        program.close()
        self._program = None


def _in_words(ending: Ending | None) -> str:
    return ending.in_words(_PROGRAM) if ending else "the program closed its standard output"
