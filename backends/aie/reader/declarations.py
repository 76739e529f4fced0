"""Devices, tiles, buffers, locks, flows and cores."""

from xdsl.dialects import arith, builtin, func
from xdsl.ir import Operation

from stridefuzz.backends.aie.design import AieBuffer, Design, Flow, Lock
from stridefuzz.backends.aie.hardware import CORE, DEFAULT_STACK, DEVICES, SHIM, Channel, Direction, Tile
from stridefuzz.backends.aie.problems import Unreadable, broken
from stridefuzz.backends.aie.reader.programs import compile_core
from stridefuzz.backends.aie.reader.syntax import INDEX, DesignParser, Statement, handles, statement

#: The meaning of `aie.end`.
END = "end"
# The way by which a tile's tokens reach the host. Here they always do.
_TOKEN_ROUTE = {("TileControl", "MM2S"), ("South", "S2MM")}


def is_declaration(op: Operation) -> bool:
    return isinstance(op, arith.ConstantOp | func.FuncOp) or (isinstance(op, Statement) and op.meaning in (None, END))


def require_declarations(parser: DesignParser, holder: Operation) -> None:
    for op in (op for region in holder.regions for block in region.blocks for op in block.ops):
        if isinstance(op, builtin.ModuleOp):
            require_declarations(parser, op)
        elif not is_declaration(op):
            raise Unreadable(f"{parser.names[op]} is not modelled outside a core or a sequence", parser.lines[op])


@handles("aie.device")
def _device(parser: DesignParser) -> Statement:
    if parser.device:
        parser.not_modelled("a second aie.device")
    parser.expects("(")
    name = parser.word()
    parser.expects(")")
    # mlir-aie's tests hold this placeholder. Whatever fits npu1 fits npu2.
    device = DEVICES.get("npu2" if name == "NPUDEVICE" else name) or parser.not_modelled(f"the device {name}")
    parser.device = Design(device, 2025, parser.source)
    parser.parse_optional_symbol_name()
    op = statement(regions=[parser.parse_region()])
    parser.attributes().finish("sym_name")
    require_declarations(parser, op)
    return op


@handles("aie.end")
def _end(parser: DesignParser) -> Statement:
    return statement(END)


@handles("aie.event")
def _event(parser: DesignParser) -> Statement:
    """Marks a moment for the trace unit, and changes nothing."""
    parser.listed("()", parser.integer)
    return statement()


def tile_at(parser: DesignParser, column: int, row: int) -> Tile:
    tile, device = Tile(column, row), parser.design.device
    if not device.has(tile):
        raise broken(f"{device.name} has {device.columns} columns and {len(device.rows)} rows: no {tile}", parser.line)
    return tile


@handles("aie.tile")
def _tile(parser: DesignParser) -> Statement:
    place = parser.listed("()", parser.integer)
    if len(place) != 2:
        parser.fail("a tile has a column and a row")
    parser.attributes().finish("allocation_scheme", "controller_id")
    return parser.declare(tile_at(parser, *place))


def _name(parser: DesignParser, symbol: builtin.StringAttr | None, given: str | None) -> str:
    name = symbol.data if symbol else given
    if name in parser.symbols:
        parser.fail(f"the symbol @{name} is defined twice")
    return name or f"%{parser.result_name}"


@handles("aie.buffer", "aie.external_buffer")
def _buffer(parser: DesignParser) -> Statement:
    symbol, tile = parser.parse_optional_symbol_name(), None
    if not parser.op_name.endswith("external_buffer"):
        parser.expects("(")
        tile = parser.named(Tile)
        parser.expects(")")
    attributes = parser.attributes()
    name, address = _name(parser, symbol, attributes.take("sym_name", str)), attributes.take("address", int)
    attributes.finish("mem_bank", "aligned")
    parser.expects(":")
    type = parser.parse_type()
    buffer = AieBuffer(name, tile, parser.memref(type), parser.line, address=address)
    if parser.skips("="):
        buffer.initial = parser.dense(type)
    parser.design.buffers.append(buffer)
    parser.symbols[name] = buffer
    return parser.declare(buffer, type)


@handles("aie.get_buffer")
def _get_buffer(parser: DesignParser) -> Statement:
    buffer = parser.named(AieBuffer)
    parser.expects(":")
    return parser.declare(buffer, parser.parse_type())


