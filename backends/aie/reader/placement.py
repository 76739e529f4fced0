"""Logical tiles, whose places a design may leave open."""

import re

from stridefuzz.backends.aie.hardware import CORE, MEMORY, SHIM, Tile
from stridefuzz.backends.aie.problems import broken
from stridefuzz.backends.aie.reader.declarations import read_tile_attributes, tile_at
from stridefuzz.backends.aie.reader.syntax import DesignParser, Statement, handles

_KINDS = {"CoreTile": CORE, "MemTile": MEMORY, "ShimNOCTile": SHIM}
_PLACED = re.compile(r"aie\.(?:tile|logical_tile<\w+>) *\( *(\d{1,4}) *, *(\d{1,4}) *\)")


@handles("aie.logical_tile")
def _logical_tile(parser: DesignParser) -> Statement:
    """Takes the first of the least used tiles, column by column. Shim and memory tiles can be shared."""
    parser.expects("<")
    name = parser.word()
    kind = _KINDS.get(name) or parser.not_modelled(f"a logical tile of the kind {name}")
    parser.expects(">")
    place = parser.listed("()", lambda: None if parser.skips("?") else parser.integer())
    read_tile_attributes(parser, kind)
    if len(place) != 2:
        parser.fail("a tile has a column and a row")
    (column, row), design, taken = place, parser.design, parser.device.tiles_taken
    if column is not None and row is not None:
        if design.device.rows[tile_at(parser, column, row).row] is not kind:
            raise broken(f"{Tile(column, row)} is no {kind.name}", parser.line)
        return parser.declare(Tile(column, row))
    if not design.has_open_places:
        design.has_open_places = True
        design.note("the open tiles were placed column by column; mlir-aie may place them otherwise", parser.line)
        taken.update(Tile(int(x), int(y)) for x, y in _PLACED.findall(parser.text))
    tiles = [
        Tile(x, y)
        for x in range(design.device.columns)
        for y, row_kind in enumerate(design.device.rows)
        if row_kind is kind and column in (None, x) and row in (None, y)
    ]
    tile = min(tiles, key=taken.__getitem__, default=None)
    if tile is None or (kind is CORE and taken[tile]):
        raise broken(f"{design.device.name} has no {kind.name} left for this one", parser.line)
    taken[tile] += 1
    return parser.declare(tile)
