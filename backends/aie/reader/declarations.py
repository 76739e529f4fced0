"""Devices, tiles, buffers, locks, flows and cores."""

from xdsl.dialects import arith, builtin, func
from xdsl.ir import Operation

from stridefuzz.backends.aie.design import AieBuffer, Lock
from stridefuzz.backends.aie.hardware import CORE, DEFAULT_STACK, SHIM, Tile, TileKind
from stridefuzz.backends.aie.problems import Unreadable, broken
from stridefuzz.backends.aie.reader.programs import compile_core
from stridefuzz.backends.aie.reader.syntax import INDEX, DesignParser, Statement, handles, statement

#: The meaning of `aie.end`.
END = "end"


def is_declaration(op: Operation) -> bool:
    return isinstance(op, arith.ConstantOp | func.FuncOp) or (isinstance(op, Statement) and op.meaning in (None, END))


def require_declarations(parser: DesignParser, holder: Operation) -> None:
    for op in (op for region in holder.regions for block in region.blocks for op in block.ops):
        if isinstance(op, builtin.ModuleOp):
            require_declarations(parser, op)
        elif not is_declaration(op):
            raise Unreadable(f"{parser.names[op]} is not modelled outside a core or a sequence", parser.lines[op])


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
    tile = tile_at(parser, *place)
    read_tile_attributes(parser, parser.design.device.rows[tile.row])
    return parser.declare(tile)


def read_tile_attributes(parser: DesignParser, kind: TileKind) -> None:
    attributes = parser.attributes()
    if attributes.take("allocation_scheme", str) and kind is SHIM:
        raise broken("a shim tile has no memory, and so no allocation_scheme", parser.line)
    attributes.finish("controller_id")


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
    bank, initial = attributes.take("mem_bank", int), attributes.take("initial_value", builtin.DenseIntOrFPElementsAttr)
    attributes.finish("aligned")
    parser.expects(":")
    type = parser.parse_type()
    buffer = AieBuffer(name, tile, parser.memref(type), parser.line, address=address, bank=bank)
    if parser.skips("="):
        buffer.initial = parser.dense(type)
    elif initial is not None:
        buffer.initial = initial.data.data
        if initial.get_element_type() != type.element_type or len(buffer.initial) != buffer.type.nbytes:  # type: ignore[attr-defined]
            parser.fail(f"the initial value has the type {initial.type}, and the buffer {type}")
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
    if not 0 < stack < CORE.memory:
        raise broken(f"a stack has 1 to {CORE.memory - 1} bytes, not {stack}", line)
    if all([attributes.take("link_with", str), attributes.take("link_files", list)]):
        raise broken("a core takes link_with or link_files, not both", line)
    attributes.finish("dynamic_objfifo_lowering")

    def add() -> None:
        if design.device.rows[tile.row] is not CORE or any(core.tile == tile for core in design.cores):
            raise broken(f"{tile} has no core for this program", line)
        design.cores.append(compile_core(parser, tile, body, stack, line))

    parser.device.deferred.append(add)
    return statement(results=[INDEX], regions=[body])
