"""The host's operations on registers. Until 2026 their numbers were attributes, and since then operands."""

from collections.abc import Callable

import numpy as np

from stridefuzz.backends.aie.design import AieBuffer, Step
from stridefuzz.backends.aie.hardware import ALL_BITS, CORE, MEMORY, MOST_RUNS, SHIM, WORD, Channel, Tile
from stridefuzz.backends.aie.problems import Unreadable, broken
from stridefuzz.backends.aie.reader.declarations import tile_at
from stridefuzz.backends.aie.reader.frames import Frame, HostMemory
from stridefuzz.backends.aie.reader.sequence import host_step, skip_types
from stridefuzz.backends.aie.reader.syntax import Attributes, DesignParser, Number, Statement, handles
from stridefuzz.backends.aie.registers import addresses, fields
from stridefuzz.backends.aie.rules import require_channel
from stridefuzz.backends.aie.steps import ControlCore, PatchAddress, ResetChannel, WriteRegister, WriteWord

#: Gives the steps that write some words from an address on, under a mask.
_Writer = Callable[[int, list[int], int], list[Step]]


def _tile(parser: DesignParser, column: int, row: int, line: int) -> Tile:
    parser.line = line
    return tile_at(parser, column, row)


def _writer(parser: DesignParser, attributes: Attributes) -> _Writer:
    """The address counts the words of a buffer, or the bytes of a tile, or those of the whole array."""
    name, line = attributes.take("buffer", str), parser.line
    place = attributes.take("column", int), attributes.take("row", int)
    attributes.finish()

    def write(address: int, words: list[int], mask: int) -> list[Step]:
        if name:
            if not isinstance(buffer := parser.symbols.get(name), AieBuffer) or not buffer.tile:
                raise Unreadable(f"@{name} is no buffer of a tile", line)
            return [WriteWord(buffer, index, word, line, mask) for index, word in enumerate(words, address)]
        column, row, start = addresses.split(address)
        tile = _tile(parser, *((column, row) if None in place else place), line)
        return [WriteRegister(tile, start + index * WORD, word, line, mask) for index, word in enumerate(words)]

    return write


@handles("aiex.npu.write32", "aiex.npu.maskwrite32")
def _write(parser: DesignParser) -> Statement:
    names = ("address", "value", "mask") if "mask" in parser.op_name else ("address", "value")
    numbers = parser.listed("()", parser.number) if parser.sees("(") else None
    attributes = parser.attributes()
    operands: list[Number] = numbers or [attributes.need(name, int) for name in names]
    if len(operands) != len(names):
        parser.fail(f"{parser.op_name} takes {', '.join(names)}")
    write = _writer(parser, attributes)
    skip_types(parser)

    def steps(frame: Frame) -> list[Step]:
        address, value, mask, *_ = [frame.number(operand) & ALL_BITS for operand in (*operands, ALL_BITS)]
        return write(address, [value], mask)

    return host_step(steps)


@handles("aiex.npu.blockwrite")
def _write_block(parser: DesignParser) -> Statement:
    parser.expects("(")
    source, line = parser.value(), parser.line
    parser.expects(")")
    attributes = parser.attributes()
    address = attributes.need("address", int) & ALL_BITS
    write = _writer(parser, attributes)
    skip_types(parser)

    def steps(frame: Frame) -> list[Step]:
        data = frame[source]
        if not isinstance(data, AieBuffer) or data.tile or data.initial is None or data.type.width != WORD:
            raise Unreadable("blockwrite needs a global of 32-bit words that has a value", line)
        return write(address, np.frombuffer(data.initial, np.uint32).tolist(), ALL_BITS)

    return host_step(steps)


