"""Names the bugs of the dma family."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.blame.base import Blame
from stridefuzz.oracles.blame.verdict import Bug
from stridefuzz.oracles.case.dma import Dma, record_name
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.oracles.judge.trial import Trial


class DmaBlame(Blame):
    def name(self, trial: Trial, symptoms: Sequence[Symptom]) -> list[Bug]:
        """One wrong descriptor shows in whichever buffer, tile and line it happens to serve, and in all after them."""
        dma, first = trial.case.op, symptoms[0]
        if not trial.outcome.regions:
            where = (first.site or first.cause).partition(":")[0]
        else:
            where = "the host" if first.buffer == dma.output.host.buffer else "the array"
        return [Bug(f"{first.kind}: {where}", tuple(_at_its_core(dma, symptom) for symptom in symptoms))]


def _at_its_core(dma: Dma, symptom: Symptom) -> Symptom:
    for operand in dma.inputs:
        if symptom.buffer == record_name(operand.host.buffer) and symptom.element is not None:
            shape = (dma.columns, dma.rows, dma.steps, operand.streamed)
            column, row, step, element = np.unravel_index(symptom.element, shape)
            where = f"element {element} of what the core in row {row}, column {column} received in step {step}"
            return replace(symptom, text=f"{symptom.text}; that is {where}", element=None)
    return symptom
