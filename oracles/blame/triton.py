"""Names the bugs of the `triton` backend."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.blame.base import WRONG_DATA, Blame
from stridefuzz.oracles.blame.copy import CopyBlame
from stridefuzz.oracles.blame.program.blame import ProgramBlame
from stridefuzz.oracles.blame.verdict import Bug
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.program.graph import Program
from stridefuzz.oracles.case.program.steps import Pad
from stridefuzz.oracles.case.tile.operation import Tile
from stridefuzz.oracles.judge.elements import element_name, held, wrong_mask
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.meaning.triton import PROGRAMS, filled

# It names no kind and no line. One false belief about an index shows as whatever the stray lanes happen to hit, or as
# a misaligned vector, and every kernel has lines of its own. The signature tells such bugs apart.
_MISPLACED = "a tile is moved wrongly"


class TritonBlame(Blame):
    def name(self, trial: Trial, symptoms: Sequence[Symptom]) -> list[Bug]:
        program = trial.case.op
        if isinstance(program, Tile):
            return _of_tile(trial, symptoms)
        if not isinstance(program, Program):
            return CopyBlame().name(trial, symptoms)
        step = program.graph.steps[0]
        is_wrong_value = all(symptom.kind == Kind.MISMATCH for symptom in symptoms)
        bug = _wrong_fill(trial, step) if isinstance(step, Pad) and is_wrong_value else None
        return [bug] if bug else ProgramBlame(PROGRAMS).name(trial, symptoms)


def _of_tile(trial: Trial, symptoms: Sequence[Symptom]) -> list[Bug]:
    misplaced = [
        symptom
        for symptom in symptoms
        if symptom.kind in (Kind.OVERRUN, Kind.CLOBBER, *WRONG_DATA) or (symptom.kind == Kind.CRASH and symptom.site)
    ]
    others = Blame().name(trial, [replace(symptom, site="") for symptom in symptoms if symptom not in misplaced])
    return [Bug(_MISPLACED, tuple(misplaced)), *others] if misplaced else others


def _wrong_fill(trial: Trial, pad: Pad) -> Bug | None:
    """The bug, if nothing but padding is wrong."""
    region = trial.outcome.regions[-1]
    image = trial.expectation.images[region.name]
    wrong = wrong_mask(image, region)
    if (wrong & ~filled(trial.case.op, pad)).any():
        return None
    element, fill = int(np.argmax(wrong)), "NaN" if pad.value else "zero"
    text = (
        f"a tensor descriptor of {image.dtype.name} that should fill with {fill} gives "
        f"{image.dtype.show(held(image, region, region.after)[element])} out of bounds, "
        f"at {element_name(region.name, image, element)}"
    )
    return Bug(
        f"descriptor fill with {fill}", (Symptom(Kind.MISMATCH, text, "", region.name, element),), is_precise=True
    )
