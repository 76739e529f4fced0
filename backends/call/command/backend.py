"""The backend of `sf.Command`: sends each case to a long-lived program, and takes whole images back."""

import shlex
import signal
from collections.abc import Sequence
from time import monotonic

from stridefuzz.backends.base import Direct
from stridefuzz.backends.call.command import wire
from stridefuzz.backends.call.command.process import Ended, Invocation, Program, Silent, in_words
from stridefuzz.backends.call.command.reproducer import command_reproducer
from stridefuzz.backends.call.command.request import lay_out
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Expectation, Incident, Kind, Outcome, Refusal, Region, Setup
from stridefuzz.oracles.case.model import Case

_LOG_LINES = 20


class CommandBackend(Direct[Call]):
    """A program that breaks the protocol is an error. One that dies on a case, or never answers it, is a finding."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation, self._name = invocation, shlex.join(invocation.argv)
        self._program: Program | None = None
        self._device = ""
        self._requests = 0

    def build(self, cases: Sequence[Case[Call]]) -> list[None]:
        self._program = self._program or self._start()
        return super().build(cases)

    def run(self, built: None, case: Case[Call], setup: Setup) -> Outcome:
        request, starts = lay_out(case, setup, self._invocation.red_zone)
        program = self._program = self._program or self._start()
        if program.surplus:
            raise self._broken(program, f"it wrote {program.surplus[:40]!r} unasked; logs belong on standard error")
        self._requests += 1
        program.send(wire.encode(self._requests, request))
        try:
            answer = self._await(program, [len(image) for _, image in request.images])
        except wire.Garbage as error:
            raise self._broken(program, str(error)) from None
        except Ended:
            return self._death(program, case)
        if answer.status != wire.Status.RAN:
            return self._failure(answer)
        placed = zip(case.buffers, request.images, answer.images, starts, strict=True)
        regions = [Region(buffer.name, before, after, start) for buffer, (_, before), after, start in placed]
        return Outcome(regions, [], (answer.returned,))

    def reproducer(self, case: Case[Call], expectation: Expectation) -> dict[str, str]:
        return {"repro.py": command_reproducer(self._invocation, case, expectation)}

    def versions(self) -> dict[str, str]:
        return {"device": self._device} if self._device else {}

    def _start(self) -> Program:
        argv, home, startup = self._invocation.argv, self._invocation.home, self._invocation.startup
        try:
            program = Program(argv, home)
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
            raise self._broken(program, f"it {in_words(program.ending())} before its greeting") from None
        except Silent:
            text = f"no whole greeting came within {startup:g} seconds; flush it, or raise startup="
            raise self._broken(program, text) from None
        signal.signal(signal.SIGALRM, program.on_alarm)
        return program

    def _await(self, program: Program, sizes: list[int]) -> wire.Answer:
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

    def _death(self, program: Program, case: Case[Call]) -> Outcome:
        status = program.ending()
        if not status:
            when = f"after {program.received:,} bytes of an answer" if program.received else "without an answer"
            raise self._broken(program, f"it {in_words(status)} {when}; it must answer until its input ends")
        lines = program.log.splitlines()[-_LOG_LINES:]
        self._stop(program)
        text = "\n".join([": ".join([f"the program {in_words(status)}", *lines[-1:]]), *lines[:-1]])
        if case.may_refuse and status == -signal.SIGABRT:
            return Outcome.of(Refusal(text))
        return Outcome([], [Incident(Kind.CRASH, text)])

    def _failure(self, answer: wire.Answer) -> Outcome:
        message = answer.message or "it gave no reason"
        if answer.status == wire.Status.UNAVAILABLE:
            raise Untested(f"{self._name} cannot run cases: {message}")
        if answer.status == wire.Status.REFUSED:
            return Outcome.of(Refusal(message))
        kind, verb = (Kind.HANG, "hung") if answer.status == wire.Status.HUNG else (Kind.CRASH, "crashed")
        return Outcome([], [Incident(kind, f"the program says that the kernel {verb}: {message}")])

    def _broken(self, program: Program, problem: str) -> Untested:
        log = "".join(f"\n  {line}" for line in program.log.splitlines()[-_LOG_LINES:])
        self._stop(program)
        return Untested(f"{self._name} does not work as a runner: {problem}{log}")

    def _stop(self, program: Program) -> None:
        program.close()
        self._program = None
