"""Which cases of the dma family the hardware cannot express, read from its register widths and put in bytes."""

from collections.abc import Iterator
from typing import NamedTuple

from stridefuzz.oracles.case.dma import Dims, Dma, Padding
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.model import Case


class _Registers(NamedTuple):
    tile: str
    dims: int
    wrap_bits: int
    step_bits: int


_MEMORY_TILE = _Registers("a memory tile", dims=4, wrap_bits=10, step_bits=17)
_CORE_TILE = _Registers("a core tile", dims=3, wrap_bits=8, step_bits=13)
# From the innermost dimension outwards. The fourth has no padding.
_PAD_BITS = (6, 5, 4, 0)


def broken_rule(case: Case[Dma]) -> str:
    """The first rule that the case breaks, or nothing."""
    dma = case.op
    for operand, buffer in zip(dma.operands, case.buffers, strict=True):
        width, host = DTYPES[buffer.dtype].bits // 8, operand.host
        sender, receiver = (_CORE_TILE, _MEMORY_TILE) if buffer.role == "output" else (_MEMORY_TILE, _CORE_TILE)
        if host.offset * width % 4 or host.block * width % 4:
            return "a transfer of the host does not start and end on a word"
        for rule in (
            *_pattern(operand.to_stream, width, sender),
            *_pattern(operand.from_stream, width, receiver),
            *_pattern(operand.at_l2, width, _MEMORY_TILE),
            *_padding(operand.padding, width),
        ):
            return rule
    return ""


def _pattern(dims: Dims, width: int, registers: _Registers) -> Iterator[str]:
    if not dims:
        return
    *outer, (row, step) = dims
    if len(dims) > registers.dims:
        yield f"a pattern has more dimensions than {registers.tile}"
    if any(stride == 0 for _, stride in dims):
        yield "a stride is zero"
    if step != 1 and width != 4:
        yield "a pattern steps through elements that are not words"
    if row * width % 4 or any(stride * width % 4 for _, stride in outer):
        yield "a pattern splits a word"
    wraps = [*(size for size, _ in outer), row * width // 4]
    # The top dimension has no wrap.
    if any(wrap >> registers.wrap_bits for wrap in wraps[1 - registers.dims :]):
        yield f"a size does not fit the wrap field of {registers.tile}"
    if any(stride * width > 4 << registers.step_bits for _, stride in dims):
        yield f"a stride does not fit the step field of {registers.tile}"


def _padding(padding: Padding, width: int) -> Iterator[str]:
    if not padding:
        return
    *outer, inner = padding
    if any(count * width % 4 for count in inner):
        yield "padding splits a word"
    fields = [max(inner) * width // 4, *(max(pair) for pair in reversed(outer))]
    if any(field >> bits for field, bits in zip(fields, _PAD_BITS, strict=False)):
        yield "padding does not fit its field"
