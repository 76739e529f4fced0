"""What the compilers share in running a program."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.program.results import deliver, wrong_shape
from stridefuzz.oracles.case.exchange import Outcome, Refusal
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
            outcome.events.append(wrong_shape(region.name, result.shape, shape))
        elif result.content is not None:
            deliver(region, result.content)
    return outcome
