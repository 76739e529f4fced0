"""What the records of a protected call, and the signals that end one, say of the kernel."""

import os
import signal

from stridefuzz.backends.memory.runtime import Logged, Record
from stridefuzz.backends.source_lines import source_line
from stridefuzz.oracles.case.exchange import Incident, Kind, Reason

_REASONS: dict[int, Reason] = {
    **dict.fromkeys((signal.SIGABRT, signal.SIGILL, signal.SIGTRAP), Reason.ABORT),
    signal.SIGKILL: Reason.KILLED,
}


def record_incident(record: Record) -> Incident:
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
