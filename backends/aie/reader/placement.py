"""Logical tiles, whose places a design may leave open."""

import re

from stridefuzz.backends.aie.hardware import CORE, MEMORY, SHIM, Tile
from stridefuzz.backends.aie.problems import broken
from stridefuzz.backends.aie.reader.declarations import tile_at
from stridefuzz.backends.aie.reader.syntax import DesignParser, Statement, handles

_KINDS = {"CoreTile": CORE, "MemTile": MEMORY, "ShimNOCTile": SHIM}
_PLACED = re.compile(r"aie\.(?:tile|logical_tile<\w+>) *\( *(\d{1,4}) *, *(\d{1,4}) *\)")


@handles("aie.logical_tile")
def _logical_tile(parser: DesignParser) -> Statement:
    """Takes the first of the least used tiles, column by column. Shim and memory tiles can be shared."""
    parser.expects("<")
    kind = _KINDS[parser.word(*_KINDS)]
    parser.expects(">")
    place = parser.listed("()", lambda: None if parser.skips("?") else parser.integer())
    parser.attributes().finish("allocation_scheme", "controller_id")
    if len(place) != 2:
        parser.fail("a tile has a column and a row")
    (column, row), design = place, parser.design
    if column is not None and row is not None:
        return parser.declare(tile_at(parser, column, row))
    if not design.has_open_places:
        design.has_open_places = True
        design.note("the open tiles were placed column by column; mlir-aie may place them otherwise", parser.line)
        parser.tiles_taken.update(Tile(int(x), int(y)) for x, y in _PLACED.findall(parser.text))
    tiles = [
        Tile(x, y)
        for x in range(design.device.columns)
        for y, row_kind in enumerate(design.device.rows)
        if row_kind is kind and column in (None, x) and row in (None, y)
    ]
    tile = min(tiles, key=parser.tiles_taken.__getitem__, default=None)
    if tile is None or (kind is CORE and parser.tiles_taken[tile]):
        raise broken(f"{design.device.name} has no {kind.name} left for this one", parser.line)
    parser.tiles_taken[tile] += 1
    return parser.declare(tile)
