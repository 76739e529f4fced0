"""What the compilers share in running a program."""

from collections.abc import Callable, Sequence
from itertools import starmap

from msgspec import Struct

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.oracles.case.exchange import Incident, Kind, Outcome, Reason, Refusal, Region
from stridefuzz.oracles.case.program.graph import Graph, Program
from stridefuzz.oracles.case.program.steps import Scatter


class Port(Struct, frozen=True):
    """A buffer of a case, as a dense tensor."""

    slot: int
    shape: tuple[int, ...]


class Ports(Struct, frozen=True):
    """How a compiled function is called."""

    arguments: Sequence[Port | int | float]
    results: Sequence[Port]

    @classmethod
    def of(cls, program: Program) -> "Ports":
        ports, inputs = list(starmap(Port, enumerate(program.shapes))), len(program.graph.inputs)
        return cls(ports[:inputs], ports[inputs:])


class Result(Struct):
    shape: tuple[int, ...]
    #: None if it was written straight into the case's buffer.
    content: bytes | None


def run_program(ports: Ports, memory: GuardedMemory, call: Callable[[], Sequence[Result] | Refusal]) -> Outcome:
    """A call that fails gives a refusal and does not raise, so that the memory which it left is judged."""
    returned: list[Sequence[Result] | Refusal] = []
    outcome = memory.watch(lambda: returned.append(call()))
    if isinstance(results := returned[0], Refusal):
        outcome.refusal = results
        return outcome
    for port, result in zip(ports.results, results, strict=True):
        region, shape = outcome.regions[port.slot], port.shape
        if result.shape != shape:
            text = f"a result has the wrong shape: {region.name} is {list(result.shape)}, expected {list(shape)}"
            outcome.events.append(Incident(Kind.MISMATCH, text, reason=Reason.WRONG_SHAPE))
        elif result.content is not None:
            deliver(region, result.content)
    return outcome


def may_scatter_astray(graph: Graph) -> bool:
    """A scatter that does not check its indices, or mistakes their sign, writes all over the runtime's heap."""
    return any(isinstance(step, Scatter) and (step.outside != "none" or step.unsigned) for step in graph.steps)


def deliver(region: Region, content: bytes) -> None:
    """Puts a result where the judge looks for it."""
    region.after = b"".join((region.after[: region.start], content, region.after[region.start + len(content) :]))
