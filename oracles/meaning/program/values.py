"""All the values of one run of a program, and how far each element can be judged."""

from collections.abc import Mapping
from math import prod

import numpy as np

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.program.graph import Program
from stridefuzz.oracles.case.program.steps import AnyStep, Bitcast, Cast
from stridefuzz.oracles.meaning import casts
from stridefuzz.oracles.meaning.numbers import values
from stridefuzz.oracles.meaning.program.steps import carry, compute, leeway
from stridefuzz.oracles.meaning.program.steps.base import ANY_NAN, UNDEFINED


class Values:
    def __init__(self, program: Program, memory: Mapping[str, bytes], latitude: casts.Latitude) -> None:
        self.graph, self._program, self._latitude = program.graph, program, latitude
        self.dtypes = [DTYPES[value.dtype] for value in self.graph.types]
        #: The bit patterns of each value.
        self.arrays = [
            self.dtypes[value].unpack(memory[self.graph.name(value)])[: prod(shape)].reshape(shape)
            for value, shape in enumerate(program.shapes[: len(self.graph.inputs)])
        ]
        #: By value, for those that have any.
        self.leeway: dict[int, np.ndarray] = {}
        with np.errstate(over="ignore"):
            for value, step in self.graph.numbered_steps():
                operands = [self.arrays[operand] for operand in step.operands]
                self.arrays.append(compute(step, self.dtypes[step.operands[0]], operands))
                mask = self._leeway(value, step)
                if mask is not None and mask.any():
                    self.leeway[value] = mask

    def on(self, memory: Mapping[str, bytes], program: Program | None = None) -> "Values":
        """The same program, or another one, on other inputs."""
        return Values(program or self._program, memory, self._latitude)

    def origins(self, source: int, mask: np.ndarray) -> dict[int, np.ndarray]:
        """For each value made from `source[mask]`: one more than the flat position that each element is from, or 0."""
        marks = {source: np.asarray(np.arange(1, mask.size + 1).reshape(mask.shape) * mask)}
        for value, step in self.graph.numbered_steps():
            if (carried := self._carry(step, marks)) is not None:
                marks[value] = carried
        return marks

    def _carry(self, step: AnyStep, marks: Mapping[int, np.ndarray]) -> np.ndarray | None:
        marked = next((marks[operand] for operand in step.operands if operand in marks), None)
        if marked is None:
            return None
        operands = [self.arrays[operand] for operand in step.operands]
        given = [marks.get(operand, np.zeros(self.arrays[operand].shape, marked.dtype)) for operand in step.operands]
        return carry(step, self.dtypes[step.operands[0]], operands, given)

    def _leeway(self, value: int, step: AnyStep) -> np.ndarray | None:
        inherited = self._carry(step, self.leeway)
        if isinstance(step, Bitcast) and inherited is not None:
            return np.where(inherited, UNDEFINED, 0).astype(np.uint8)
        if isinstance(step, Cast):
            own: np.ndarray | None = self._leeway_of_cast(step.operands[0], value)
        else:
            own = leeway(step, [self.arrays[operand] for operand in step.operands])
        if own is None:
            return inherited
        return np.asarray(own if inherited is None else np.maximum(own, inherited), np.uint8)

    def _leeway_of_cast(self, operand: int, value: int) -> np.ndarray:
        source, target = self.dtypes[operand], self.dtypes[value]
        undefined = casts.undefined(source, target, self.arrays[operand], self._latitude)
        return np.where(undefined, UNDEFINED, np.isnan(values(target, self.arrays[value])) * ANY_NAN)
