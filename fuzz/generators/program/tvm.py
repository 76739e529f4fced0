"""Draws programs for the `tvm` backend."""

from typing import get_args

import msgspec

from stridefuzz.backends.program.tvm import knobs as tvm
from stridefuzz.backends.program.tvm.emit import has_unspecified
from stridefuzz.backends.program.tvm.relax import expression
from stridefuzz.generators.program.draft import Domain
from stridefuzz.generators.program.generator import ProgramGenerator
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import COMMON_DTYPES
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.program.graph import Graph
from stridefuzz.oracles.case.program.types import is_narrow

_DTYPES = [name for name, dtype in COMMON_DTYPES.items() if dtype.bits >= 8]
#: The kinds of step that are drawn more often under a knob, since it changes little else.
_AFFECTED = {
    "reuse_memory": {"elementwise"},
    "reorder": {"concat", "transpose"},
    "dynamic_slices": {"slice"},
    "negative_strides": {"reverse"},
    "loose_ends": {"insert"},
    "stacks": {"concat"},
}


class TvmGenerator(ProgramGenerator):
    # TVM gains nothing from compiling programs together, and a hang would be waited for at each halving of a batch.
    kernels, shapes, placements = 1, 18, 2

    def knobs(self, draw: Draw) -> Knobs:
        due = draw.due([*tvm.PASSES, *tvm.SPELLINGS, None])
        drawn = tvm.TvmKnobs(
            pipeline=draw.choice(get_args(tvm.Pipeline), (1, due != "reuse_memory")),
            cpu=draw.choice(get_args(tvm.Cpu)),
            mode=draw.choice(get_args(tvm.Mode), (5, 1)),
            indexing=draw.choice(get_args(tvm.Indexing)),
            **{name: draw.flag(1 if name == due else 0.1) for name in (*tvm.PASSES, *tvm.SPELLINGS)},
        )
        if drawn.pipeline == "fused":
            # That pipeline folds constants, which a call that was made in-place before would then write into.
            drawn = msgspec.structs.replace(drawn, reuse_memory=False)
        return Knobs(msgspec.to_builtins(drawn))

    def domain(self, knobs: Knobs) -> Domain:
        typed = knobs.typed(tvm.TvmKnobs)
        affected = frozenset(kind for name in knobs for kind in _AFFECTED.get(name, ()))
        return Domain(
            lambda step, types, result: expression(step, ["x"] * len(types), types, result, typed), _DTYPES, affected
        )

    def may_refuse(self, graph: Graph, knobs: Knobs) -> bool:
        """Relax refuses what it cannot prove of symbolic shapes, and promises neither fp8 nor empty tensors."""
        if graph.symbols or has_unspecified(graph, knobs.typed(tvm.TvmKnobs)):
            return True
        return any(is_narrow(value.dtype) or 0 in value.shape for value in graph.types)
