"""A case as a request to a program: each buffer lies in an image of its own, between red zones."""

from stridefuzz.backends.call.command import wire
from stridefuzz.backends.memory.layout import MemoryBlock, between_red_zones, require_dense
from stridefuzz.oracles.case.arguments import Items, Record
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.call import Argument, Call, Pointer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Setup
from stridefuzz.oracles.case.model import Case

# Images start and end on multiples of this, which suits a DMA. A buffer keeps its placement modulo it.
_UNIT = 256
# Bounds what a red zone gains from the strides of its buffer, and from its length.
_MOST_GROWTH = 64 << 10


def image_blocks(case: Case[Call], red_zone: int) -> dict[str, MemoryBlock]:
    """With no guard page behind them, the red zones hold a row too many, or elements twice too wide."""
    require_dense(case, "sf.Command")
    if any(contract.links for contract in case.op.contracts):
        raise BadInput("sf.Command cannot pass a table of pointers; let the program make it from the buffers")
    blocks = {}
    for (buffer, placement), contract in zip(case.placed(), case.op.contracts, strict=True):
        stride = DTYPES[buffer.dtype].nbytes(max(map(abs, contract.view.layout.strides), default=0))
        before = red_zone + min(stride, _MOST_GROWTH)
        after = before + min(buffer.nbytes, _MOST_GROWTH)
        blocks[buffer.name] = between_red_zones(buffer, placement, before, after, _UNIT)
    return blocks


def request_for(case: Case[Call], setup: Setup, blocks: dict[str, MemoryBlock]) -> wire.Request:
    images = [
        (alignment(buffer), blocks[buffer.name].filled(setup.initial[buffer.name], case.seed, slot, setup.poison))
        for slot, buffer in enumerate(case.buffers)
    ]
    return wire.Request(case.op.defines, images, arguments(case, blocks))


def alignment(buffer: Buffer) -> int:
    return max(buffer.align, _UNIT)


def arguments(case: Case[Call], blocks: dict[str, MemoryBlock]) -> list[wire.Parameter]:
    return [_value(case, argument, blocks) for argument in case.op.arguments]


def _value(case: Case[Call], argument: Argument, blocks: dict[str, MemoryBlock]) -> wire.Parameter:
    if isinstance(argument, Pointer):
        buffer = case.buffer(argument.view.buffer)
        offset = blocks[buffer.name].start + DTYPES[buffer.dtype].nbytes(argument.view.offset)
        return wire.Parameter(wire.ValueType.POINTER, offset, case.buffers.index(buffer))
    if isinstance(argument, Record | Items) or isinstance(argument.value, str | tuple):
        raise BadInput(
            f"sf.Command passes buffers, numbers and None, but the draw function gives {argument}; "
            "pass a string with draw.define, and a tuple or a struct as its parts"
        )
    return wire.scalar(argument.value)
