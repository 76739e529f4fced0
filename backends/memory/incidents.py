"""What the records of a protected call, and the signals that end one, say of the kernel."""

import os
import signal
from typing import TypeGuard

from stridefuzz.backends.memory.runtime import Logged, LogRecord
from stridefuzz.backends.source_lines import source_line
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Access, Incident, Kind, Outcome, Reason, Refusal
from stridefuzz.oracles.case.model import Case

_REASONS: dict[int, Reason] = {
    **dict.fromkeys((signal.SIGABRT, signal.SIGILL, signal.SIGTRAP), Reason.ABORT),
    signal.SIGKILL: Reason.KILLED,
}


def record_incident(record: LogRecord) -> Incident:
    if record.type == Logged.ILLEGAL_INSTRUCTION:
        return Incident(Kind.CRASH, "the kernel died of SIGILL")
    if record.type == Logged.EMULATOR_FAILED:
        raise Untested(
            "qemu itself failed an assertion while it ran the kernel, as 7.2 does at RISC-V's vfcvt.rtz; "
            "put a later release first in PATH"
        )
    if record.type == Logged.CONVENTION:
        return Incident(Kind.PROMISE, record.text.decode(), site="the calling convention")
    if record.type not in (Logged.PROMISE, Logged.ASSERTION):
        return signal_incident(record.second)
    text = record.text.decode(errors="replace")
    where = source_line(os.fsdecode(record.file), record.line) if record.file else ""
    if record.type == Logged.PROMISE:
        return Incident(Kind.PROMISE, text % (record.first, record.second), where=where)
    return Incident(Kind.CRASH, text, where=where, reason=Reason.ASSERTION)


def signal_incident(number: int) -> Incident:
    """What it means that a signal stopped a kernel. SIGALRM is how a worker is told that time is up."""
    if number == signal.SIGALRM:
        return Incident(Kind.HANG, "the kernel did not return in time")
    text = f"the kernel died of {signal.Signals(number).name}"
    return Incident(Kind.CRASH, text, reason=_REASONS.get(number, Reason.OTHER))


def is_deliberate(event: Access | Incident) -> TypeGuard[Incident]:
    return isinstance(event, Incident) and event.reason in (Reason.ASSERTION, Reason.ABORT)


def as_refusal(case: Case, outcome: Outcome) -> Outcome:
    """If the case may be refused, a deliberate stop is its refusal. Memory and all other events stay."""
    if case.may_refuse and (stops := list(filter(is_deliberate, outcome.events))):
        outcome.events = [event for event in outcome.events if event not in stops]
        outcome.refusal = Refusal(stops[0].text)
    return outcome
