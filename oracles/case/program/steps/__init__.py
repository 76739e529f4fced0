# mypy: implicit-reexport
"""The operations of a program, each with its shape rule. A class's name, in lower case, is stored in cases."""

from stridefuzz.oracles.case.program.steps.axes import Broadcast, Repeat, Reshape, Reverse, Transpose
from stridefuzz.oracles.case.program.steps.elements import Bitcast, Cast, Constant, Elementwise, Iota
from stridefuzz.oracles.case.program.steps.indexed import Gather, Scatter
from stridefuzz.oracles.case.program.steps.tiles import Pack, Unpack
from stridefuzz.oracles.case.program.steps.windows import Concat, Insert, Pad, Slice, Split

#: In the order that a shrink prefers. A new one goes last, so that recorded choices keep their meaning.
AnyStep = (
    Slice | Reverse | Transpose | Elementwise | Reshape | Concat | Pad | Insert | Broadcast | Split | Pack | Unpack
    | Gather | Scatter | Repeat | Cast | Bitcast | Constant | Iota
)  # fmt: skip
