"""What the cases of the `triton` backend mean: copies, and programs of one cast or one pad."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.exchange import Expectation, Kind
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Program
from stridefuzz.oracles.case.program.steps import Pad
from stridefuzz.oracles.judge.elements import element_name, held, wrong_mask
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.judge.verdict import Symptom, Verdict
from stridefuzz.oracles.meaning.base import Oracle
from stridefuzz.oracles.meaning.casts import Latitude
from stridefuzz.oracles.meaning.copy import CopyOracle
from stridefuzz.oracles.meaning.numbers import values
from stridefuzz.oracles.meaning.program.meaning import ProgramOracle

_COPIES, _PROGRAMS = CopyOracle(), ProgramOracle(Latitude(saturates=True))


class TritonOracle(Oracle):
    def expect(self, case: Case, prefill: int = 0) -> Expectation:
        if isinstance(case.op, Copy):
            return _COPIES.expect(case, prefill)
        expectation, step = _PROGRAMS.expect(case, prefill), case.op.graph.steps[0]
        if isinstance(step, Pad) and step.value:
            # Which NaN a descriptor fills with is up to the hardware.
            expectation.images[case.buffers[-1].name].find_any_nan = partial(filled, case.op, step)
        return expectation

    def explain(self, trial: Trial, verdict: Verdict) -> Verdict | None:
        program = trial.case.op
        if not isinstance(program, Program):
            return _COPIES.explain(trial, verdict)
        step = program.graph.steps[0]
        if isinstance(step, Pad) and all(symptom.kind == Kind.MISMATCH for symptom in verdict.symptoms):
            return _explain_pad(trial, verdict, step, program.shapes[0])
        return _PROGRAMS.explain(trial, verdict)


def filled(program: Program, pad: Pad) -> np.ndarray:
    """Which elements of the result of a program of one pad are padding."""
    before, after = program.shapes
    rows, columns = np.indices(after).reshape(2, -1) - np.array(pad.low)[:, None]
    return (rows < 0) | (rows >= before[0]) | (columns < 0) | (columns >= before[1])


def _explain_pad(trial: Trial, verdict: Verdict, pad: Pad, shape: tuple[int, ...]) -> Verdict | None:
    """Which NaN a descriptor fills with is up to the hardware."""
    region = trial.outcome.regions[-1]
    image = trial.expectation.images[region.name]
    rows, columns = np.indices(image.output_offsets().shape).reshape(2, -1) - np.array(pad.low)[:, None]
    is_fill = (rows < 0) | (rows >= shape[0]) | (columns < 0) | (columns >= shape[1])
    actual, wrong = held(image, region, region.after), wrong_mask(image, region)
    if (wrong & ~is_fill).any():
        return _PROGRAMS.explain(trial, verdict)
    if pad.value:
        wrong &= ~np.isnan(values(image.dtype, actual))
    if not wrong.any():
        return None
    element, fill = int(np.argmax(wrong)), "NaN" if pad.value else "zero"
    text = (
        f"a tensor descriptor of {image.dtype.name} that should fill with {fill} gives "
        f"{image.dtype.show(actual[element])} out of bounds, at {element_name(region.name, image, element)}"
    )
    symptom = Symptom(Kind.MISMATCH, text, "", region.name, element)
    return replace(Verdict.of([symptom]), key=f"descriptor fill with {fill}", is_precise=True)
