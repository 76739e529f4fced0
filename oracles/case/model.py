"""A case: an immutable value that says all there is to know about one execution."""

from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from stridefuzz.oracles.case.buffer import MAX_BYTES, PAGE, Buffer, Placement, find_buffer
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dma import Dma
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.program.graph import Program
from stridefuzz.oracles.case.reshard import Reshard

AnyOperation = Copy | Call | Program | Dma | Reshard

Op = TypeVar("Op", bound=AnyOperation, covariant=True)

MAX_BUFFERS = 64


class Case(Struct, Generic[Op], frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    op: Op
    buffers: tuple[Buffer, ...]
    #: Settings that must not change the result.
    knobs: Knobs = msgspec.field(default_factory=Knobs)
    #: The backend may refuse this case, but must get it right if it does not.
    may_refuse: bool = False
    #: Decides data, poison and prefill.
    seed: int = 0
    #: One for each buffer. With none, each buffer starts right after a guard page.
    placements: tuple[Placement, ...] = ()

    @property
    def nbytes(self) -> int:
        return sum([buffer.nbytes for buffer in self.buffers])

    def buffer(self, name: str) -> Buffer:
        return find_buffer(self.buffers, name)

    def placed(self) -> list[tuple[Buffer, Placement]]:
        return list(zip(self.buffers, self.placements or (0,) * len(self.buffers), strict=True))

    def validate(self) -> None:
        if len(self.buffers) > MAX_BUFFERS:
            raise BadInput(f"the case has {len(self.buffers)} buffers; the limit is {MAX_BUFFERS}")
        if len({buffer.name for buffer in self.buffers}) < len(self.buffers):
            raise BadInput("two buffers have the same name")
        if len(self.placements) not in (0, len(self.buffers)):
            raise BadInput("there must be one placement for each buffer")
        if not 0 <= self.seed < 1 << 63:
            raise BadInput("the data seed must be from 0 to 2**63 - 1")
        for buffer, placement in self.placed():
            buffer.validate()
            if placement != "end" and (not 0 <= placement < PAGE or placement % buffer.align):
                raise BadInput(f"{buffer.name} must be placed at a multiple of {buffer.align} below {PAGE}")
        if self.nbytes > MAX_BYTES:
            raise BadInput(f"the buffers hold {self.nbytes:,} bytes; the limit is {MAX_BYTES >> 20} MiB")
        self.op.validate(self.buffers)

    def describe(self) -> str:
        lines = [self.op.describe()]
        for buffer, placement in self.placed():
            line = f"{buffer.name}: {buffer.role}, {buffer.length} x {buffer.dtype} ({buffer.nbytes} bytes)"
            if buffer.space != "global":
                line += f" in {buffer.space}"
            if placement == "end":
                line += ", just before a guard page"
            elif self.placements:
                line += f", {placement} bytes after a page boundary"
            lines.append(line)
        if self.knobs:
            lines.append("knobs: " + ", ".join(f"{name}={value}" for name, value in self.knobs.items()))
        if self.may_refuse:
            lines.append("the backend may refuse this case, but must otherwise get it right")
        return "\n".join(lines)
