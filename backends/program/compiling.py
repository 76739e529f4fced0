"""What the compilers share in building a program: a test of the release, and limits."""

from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Incident, Refusal
from stridefuzz.oracles.case.program.graph import Graph, Input
from stridefuzz.oracles.case.program.steps import Transpose

#: A compiler that runs away would otherwise take the machine with it.
MOST_MEMORY_GB = 8
PLAINEST = Graph((Input("i32", (2, 3)),), (Transpose((0,), (1, 0)),), (1,))


def require_working(compiler: str, plainest: object) -> None:
    """Takes what came of building `PLAINEST`. A release that fails on everything is no finding for each program."""
    if isinstance(plainest, Refusal | Incident):
        reason = plainest.message if isinstance(plainest, Refusal) else plainest.text
        raise Untested(f"{compiler} does not build even a 2x3 transpose: {reason}")
