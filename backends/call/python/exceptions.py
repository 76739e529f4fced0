"""What it means that a Python kernel raised an exception."""

from stridefuzz.backends.call.python.refusals import is_refusal
from stridefuzz.backends.source_lines import source_line, users_frame
from stridefuzz.oracles.case.exchange import Incident, Kind, Reason


def raised(who: str, error: BaseException) -> Incident:
    frame = users_frame(error)
    return Incident(
        Kind.CRASH,
        f"{who} raised {type(error).__name__}: {error}",
        where=source_line(*frame) if frame else "",
        reason=Reason.ASSERTION if is_refusal(error) else Reason.OTHER,
    )
