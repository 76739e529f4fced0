"""Draws programs for the `tvm` backend."""

from collections.abc import Sequence
from math import isfinite
from typing import get_args

import msgspec

from stridefuzz.backends.program.tvm import knobs as tvm
from stridefuzz.backends.program.tvm.relax import number
from stridefuzz.generators.program.draft import Domain
from stridefuzz.generators.program.generator import ProgramGenerator
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.graph import Graph
from stridefuzz.oracles.case.program.indexed import Gather
from stridefuzz.oracles.case.program.types import Type, is_narrow


def _has_step(step: steps.AnyStep, operands: Sequence[Type], result: Type) -> bool:
    match step:
        case steps.Pad():
            # Relax holds the value in a double.
            value = number(result.dtype, step.value)
            return (
                not any(step.interior) and min(step.low + step.high) >= 0 and isfinite(value) and float(value) == value
            )
        case steps.Pack():
            return abs(number(result.dtype, step.padding or 0)) < 1 << 31
        case steps.Insert():
            return result.is_static
        case steps.Reshape() | steps.Unpack() | steps.Iota():
            # These are written as a reshape, where Relax takes a size of 0 to mean "as before".
            return 0 not in result.shape
        case Gather():
            return not (step.per_element and (step.clamps or step.wraps))
        case steps.Split():
            return step.cuts not in (1, ())
        case steps.Elementwise():
            # As in C, signed arithmetic of 32 bits or more may not overflow.
            return step.function not in ("add", "sub", "mul") or result.dtype not in ("i32", "i64")
    return True


_DOMAIN = Domain([name for name, dtype in DTYPES.items() if dtype.bits >= 8], _has_step, has_modes=True)


class TvmGenerator(ProgramGenerator):
    # A batch shares its swarm and nothing else: TVM gains nothing from compiling programs together.
    kernels, shapes, placements = 6, 24, 2

    def knobs(self, draw: Draw) -> Knobs:
        drawn = tvm.TvmKnobs(
            pipeline=draw.choice(get_args(tvm.Pipeline)),
            cpu=draw.choice(get_args(tvm.Cpu)),
            mode=draw.choice(get_args(tvm.Mode), (5, 1)),
            **{name: draw.feature(name, 0.25) for name in (*tvm.PASSES, *tvm.SPELLINGS)},
        )
        if drawn.pipeline == "fused":
            # That pipeline folds constants, which a call that was made in-place before would then write into.
            drawn = msgspec.structs.replace(drawn, reuse_memory=False)
        return Knobs(msgspec.to_builtins(drawn))

    def domain(self, knobs: Knobs) -> Domain:
        return _DOMAIN

    def may_refuse(self, graph: Graph, knobs: Knobs) -> bool:
        """Relax refuses what it cannot prove of symbolic shapes, and promises neither fp8 nor empty tensors."""
        return bool(graph.symbols) or any(is_narrow(value.dtype) or 0 in value.shape for value in graph.types)
