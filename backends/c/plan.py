"""What is fixed when a copy kernel is compiled."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from stridefuzz.oracles.case.layout import Swizzle

VectorBytes = Literal[0, 2, 4, 8, 16, 32, 64]
Unroll = Literal[1, 2, 3, 4, 8]
Tail = Literal["scalar", "halving", "overlap"]
Optimisation = Literal["O0", "O1", "O2", "O3", "Os"]


class CopyKnobs(Struct, frozen=True, forbid_unknown_fields=True):
    #: Of the loads and stores on contiguous rows; 0, or less than one element, moves an element at a time.
    vector: VectorBytes = 0
    unroll: Unroll = 1
    #: Moves single elements until the destination is aligned, and then uses aligned accesses where it can.
    peel: bool = False
    #: What is left after the main loop: elements, ever narrower vectors, or one vector that overlaps the last.
    tail: Tail = "scalar"
    #: Strided elements pass through the two slots of a scratch buffer.
    staged: bool = False
    opt: Optimisation = "O0"


class CopyKernel(Struct, frozen=True):
    """Sizes, strides, offsets, the predicate's digits and all addresses arrive at run time."""

    bits: int
    rank: int
    src_swizzle: Swizzle | None
    dst_swizzle: Swizzle | None
    predicated: bool
    knobs: CopyKnobs


@dataclass(frozen=True)
class Plan:
    """A kernel with the pieces of C that decide whether it is right."""

    kernel: CopyKernel
    #: Bytes in each element of a contiguous row.
    row_element: int
    is_contiguous: str = "src_stride[0] == 1 && dst_stride[0] == 1"
    #: The main loop is pipelined, and promises two trips.
    enters_main_loop: str = "trips >= 2"
    source_is_aligned: str = "(uintptr_t)(src + done) % sizeof(vector) == 0"
    row_counter: str = "int64_t"
    tail_end: str = "bytes"
    stage_slot: str = "i & 1"
    moved: str = "value"
    #: Statements at the start of the kernel, and after each contiguous row.
    prologue: str = ""
    after_row: str = ""

    @classmethod
    def of(cls, kernel: CopyKernel) -> "Plan":
        return cls(kernel, row_element=max(kernel.bits // 8, 1))