@handles("aie.lock")
def _lock(parser: DesignParser) -> Statement:
    symbol = parser.parse_optional_symbol_name()
    parser.expects("(")
    tile = parser.named(Tile)
    number = parser.integer() if parser.skips(",") else None
    parser.expects(")")
    attributes = parser.attributes()
    name = _name(parser, symbol, attributes.take("sym_name", str))
    lock = parser.symbols[name] = Lock(name, tile, number, attributes.take("init", int, 0), parser.line)
    attributes.finish()
    parser.design.locks.append(lock)
    return parser.declare(lock)


def _port(parser: DesignParser, direction: Direction) -> tuple[str, Channel]:
    tile = parser.named(Tile)
    parser.expects(",")
    bundle = parser.word()
    parser.expects(":")
    return bundle, Channel(tile, direction, parser.integer())


def _channels(parser: DesignParser, ports: list[tuple[str, Channel]]) -> list[Channel]:
    if {(bundle, channel.direction) for bundle, channel in ports} == _TOKEN_ROUTE:
        return []
    for bundle, _ in ports:
        if bundle != "DMA":
            parser.not_modelled(f"a flow with an end at {bundle}")
    return [channel for _, channel in ports]


@handles("aie.flow")
def _flow(parser: DesignParser) -> Statement:
    parser.expects("(")
    source = _port(parser, "MM2S")
    parser.expects(",")
    if ends := _channels(parser, [source, _port(parser, "S2MM")]):
        parser.design.flows.append(Flow(ends[0], ends[1], parser.line))
    parser.expects(")")
    parser.attributes().finish()
    return statement()


@handles("aie.packet_flow")
def _packet_flow(parser: DesignParser) -> Statement:
    parser.expects("(")
    packet = parser.integer()
    parser.expects(")", "{")
    ports = []
    while not parser.skips("}"):
        if not parser.skips("aie.end"):
            is_source = parser.word("aie.packet_source", "aie.packet_dest") == "aie.packet_source"
            parser.expects("<")
            ports.append(_port(parser, "MM2S" if is_source else "S2MM"))
            parser.expects(">")
    ends = _channels(parser, ports)
    parser.attributes().finish("priority_route", *(() if ends else ("keep_pkt_header",)))
    flows = parser.design.flows
    for source in (end for end in ends if end.direction == "MM2S"):
        for target in (end for end in ends if end.direction == "S2MM"):
            if any(flow.target == target for flow in flows):
                # Their order would be the arbiter's, and so a matter of timing.
                parser.not_modelled(f"merging several packet flows into {target}")
            flows.append(Flow(source, target, parser.line, packet))
    return statement()


@handles("aie.shim_dma_allocation")
def _shim_allocation(parser: DesignParser) -> Statement:
    name = parser.symbol()
    parser.expects("(")
    tile = None
    if parser.sees("%"):
        parser.is_spelt_as_2026, tile = True, parser.named(Tile)
        parser.expects(",")
    direction = parser.direction()
    parser.expects(",")
    number = parser.integer()
    if tile is None:
        parser.expects(",")
        tile = tile_at(parser, parser.integer(), 0)
    parser.expects(")")
    parser.attributes().finish()
    if parser.design.device.rows[tile.row] is not SHIM:
        raise broken(f"{tile} is not a shim tile", parser.line)
    parser.design.shims[name] = Channel(tile, direction, number)
    return statement()


@handles("aie.core")
def _core(parser: DesignParser) -> Statement:
    design, line = parser.design, parser.line
    parser.expects("(")
    tile = parser.named(Tile)
    parser.expects(")")
    body = parser.parse_region()
    attributes = parser.attributes()
    stack = attributes.take("stack_size", int, DEFAULT_STACK)
    if attributes.take("elf_file", str) and sum(len(block.ops) for block in body.blocks) <= 1:
        parser.not_modelled("a core that runs a ready-made ELF file")
    attributes.finish("link_with", "link_files", "dynamic_objfifo_lowering")

    def add() -> None:
        if design.device.rows[tile.row] is not CORE or any(core.tile == tile for core in design.cores):
            raise broken(f"{tile} has no core for this program", line)
        design.cores.append(compile_core(parser, tile, body, stack, line))

    parser.deferred.append(add)
    return statement(results=[INDEX], regions=[body])
