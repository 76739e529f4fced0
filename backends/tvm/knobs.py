"""How a Relax program is compiled."""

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


class TvmKnobs(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    #: "fused" is TVM's pipeline for CPUs, which its default is not.
    pipeline: Pipeline = "default"
    cpu: Cpu = "generic"
    mode: Mode = "bytecode"
    simplify: bool = False
    fold_constants: bool = False
    reorder: bool = False
    reuse_memory: bool = False
