"""What the compilers share in running a program."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.oracles.case.exchange import Incident, Kind, Outcome, Reason, Refusal, Region
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Program


class Result(Struct):
    shape: tuple[int, ...]
    #: None if it was written straight into the case's buffer.
    content: bytes | None


def run_program(case: Case[Program], memory: GuardedMemory, call: Callable[[], Sequence[Result] | Refusal]) -> Outcome:
    """A call that fails gives a refusal and does not raise, so that the memory which it left is judged."""
    returned: list[Sequence[Result] | Refusal] = []
    outcome = memory.watch(lambda: returned.append(call()))
    if isinstance(results := returned[0], Refusal):
        outcome.refusal = results
        return outcome
    inputs = len(case.op.graph.inputs)
    for region, shape, result in zip(outcome.regions[inputs:], case.op.shapes[inputs:], results, strict=True):
        if result.shape != shape:
            text = f"a result has the wrong shape: {region.name} is {list(result.shape)}, expected {list(shape)}"
            outcome.events.append(Incident(Kind.MISMATCH, text, reason=Reason.WRONG_SHAPE))
        elif result.content is not None:
            deliver(region, result.content)
    return outcome


def deliver(region: Region, content: bytes) -> None:
    """Puts a result where the judge looks for it."""
    region.after = b"".join((region.after[: region.start], content, region.after[region.start + len(content) :]))
