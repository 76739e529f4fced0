"""What the cases of the `triton` backend mean: copies, tiles, and programs of one cast or one pad."""

from functools import partial

import numpy as np

from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Program
from stridefuzz.oracles.case.program.steps import Pad
from stridefuzz.oracles.case.tile.operation import Tile
from stridefuzz.oracles.meaning.base import Meaning
from stridefuzz.oracles.meaning.casts import Latitude
from stridefuzz.oracles.meaning.copy import CopyMeaning
from stridefuzz.oracles.meaning.program.meaning import ProgramMeaning
from stridefuzz.oracles.meaning.tile import TileMeaning

_COPIES, _TILES, PROGRAMS = CopyMeaning(), TileMeaning(), ProgramMeaning(Latitude(saturates=True))


class TritonMeaning(Meaning):
    def expect(self, case: Case, prefill: int = 0) -> Expectation:
        if isinstance(case.op, Copy):
            return _COPIES.expect(case, prefill)
        if isinstance(case.op, Tile):
            return _TILES.expect(case, prefill)
        expectation, step = PROGRAMS.expect(case, prefill), case.op.graph.steps[0]
        if isinstance(step, Pad) and step.value:
            # Which NaN a descriptor fills with is up to the hardware.
            expectation.images[case.buffers[-1].name].find_any_nan = partial(filled, case.op, step)
        return expectation


def filled(program: Program, pad: Pad) -> np.ndarray:
    """Which elements of the result of a program of one pad are padding."""
    before, after = program.shapes
    rows, columns = np.indices(after).reshape(2, -1) - np.array(pad.low)[:, None]
    return (rows < 0) | (rows >= before[0]) | (columns < 0) | (columns >= before[1])
