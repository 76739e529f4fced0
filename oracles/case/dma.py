"""The dma family: strided, padded transfers through FIFOs, split and joined over a grid of cores.

Each host buffer passes through a logical L2 buffer that is made of blocks. In every step, each core takes one
block of each input, keeps a record of it, and sends that of the first input on as its block of the output.
"""

from collections.abc import Sequence
from math import prod
from typing import Literal, get_args

from msgspec import Struct

from stridefuzz.oracles.case.buffer import Buffer, find_buffer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.operation import Operation

#: (size, stride) in elements, the outermost dimension first, as in the `aie` dialect.
Dims = tuple[tuple[int, int], ...]
#: (before, after) for each dimension.
Padding = tuple[tuple[int, int], ...]
#: The year of mlir-aie whose spelling and lowering apply.
Era = Literal[2025, 2026]
#: Who shares a block: nobody (block `column * rows + row`), a row of cores, a column of them, or all.
Spread = Literal["cores", "rows", "columns", "all"]

#: The define under which a call of `sf.AIE` keeps what its design function drew. Kernels do not get it.
DESIGN_DRAWS = "design_draws"

MOST_ROWS = 4
MOST_COLUMNS = {"npu1": 4, "npu2": 8}
MOST_STEPS = 64
# Above the memory of any tile, so that what is too large for the hardware is still a case, and gets refused.
_MOST_OBJECT, _MOST_DIMS, _MOST_DEPTH = 1 << 20, 8, 64


def require_era(era: object) -> None:
    """For one that a user gives, or leaves open."""
    if era not in (None, *get_args(Era)):
        raise BadInput(f"era must be one of {get_args(Era)}, not {era!r}")


def pattern_length(dims: Dims) -> int:
    return prod([size for size, _ in dims])


def last_element(dims: Dims) -> int:
    return sum([(size - 1) * stride for size, stride in dims])


def padded_length(dims: Dims, padding: Padding) -> int:
    return prod([before + size + after for (size, _), (before, after) in zip(dims, padding, strict=True)])


