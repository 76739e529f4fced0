"""What a copy means."""

from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.meaning.base import Meaning
from stridefuzz.oracles.meaning.images import Images
from stridefuzz.oracles.meaning.layouts import enabled, offsets, overlaps


class CopyMeaning(Meaning):
    def expect(self, case: Case[Copy], prefill: int = 0) -> Expectation:
        copy = case.op
        if overlaps(copy.dst.layout):
            raise BadInput(f"{copy.dst} holds an element twice, so the result would depend on the order")
        sources, targets = offsets(copy.src).ravel("F"), offsets(copy.dst)
        if copy.predicate:
            mask = enabled(copy.predicate, sources.size)
            sources, targets = sources[mask], targets.ravel("F")[mask]
        memory = Images(case, prefill)
        moved = memory.read(copy.src.buffer)[sources]
        memory.write(copy.dst.buffer, targets, moved.reshape(targets.shape, order="F"))
        return memory.expectation
