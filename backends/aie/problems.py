"""What can be wrong with a design. A `line` is that of its text, or 0 for a design that was built in memory."""

from msgspec import Struct

from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Incident, Kind, Reason


class Problem(Struct, frozen=True):
    """Something wrong with a design, found by a rule or by a run."""

    kind: Kind
    text: str
    line: int = 0
    buffer: str = ""
    #: The line of a kernel that is to blame, if not one of the design.
    where: str = ""
    #: As in an `Incident`.
    site: str = ""
    reason: Reason = Reason.OTHER
    #: It rests on nothing ordering two events.
    is_about_order: bool = False

    def incident(self, source: str) -> Incident:
        return Incident(self.kind, self.text, self.buffer, f"{source}:{self.line}" if self.line else "")


class Unreadable(Exception):
    """Something on a line of the design is malformed or not modelled."""

    def __init__(self, text: str, line: int) -> None:
        self.text, self.line = text, line

    def at(self, source: str) -> BadInput:
        return BadInput(f"{source}:{self.line}: {self.text}" if self.line else f"{source}: {self.text}")


class KernelFailed(Exception):
    """A kernel did not return, which ends the run."""


class RulesBroken(Exception):
    def __init__(self, *problems: Problem) -> None:
        self.problems = problems


def broken(text: str, line: int) -> RulesBroken:
    return RulesBroken(Problem(Kind.REFUSED, text, line))
