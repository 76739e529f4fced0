"""A case as a request to a program: each buffer lies in an image of its own, between red zones."""

from stridefuzz.backends.call.command import wire
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.call import Argument, Call, Contract, Pointer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Setup
from stridefuzz.oracles.case.model import Case

# Images start and end on multiples of this, which suits a DMA. A buffer keeps its placement modulo it.
_UNIT = 256
# Bounds what a red zone gains from the strides of its buffer, and from its length.
_MOST_GROWTH = 64 << 10


def lay_out(case: Case[Call], setup: Setup, red_zone: int) -> tuple[wire.Request, list[int]]:
    """The request, and where each buffer starts in its image."""
    call = case.op
    images, starts = [], []
    for slot, ((buffer, placement), contract) in enumerate(zip(case.placed(), call.contracts, strict=True)):
        content, alignment = setup.initial[buffer.name], max(buffer.align, _UNIT)
        before, after = red_zones(buffer, contract, red_zone)
        start = before + (buffer.page_offset(placement) - before) % alignment
        size = -(-(start + len(content) + after) // _UNIT) * _UNIT
        poison = data.poison(case.seed, slot, size - len(content), setup.poison).data
        images.append((alignment, b"".join((poison[:start], content, poison[start:]))))
        starts.append(start)
    return wire.Request(call.defines, images, arguments(case, starts)), starts


def red_zones(buffer: Buffer, contract: Contract, least: int) -> tuple[int, int]:
    """Bytes before and after. With no guard page behind them, they hold a row too many, or elements twice too wide."""
    stride = DTYPES[buffer.dtype].nbytes(max(map(abs, contract.view.layout.strides), default=0))
    before = least + min(stride, _MOST_GROWTH)
    return before, before + min(buffer.nbytes, _MOST_GROWTH)


def arguments(case: Case[Call], starts: list[int]) -> list[wire.Value]:
    return [_value(case, argument, starts) for argument in case.op.arguments]


def _value(case: Case[Call], argument: Argument, starts: list[int]) -> wire.Value:
    if isinstance(argument, Pointer):
        buffer = case.buffer(argument.view.buffer)
        slot = case.buffers.index(buffer)
        return wire.Value(wire.Type.POINTER, starts[slot] + DTYPES[buffer.dtype].nbytes(argument.view.offset), slot)
    if isinstance(argument.value, str | tuple):
        raise BadInput(
            f"sf.Command passes buffers, numbers and None, but the draw function gives {argument}; "
            "pass a string with draw.define, and a tuple as its numbers"
        )
    return wire.scalar(argument.value)