class HostView(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Element `i` of block `b` in round `r` is at `offset + r * round_stride + b * block_stride + dims(i)`."""

    buffer: str
    dims: Dims
    block_stride: int
    round_stride: int
    offset: int = 0

    @property
    def block(self) -> int:
        return pattern_length(self.dims)


class Operand(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The way of one host buffer. The patterns apply between L2 and a core, in the direction of its data."""

    host: HostView
    spread: Spread = "cores"
    to_stream: Dims = ()
    padding: Padding = ()
    from_stream: Dims = ()
    #: Each block of an input goes to its cores this many times running.
    repeat: int = 1
    depth: int = 1
    #: The pattern by which each block is written to L2 from the host's stream, or read from L2 onto it.
    at_l2: Dims = ()
    #: With more than 1, blocks and objects are matrices of this many rows. No element moves for that.
    object_rows: int = 1

    @property
    def streamed(self) -> int:
        """The elements of one object at a core."""
        return padded_length(self.to_stream, self.padding) if self.padding else self.host.block

    def describe(self) -> str:
        host = self.host
        parts = [
            f"blocks of {list(host.dims)} from element {host.offset}, {host.block_stride} apart",
            f"rounds {host.round_stride} apart",
            "a block for all cores" if self.spread == "all" else f"a block for each {self.spread[:-1]}",
            *([f"at L2 {list(self.at_l2)}"] if self.at_l2 else []),
            *([f"objects of {self.object_rows} rows"] if self.object_rows > 1 else []),
            *([f"to stream {list(self.to_stream)}"] if self.to_stream else []),
            *([f"padding {list(self.padding)}"] if self.padding else []),
            *([f"from stream {list(self.from_stream)}"] if self.from_stream else []),
            *([f"repeat {self.repeat}"] if self.repeat > 1 else []),
            f"depth {self.depth}",
        ]
        return f"{host.buffer}: {'; '.join(parts)}"


def record_name(buffer: str) -> str:
    """The name of all cores' records of an input, one after another in the order of their blocks."""
    return f"{buffer}_at_cores"


class Dma(Operation, frozen=True, tag="dma"):
    device: Literal["npu1", "npu2"]
    rows: int
    columns: int
    steps: int
    inputs: tuple[Operand, ...]
    output: Operand

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (*self.inputs, self.output)

    def blocks(self, operand: Operand) -> int:
        return {"cores": self.rows * self.columns, "rows": self.rows, "columns": self.columns, "all": 1}[operand.spread]

    def host_dims(self, operand: Operand) -> Dims:
        """Rounds, blocks, and the dimensions of a block."""
        host = operand.host
        return (
            (self.steps // operand.repeat, host.round_stride),
            (self.blocks(operand), host.block_stride),
            *host.dims,
        )

    def validate(self, buffers: Sequence[Buffer]) -> None:
        if not (1 <= self.rows <= MOST_ROWS and 1 <= self.columns <= MOST_COLUMNS[self.device]):
            raise BadInput(f"{self.device} has no grid of {self.rows} x {self.columns} cores")
        if not 1 <= self.steps <= MOST_STEPS or len(self.inputs) not in (1, 2):
            raise BadInput(f"a dma case has 1 or 2 inputs and 1 to {MOST_STEPS} steps")
        roles = ["input"] * len(self.inputs) + ["output"]
        if [(buffer.name, buffer.role) for buffer in buffers] != [
            (operand.host.buffer, role) for operand, role in zip(self.operands, roles, strict=True)
        ]:
            raise BadInput("the buffers must be the inputs and then the output")
        for operand in self.operands:
            self._validate_operand(operand, find_buffer(buffers, operand.host.buffer))
        output = self.output
        if output.spread != "cores" or output.repeat != 1 or output.padding:
            raise BadInput("the output has a block for each core, and neither repeat nor padding")
        if (buffers[0].dtype, self.inputs[0].streamed) != (buffers[-1].dtype, output.host.block):
            raise BadInput("a block of the output must be like an object of the first input")

    def _validate_operand(self, operand: Operand, buffer: Buffer) -> None:
        name, host, bits = buffer.name, operand.host, DTYPES[buffer.dtype].bits
        if bits < 8 or not name.isascii():
            raise BadInput(f"{name}: the DMA carries elements of at least 8 bits, under an ASCII name")
        if not (1 <= operand.depth <= _MOST_DEPTH and operand.repeat >= 1 and self.steps % operand.repeat == 0):
            raise BadInput(f"{name}: the depth must be from 1 to {_MOST_DEPTH}, and the repeat must divide the steps")
        dims = self.host_dims(operand)
        for pattern in (dims, operand.to_stream, operand.from_stream, operand.at_l2):
            if len(pattern) > _MOST_DIMS or not all(size > 0 and 0 <= stride < 1 << 31 for size, stride in pattern):
                raise BadInput(f"{name}: a pattern has up to {_MOST_DIMS} dimensions, sizes above 0, strides from 0")
        if operand.padding and (len(operand.padding) != len(operand.to_stream) or min(map(min, operand.padding)) < 0):
            raise BadInput(f"{name}: padding needs a pair of counts for each dimension of to_stream")
        if len(host.dims) not in (1, 2) or max(host.block, operand.streamed) > _MOST_OBJECT:
            raise BadInput(f"{name}: a block has 1 or 2 dimensions and at most {_MOST_OBJECT:,} elements")
        if operand.object_rows < 1 or host.block % operand.object_rows or operand.streamed % operand.object_rows:
            raise BadInput(f"{name}: object_rows must divide the elements of a block and those of an object")
        if operand.at_l2 and pattern_length(operand.at_l2) != host.block:
            raise BadInput(f"{name}: the sizes of {list(operand.at_l2)} must multiply to {host.block}")
        if host.offset < 0 or host.offset + last_element(dims) >= buffer.length:
            raise BadInput(f"the blocks of {name} reach outside its {buffer.length} elements")
        for pattern in (() if operand.padding else operand.to_stream, operand.from_stream):
            if pattern and pattern_length(pattern) != operand.streamed:
                raise BadInput(f"{name}: the sizes of {list(pattern)} must multiply to {operand.streamed}")

    def describe(self) -> str:
        head = f"{self.steps} steps on {self.rows} x {self.columns} cores (rows x columns) of {self.device}"
        return "\n  ".join([head, *(operand.describe() for operand in self.operands)])
