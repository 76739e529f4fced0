"""What a copy means."""

from stridefuzz.oracles.base import Oracle
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.ignored_stride import explain_ignored_stride
from stridefuzz.oracles.images import Memory
from stridefuzz.oracles.layouts import enabled, offsets, overlaps
from stridefuzz.oracles.trial import Trial
from stridefuzz.oracles.verdict import Verdict


class CopyOracle(Oracle):
    def expect(self, case: Case, prefill: int = 0) -> Expectation:
        copy = case.op
        assert isinstance(copy, Copy)
        if overlaps(copy.dst.layout):
            raise BadInput(f"{copy.dst} holds an element twice, so the result would depend on the order")
        sources, targets = offsets(copy.src).ravel("F"), offsets(copy.dst)
        if copy.predicate:
            mask = enabled(copy.predicate, sources.size)
            sources, targets = sources[mask], targets.ravel("F")[mask]
        memory = Memory(case, prefill)
        moved = memory.read(copy.src.buffer)[sources]
        memory.write(copy.dst.buffer, targets, moved.reshape(targets.shape, order="F"))
        return memory.expectation

    def explain(self, trial: Trial, verdict: Verdict) -> Verdict:
        return explain_ignored_stride(trial, verdict) or verdict
