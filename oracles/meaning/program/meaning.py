"""What a program means."""

import numpy as np

from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Program
from stridefuzz.oracles.meaning.base import Meaning
from stridefuzz.oracles.meaning.casts import Latitude
from stridefuzz.oracles.meaning.images import Images
from stridefuzz.oracles.meaning.program.steps.base import ANY_NAN, UNDEFINED
from stridefuzz.oracles.meaning.program.values import Values


class ProgramMeaning(Meaning):
    def __init__(self, latitude: Latitude) -> None:
        self.latitude = latitude

    def expect(self, case: Case[Program], prefill: int = 0) -> Expectation:
        graph, memory = case.op.graph, Images(case, prefill)
        values = Values(case.op, memory.expectation.initial, self.latitude)
        for buffer, result in zip(case.buffers[len(graph.inputs) :], graph.results, strict=True):
            patterns, leeway = np.atleast_1d(values.arrays[result]), values.leeway.get(result)
            memory.write(buffer.name, slice(patterns.size), patterns.ravel())
            image = memory.expectation.images[buffer.name]
            # A slice is the faster to write through, and these let reports name an element by its coordinates.
            image.outputs = np.arange(patterns.size, dtype=np.int32).reshape(patterns.shape)
            # The other half of the last byte of 4-bit elements belongs to the result, and means nothing.
            spare = buffer.nbytes * 8 // values.dtypes[result].bits - buffer.length
            if leeway is not None or spare:
                unjudged = np.zeros(buffer.length, bool) if leeway is None else leeway.ravel() == UNDEFINED
                image.unjudged = np.append(unjudged, np.ones(spare, bool))
            if leeway is not None and (leeway == ANY_NAN).any():
                image.find_any_nan = np.pad(leeway.ravel() == ANY_NAN, (0, spare)).copy
        return memory.expectation
