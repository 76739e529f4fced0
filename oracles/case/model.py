"""A case: an immutable value that says all there is to know about one execution."""

from typing import Generic, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from stridefuzz.oracles.case.buffer import MAX_BYTES, PAGE, Buffer, Placement, find_buffer
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.data import Style, input_elements, repeating
from stridefuzz.oracles.case.dma import Dma
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.program.graph import Program
from stridefuzz.oracles.case.reshard import Reshard
from stridefuzz.oracles.case.structure import structured_elements
from stridefuzz.oracles.case.tile.operation import Tile

AnyOperation = Copy | Call | Program | Dma | Reshard | Tile

Op = TypeVar("Op", bound=AnyOperation, covariant=True)

MAX_BUFFERS = 64
MOST_EARLIER_CALLS = 1 << 24
#: Ends the name of a measure that is an address within a page, of which only remainders matter.
ADDRESS = ".address"
_MOST_DESCRIBED = 8


class Earlier(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Calls that must come first, in the same process, for a case to fail."""

    times: int
    #: None for the case itself.
    case: "Case | None" = None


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
    data: Style = "patterns"
    earlier: tuple[Earlier, ...] = ()
    #: Unless it is 0, this decides the data in place of `seed`, and the data may have structure.
    data_seed: int = 0
    #: Unless it is 0, data and prefill repeat after so many elements, which a reproducer can say in a few lines.
    period: int = 0

    @property
    def nbytes(self) -> int:
        return sum([buffer.nbytes for buffer in self.buffers])

    @property
    def has_float_inputs(self) -> bool:
        """Without any, `data` makes no difference."""
        return any(DTYPES[each.dtype].is_float and each.role in ("input", "inout") for each in self.buffers)

    def buffer(self, name: str) -> Buffer:
        return find_buffer(self.buffers, name)

    def placed(self) -> list[tuple[Buffer, Placement]]:
        return list(zip(self.buffers, self.placements or (0,) * len(self.buffers), strict=True))

    def input_elements(self, slot: int) -> np.ndarray:
        """The bit patterns that an input starts with."""
        buffer = self.buffers[slot]
        if self.data_seed and buffer.is_free:
            elements = structured_elements(buffer, self.data_seed, slot, self.data)
        else:
            elements = input_elements(buffer, self.seed, slot, self.data)
        return repeating(elements, self.period) if self.period and buffer.is_free else elements

    def with_plain_data(self, seed: int) -> "Case[Op]":
        """Its inputs hold distinct bit patterns from another seed, unless they have explicit values."""
        return msgspec.structs.replace(self, seed=seed, data="patterns", data_seed=0)

    @property
    def earlier_calls(self) -> int:
        return sum(earlier.times for earlier in self.earlier)

    def measures(self) -> dict[str, int | str]:
        """Its sizes, types, settings, data and addresses by name, in which to say when a bug shows."""
        placed = self.placed() if self.placements else []
        return {
            **self.op.measures(self.buffers),
            **{f"{buffer.name}.dtype": buffer.dtype for buffer in self.buffers},
            **{name: str(value) for name, value in self.knobs.items()},
            "float data": self.data,
            **{f"{buffer.name}{ADDRESS}": buffer.page_offset(placement) for buffer, placement in placed},
        }

    def validate(self) -> None:
        if self.earlier_calls > MOST_EARLIER_CALLS:
            raise BadInput(f"the case has {self.earlier_calls:,} earlier calls; the limit is {MOST_EARLIER_CALLS:,}")
        for earlier in self.earlier:
            if earlier.times < 1 or (earlier.case and earlier.case.earlier):
                raise BadInput("an earlier call is made once or more, and has no earlier calls of its own")
            if earlier.case:
                earlier.case.validate()
        if len(self.buffers) > MAX_BUFFERS:
            raise BadInput(f"the case has {len(self.buffers)} buffers; the limit is {MAX_BUFFERS}")
        if len({buffer.name for buffer in self.buffers}) < len(self.buffers):
            raise BadInput("two buffers have the same name")
        if len(self.placements) not in (0, len(self.buffers)):
            raise BadInput("there must be one placement for each buffer")
        if not (0 <= self.seed < 1 << 63 and 0 <= self.data_seed < 1 << 63):
            raise BadInput("the data seed must be from 0 to 2**63 - 1")
        if self.period < 0:
            raise BadInput("the period of the data must not be negative")
        for buffer, placement in self.placed():
            buffer.validate()
            if placement != "end" and (not 0 <= placement < PAGE or placement % buffer.align):
                raise BadInput(f"{buffer.name} must be placed at a multiple of {buffer.align} below {PAGE}")
        if self.nbytes > MAX_BYTES:
            raise BadInput(f"the buffers hold {self.nbytes:,} bytes; the limit is {MAX_BYTES >> 20} MiB")
        if not isinstance(self.op, Call) and any(buffer.holes for buffer in self.buffers):
            raise BadInput("only the buffers of a user's kernel may have holes")
        self.op.validate(self.buffers)

    def describe(self) -> str:
        lines = [self.op.describe()]
        for buffer, placement in self.placed():
            line = f"{buffer.name}: {buffer.role}, {buffer.length} x {buffer.dtype} ({buffer.nbytes} bytes)"
            if buffer.holes:
                line = f"{buffer.name}: {buffer.role}, sparse, spanning {buffer.span:,} x {buffer.dtype}"
                placement = buffer.page_offset(placement)
            if buffer.space != "global":
                line += f" in {buffer.space}"
            if placement == "end":
                line += ", just before a guard page"
            elif self.placements:
                line += f", {placement} bytes after a page boundary"
            contracts = self.op.contracts if isinstance(self.op, Call) else ()
            lines.append(line + "".join(each.contents(buffer) for each in contracts if each.view.buffer == buffer.name))
        if self.knobs:
            lines.append("knobs: " + ", ".join(f"{name}={value}" for name, value in self.knobs.items()))
        if self.data == "ordinary":
            lines.append("float inputs hold ordinary numbers")
        if self.data_seed and any(buffer.is_free and buffer.length for buffer in self.buffers):
            lines.append("the data may have structure, such as runs, zeros or repeats")
        if self.period:
            lines.append(f"the data repeats after {self.period} elements")
        for earlier in self.earlier[:_MOST_DESCRIBED]:
            what = earlier.case.op.describe().partition("\n")[0] if earlier.case else "the same case"
            lines.append(f"before it, in the same process, {earlier.times:,} x {what}")
        if len(self.earlier) > _MOST_DESCRIBED:
            lines.append(f"and more, to {self.earlier_calls:,} earlier calls in all")
        if self.may_refuse:
            lines.append("the backend may refuse this case, but must otherwise get it right")
        return "\n".join(lines)
