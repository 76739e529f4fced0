"""Draws programs for the `iree` backend."""

from functools import lru_cache, partial
from typing import get_args

import msgspec

from stridefuzz.backends.program.iree import knobs as iree
from stridefuzz.backends.program.iree.emit import spell_alone
from stridefuzz.generators.program.draft import Domain
from stridefuzz.generators.program.generator import ProgramGenerator
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Program
from stridefuzz.oracles.case.program.sizes import least
from stridefuzz.oracles.case.program.types import is_narrow

# Either keeps a pad from becoming a fill and a copy. They are drawn less often than other switches, since they
# fail on most pads, and each failure has its batch compiled again.
PAD_FUSIONS = ("fuse_padding", "fuse_padding_back")
#: The kinds of step that are drawn more often under a knob, since it changes little else.
_AFFECTED = {
    "microkernels": {"pack", "unpack"},
    "fuse_padding": {"pad"},
    "fuse_padding_back": {"pad"},
    "sink_transposes": {"pad", "transpose"},
    "outer_concat": {"concat"},
    "propagate_transposes": {"transpose"},
    "negative_strides": {"reverse"},
    "inserts": {"concat", "pad"},
}
# Each program has one of these, or none, for its turn.
_SPELLINGS = ("negative_strides", "affine_maps", "extracts", "inserts", "reused_outs", "erased_shapes", "loops")


class IreeGenerator(ProgramGenerator):
    kernels, shapes, placements = 24, 20, 2

    def knobs(self, draw: Draw) -> Knobs:
        dialect = draw.setting("dialect", get_args(iree.Dialect), (3, 2))
        switch, spelling = draw.due(list(iree.SWITCHES), self.kernels), draw.due([*_SPELLINGS, *[None] * 4])
        switches = {
            name: draw.setting(name, (False, True), (name != switch, 0.02 if name in PAD_FUSIONS else 0.1))
            for name in iree.SWITCHES
        }
        spellings = {
            name: draw.flag((dialect == "linalg" or name == "loops") * (1 if name == spelling else 0.04))
            for name in _SPELLINGS
        }
        static_axes, loop_step = draw.choice(range(8), [4] + [1] * 7), draw.choice(get_args(iree.LoopStep))
        drawn = iree.IreeKnobs(
            dialect=dialect,
            device=draw.setting("device", get_args(iree.Device), (5, 1)),
            cpu=draw.setting("cpu", get_args(iree.Cpu), (3, 3, 1, 1, 1)),
            level=draw.setting("level", get_args(iree.Level), (4, 1, 2, 2)),
            in_place=draw.flag(0.6),
            known_ranges=draw.feature("known ranges", 0.3),
            loose_offsets=draw.feature("loose offsets", 0.4),
            dynamic_ops=draw.flag(0.6 * (dialect == "stablehlo")),
            static_axes=static_axes * spellings["erased_shapes"],
            loop_step=loop_step if spellings["loops"] else 1,
            **switches,
            **spellings,
        )
        return Knobs(msgspec.to_builtins(drawn))

    def domain(self, knobs: Knobs) -> Domain:
        affected = frozenset(kind for name in knobs for kind in _AFFECTED.get(name, ()))
        return Domain(partial(spell_alone, knobs.typed(iree.IreeKnobs)), affected=affected)

    def signature(self, case: Case[Program]) -> frozenset[str]:
        features = super().signature(case)
        if features >= {"concat", "outer_concat=True"}:
            # That flag moves a concat to the outer axis by transposing its operands and its result.
            features |= {"transpose"}
        return features

    def may_refuse(self, graph: Graph, knobs: Knobs) -> bool:
        """IREE makes no promise for vmvx, narrow types and empty tensors. What it has of them varies by release."""
        # It says of many programs in these spellings that it does not support them.
        is_unusual = "affine_maps" in knobs or ("dynamic_ops" in knobs and bool(graph.symbols))
        return knobs.get("device") == "vmvx" or is_unusual or _is_exotic(graph)


@lru_cache(maxsize=64)
def _is_exotic(graph: Graph) -> bool:
    return any(is_narrow(value.dtype) or 0 in map(least, value.shape) for value in graph.types)
