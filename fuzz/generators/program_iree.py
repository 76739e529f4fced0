"""Draws programs for the `iree` backend."""

from collections.abc import Sequence
from functools import lru_cache
from typing import get_args

import msgspec

from stridefuzz.backends.iree import knobs as iree
from stridefuzz.generators.program import ProgramGenerator
from stridefuzz.generators.program_draft import Domain
from stridefuzz.oracles.case import program_steps as steps
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.program import Graph
from stridefuzz.oracles.case.program_sizes import least
from stridefuzz.oracles.case.program_types import Type, is_narrow


class IreeGenerator(ProgramGenerator):
    kernels, shapes, placements = 24, 40, 3

    def knobs(self, draw: Draw) -> Knobs:
        drawn = iree.IreeKnobs(
            dialect=draw.setting("dialect", get_args(iree.Dialect)),
            device=draw.setting("device", get_args(iree.Device), (5, 1)),
            cpu=draw.setting("cpu", get_args(iree.Cpu), (3, 3, 1, 1, 1)),
            level=draw.setting("level", get_args(iree.Level), (4, 1, 2, 2)),
            in_place=draw.flag(0.6),
            **{name: draw.setting(name, (False, True), (7, 1)) for name in iree.SWITCHES},
        )
        return Knobs(msgspec.to_builtins(drawn))

    def domain(self, knobs: Knobs) -> Domain:
        return Domain(has_step=_has_step)

    def may_refuse(self, graph: Graph, knobs: Knobs) -> bool:
        """IREE makes no promise for vmvx, narrow types and empty tensors, and what it has of them varies by release."""
        return knobs.get("device") == "vmvx" or _is_exotic(graph)


@lru_cache(maxsize=64)
def _is_exotic(graph: Graph) -> bool:
    return any(is_narrow(value.dtype) or 0 in map(least, value.shape) for value in graph.types)


def _has_step(step: steps.AnyStep, operands: Sequence[Type], result: Type) -> bool:
    # MLIR takes the product of an empty and a dynamic axis to be dynamic, where we know it to be 0.
    return not (isinstance(step, steps.Reshape) and 0 in operands[0].shape and not operands[0].is_static)
