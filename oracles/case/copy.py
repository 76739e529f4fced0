"""The copy family: elements move between two layouts."""

from collections.abc import Sequence

from stridefuzz.oracles.case.algebra import Derivation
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
    #: How a backend with a layout algebra is to arrive at each layout. They do not change the result.
    src_derivation: Derivation | None = None
    dst_derivation: Derivation | None = None

    @property
    def derived(self) -> list[tuple[View, Derivation]]:
        sides = ((self.src, self.src_derivation), (self.dst, self.dst_derivation))
        return [(view, derivation) for view, derivation in sides if derivation]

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
        for _, derivation in self.derived:
            derivation.validate()

    def measures(self, buffers: Sequence[Buffer]) -> dict[str, int | str]:
        return {**self.src.measures(), **self.dst.measures(), "predicated": str(bool(self.predicate))}

    def describe(self) -> str:
        line = f"copy {self.src} to {self.dst}" + (f" where {self.predicate}" if self.predicate else "")
        return "\n".join([line, *(f"the layout of {view.buffer} is {steps}" for view, steps in self.derived)])
