"""Flows, packet flows, cascades and traces."""

from typing import NamedTuple

from stridefuzz.backends.aie.design import Flow
from stridefuzz.backends.aie.hardware import CONTROL_PORT, CORE, SHIM, Channel, Direction, Tile
from stridefuzz.backends.aie.problems import broken
from stridefuzz.backends.aie.reader.declarations import tile_at
from stridefuzz.backends.aie.reader.syntax import DesignParser, Statement, handles, statement
from stridefuzz.backends.aie.rules import require_channel


class _Port(NamedTuple):
    bundle: str
    channel: Channel


def _port(parser: DesignParser, direction: Direction) -> _Port:
    tile = parser.named(Tile)
    parser.expects(",")
    bundle = parser.word()
    parser.expects(":")
    number = parser.integer()
    channel = Channel(tile, direction, CONTROL_PORT if bundle == "TileControl" else number)
    return _Port(bundle, require_channel(parser.design, channel, parser.line) if bundle == "DMA" else channel)


def _connect(parser: DesignParser, source: _Port, target: _Port, packet: int | None) -> bool:
    """False for a route that carries none of the design's data."""
    design = parser.design
    if (source.bundle, target.bundle) == ("TileControl", "South"):
        # The way by which a tile's tokens reach the host. Here they always do.
        return False
    if (source.bundle, target.bundle) == ("Trace", "DMA") and design.device.rows[target.channel.tile.row] is SHIM:
        design.note_tracing()
        design.traced.add(target.channel)
        return False
    for port in (source, target):
        if port.bundle != "DMA" and (port.bundle != "TileControl" or packet is None):
            parser.not_modelled(f"a flow with an end at {port.bundle}")
    design.flows.append(Flow(source.channel, target.channel, parser.line, packet))
    return True


@handles("aie.flow")
def _flow(parser: DesignParser) -> Statement:
    parser.expects("(")
    source = _port(parser, "MM2S")
    parser.expects(",")
    _connect(parser, source, _port(parser, "S2MM"), None)
    parser.expects(")")
    parser.attributes().finish()
    return statement()


@handles("aie.packet_flow")
def _packet_flow(parser: DesignParser) -> Statement:
    parser.expects("(")
    packet = parser.packet_id(parser.integer())
    parser.expects(")", "{")
    sources, targets = list[_Port](), list[_Port]()
    while not parser.skips("}"):
        if not parser.skips("aie.end"):
            is_source = parser.word("aie.packet_source", "aie.packet_dest") == "aie.packet_source"
            parser.expects("<")
            (sources if is_source else targets).append(_port(parser, "MM2S" if is_source else "S2MM"))
            parser.expects(">")
    carriers = [target for source in sources for target in targets if _connect(parser, source, target, packet)]
    keeps_no_data = all(target.bundle == "TileControl" for target in carriers)
    parser.attributes().finish("priority_route", *(["keep_pkt_header"] if keeps_no_data else []))
    return statement()


@handles("aie.shim_dma_allocation")
def _shim_allocation(parser: DesignParser) -> Statement:
    name, design = parser.symbol(), parser.design
    parser.expects("(")
    if parser.sees("%"):
        parser.is_spelt_as_2026, channel = True, parser.channel()
    else:
        direction = parser.direction()
        parser.expects(",")
        number = parser.integer()
        parser.expects(",")
        channel = Channel(tile_at(parser, parser.integer(), 0), direction, number)
    if parser.skips(","):
        design.shim_packets[name] = parser.packet()
    parser.expects(")")
    parser.attributes().finish()
    if design.device.rows[channel.tile.row] is not SHIM:
        raise broken(f"{channel.tile} is not a shim tile", parser.line)
    design.shims[name] = require_channel(design, channel, parser.line)
    return statement()


@handles("aie.cascade_flow")
def _cascade(parser: DesignParser) -> Statement:
    tiles, design = parser.listed("()", lambda: parser.named(Tile)), parser.design
    parser.attributes().finish()
    if len(tiles) != 2:
        parser.fail("a cascade has a source and a destination")
    source, target = tiles
    step, line = (target.column - source.column, target.row - source.row), parser.line
    if any(design.device.rows[tile.row] is not CORE for tile in tiles):
        raise broken("a cascade runs between two cores", line)
    if step not in ((1, 0), (0, -1)):
        if design.has_open_places:
            parser.not_modelled("a cascade between tiles whose places are open")
        raise broken(f"a cascade runs to the next core in the east or south, not from {source} to {target}", line)
    if source in design.cascades or target in design.cascades.values():
        raise broken("a core has one cascade in and one out", line)
    design.cascades[source] = target
    return statement()


@handles("aie.trace", "aie.trace.host_config", "aie.trace.start_config")
def _trace(parser: DesignParser) -> Statement:
    parser.design.note_tracing()
    parser.skip_operation()
    return statement()
