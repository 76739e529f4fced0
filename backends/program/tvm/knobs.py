"""How a Relax program is written and compiled."""

from typing import Literal

from msgspec import Struct

Pipeline = Literal["default", "fused"]
Cpu = Literal["generic", "host"]
Mode = Literal["bytecode", "compiled"]
Indexing = Literal["take", "nd", "numpy"]

#: The passes behind each knob that is a switch. They run before the pipeline, in this order.
PASSES = {
    "simplify": ("CanonicalizeBindings", "EliminateCommonSubexpr", "DeadCodeElimination"),
    "fold_constants": ("FoldConstant",),
    "reorder": ("ReorderPermuteDimsAfterConcat", "RemoveRedundantReshape"),
    "reuse_memory": ("DataflowUseInplaceCalls",),
}
#: The switches that change how the program is written.
SPELLINGS = (
    "negative_axes", "known_ranges", "aliases", "dynamic_slices", "negative_strides", "erased_shapes", "tuples",
    "no_dataflow", "loose_ends", "stacks",
)  # fmt: skip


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
    #: Slices take their bounds from tensors.
    dynamic_slices: bool = False
    #: Reverses are slices.
    negative_strides: bool = False
    #: Each value is cast to a type without sizes, and back.
    erased_shapes: bool = False
    #: Each value is put in a tuple, and taken out again.
    tuples: bool = False
    #: The program is no dataflow block, which most passes need.
    no_dataflow: bool = False
    #: `slice_scatter` at the end of an axis is given a bound past that end.
    loose_ends: bool = False
    #: A concat of slices is a `stack`.
    stacks: bool = False
    #: What takes and puts whole slices, where it can: `take`, `gather_nd` and `scatter_nd`, or numpy's indexing.
    indexing: Indexing = "take"
