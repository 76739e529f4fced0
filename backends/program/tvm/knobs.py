"""How a Relax program is written and compiled."""

from typing import Literal

from msgspec import Struct

Pipeline = Literal["default", "fused"]
Cpu = Literal["generic", "host"]
Mode = Literal["bytecode", "compiled"]

#: The passes behind each knob that is a switch. They run before the pipeline, in this order.
PASSES = {
    "simplify": ("CanonicalizeBindings", "EliminateCommonSubexpr", "DeadCodeElimination"),
    "fold_constants": ("FoldConstant",),
    "reorder": ("ReorderPermuteDimsAfterConcat", "RemoveRedundantReshape"),
    "reuse_memory": ("DataflowUseInplaceCalls",),
}
#: The switches that change how the program is written.
SPELLINGS = ("negative_axes", "known_ranges", "aliases", "dynamic_slices")


class TvmKnobs(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    #: "fused" is TVM's pipeline for CPUs, which its default is not.
    pipeline: Pipeline = "default"
    cpu: Cpu = "generic"
    mode: Mode = "bytecode"
    simplify: bool = False
    fold_constants: bool = False
    reorder: bool = False
    reuse_memory: bool = False
    #: Axes are counted from the last.
    negative_axes: bool = False
    #: The memory planner is told the range of each symbol.
    known_ranges: bool = False
    #: Each value is used by way of a `match_cast` to its own type.
    aliases: bool = False
    #: Slices of static tensors take their bounds from tensors.
    dynamic_slices: bool = False