@handles("aiex.npu.writebd")
def _write_descriptor(parser: DesignParser) -> Statement:
    attributes, line = parser.attributes(), parser.line
    tile = tile_at(parser, attributes.need("column", int), attributes.need("row", int))
    kind, number = parser.design.device.rows[tile.row], attributes.need("bd_id", int)
    if not 0 <= number < kind.descriptors:
        raise broken(f"a {kind.name} has descriptors 0 to {kind.descriptors - 1}, not {number}", line)
    values = {name: attributes.take(name, int, 0) for name in fields.FIELDS[MEMORY]}
    # The burst changes no result, and ddr_id has had no effect since address_patch came.
    if (burst := attributes.take("burst_length", int, 0)) and burst not in parser.design.device.bursts:
        raise broken(f"{parser.design.device.name} has no burst of {burst} bytes", line)
    attributes.finish("ddr_id")
    if kind is CORE:
        # The top dimension has no wrap, and mlir-aie drops its size.
        values["buffer_offset"], values["d2_size"] = values["buffer_offset"] // WORD, 0
    for name, value in values.items():
        bits = fields.FIELDS[kind][name].bits if name in fields.FIELDS[kind] else 0
        may_be_negative = name.endswith("_val") or bits == 32
        if not (-(1 << bits - 1) if may_be_negative else 0) <= value < 1 << bits:
            raise broken(f"{name} is {value}, and a {kind.name} has {bits} bits for it", line)
        values[name] = value % (1 << bits)
    words = fields.pack(kind, {name: value for name, value in values.items() if value})
    targets = addresses.descriptor_addresses(kind, number)
    return host_step(lambda frame: [WriteRegister(tile, *pair, line) for pair in zip(targets, words, strict=True)])


@handles("aiex.npu.address_patch")
def _patch(parser: DesignParser) -> Statement:
    line, plus, address = parser.line, None, None
    if parser.skips("("):
        plus = parser.number()
        skip_types(parser)
        parser.expects(")")
    if parser.skips("addr"):
        address = parser.number()
        skip_types(parser)
    attributes = parser.attributes()
    target = attributes.need("addr", int) if address is None else address
    offset, index = attributes.need("arg_plus", int) if plus is None else plus, attributes.need("arg_idx", int)
    attributes.finish("addr")

    def steps(frame: Frame) -> list[Step]:
        column, row, register = addresses.split(frame.number(target) & ALL_BITS)
        memory = frame.arguments[index] if 0 <= index < len(frame.arguments) else None
        buffer = memory.buffer if isinstance(memory, HostMemory) else None
        return [PatchAddress(_tile(parser, column, row, line), register, buffer, frame.number(offset) & ALL_BITS, line)]

    return host_step(steps)


@handles("aiex.npu.push_queue")
def _push(parser: DesignParser) -> Statement:
    parser.expects("(")
    column, line = parser.integer(), parser.line
    parser.expects(",")
    tile = tile_at(parser, column, parser.integer())
    parser.expects(",")
    direction = parser.direction()
    parser.expects(":")
    channel = require_channel(parser.design, Channel(tile, direction, parser.integer()), line)
    kind = parser.design.device.rows[tile.row]
    parser.expects(")")
    operands = [parser.number() for keyword in ("bd_id", "repeat") if parser.skips(keyword)]
    attributes = parser.attributes()
    operands = operands or [attributes.need("bd_id", int), attributes.need("repeat_count", int)]
    token = bool(attributes.take("issue_token", int))
    attributes.finish()
    skip_types(parser)

    def steps(frame: Frame) -> list[Step]:
        number, repeats = map(frame.number, operands)
        if not (0 <= number < kind.descriptors and 0 <= repeats < MOST_RUNS):
            text = f"a push takes a descriptor below {kind.descriptors} and fewer than {MOST_RUNS} repeats"
            raise broken(f"{text}, not {number} and {repeats}", line)
        word = number | repeats << addresses.REPEAT_SHIFT | token << addresses.TOKEN_SHIFT
        return [WriteRegister(tile, addresses.queue_address(kind, channel), word, line)]

    return host_step(steps)


@handles("aiex.dma_channel_reset")
def _reset_channel(parser: DesignParser) -> Statement:
    parser.expects("(")
    step = ResetChannel(require_channel(parser.design, parser.channel(), parser.line), parser.line)
    parser.expects(")")
    if parser.design.device.rows[step.channel.tile.row] is SHIM:
        raise broken("the channels of a shim tile have no reset", parser.line)
    return host_step(lambda frame: [step])


@handles("aiex.core_reset")
def _reset_core(parser: DesignParser) -> Statement:
    parser.expects("(")
    tile, line = parser.named(Tile), parser.line
    parser.expects(")")
    if parser.design.device.rows[tile.row] is not CORE:
        raise broken(f"{tile} has no core to reset", line)
    return host_step(lambda frame: [ControlCore(tile, None, True, line), ControlCore(tile, None, False, line)])
