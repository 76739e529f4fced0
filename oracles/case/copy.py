"""The copy family: elements move between two layouts."""

from collections.abc import Sequence

from stridefuzz.oracles.case.buffer import Buffer, validate_view
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.operation import Operation


class Copy(Operation, frozen=True, tag="copy"):
    """`dst[i] = src[i]` for each i, counted with the first mode fastest."""

    src: View
    dst: View
    #: One "0" or "1" for each element, repeated as needed. An element with "0" is neither read nor written.
    predicate: str = ""

    def validate(self, buffers: Sequence[Buffer]) -> None:
        src, dst = validate_view(self.src, buffers), validate_view(self.dst, buffers)
        if (src.role, dst.role) != ("input", "output"):
            raise BadInput("a copy goes from an input to an output")
        if src.dtype != dst.dtype:
            raise BadInput(f"a copy cannot turn {src.dtype} into {dst.dtype}")
        if self.src.layout.size != self.dst.layout.size:
            raise BadInput(f"{self.src} and {self.dst} differ in size")
        if self.predicate.strip("01"):
            raise BadInput("a predicate holds only the digits 0 and 1")

    def describe(self) -> str:
        return f"copy {self.src} to {self.dst}" + (f" where {self.predicate}" if self.predicate else "")
