"""Where a tile's buffers lie: one after another, largest first, as with mlir-aie's sequential allocator."""

from collections import Counter
from operator import attrgetter

from stridefuzz.backends.aie.design import AieBuffer, Design
from stridefuzz.backends.aie.hardware import MEMORY, Tile

_SIZE = attrgetter("type.nbytes")


def lay_out(buffers: list[AieBuffer], stack: int, alignment: int) -> tuple[list[tuple[AieBuffer, int, int]], int]:
    """(buffer, start, size) for each of a tile's buffers, and the bytes that they span."""
    fixed = [(buffer.address, buffer.type.nbytes) for buffer in buffers if buffer.address is not None]
    fixed.sort()
    spans, extent, cursor = [], 0, stack
    for buffer in sorted(buffers, key=_SIZE, reverse=True):
        start, size = buffer.address, buffer.type.nbytes
        if start is None:
            start = cursor + -cursor % alignment
            for address, taken in fixed:
                if start < address + taken and address < start + size:
                    start = address + taken + -(address + taken) % alignment
            cursor = start + size
        spans.append((buffer, start, size))
        if start + size > extent:
            extent = start + size
    return spans, extent


def fix_addresses(design: Design, tile: Tile) -> list[AieBuffer]:
    """Gives the buffers of a tile their addresses, for a design that relies on them."""
    buffers = [buffer for buffer in design.buffers if buffer.tile == tile]
    if any(buffer.address is None for buffer in buffers):
        design.note("buffers without an address are taken to lie where --alloc-scheme=basic-sequential puts them", 0)
        stack = next((core.stack for core in design.cores if core.tile == tile), 0)
        for buffer, start, _ in lay_out(buffers, stack, design.device.rows[tile.row].bus)[0]:
            buffer.address = start
    return buffers


def spill(design: Design, objects: list[AieBuffer]) -> bool:
    """Moves the objects of FIFOs that a memory tile has no room for to its west or east. True if there are any.

    mlir-aie now places the largest first and takes the emptier neighbour. It once went in the order of the text and
    took the west first. A design fits if either way does.
    """
    if sum(map(_SIZE, design.buffers)) <= MEMORY.memory:
        return False
    homes = _homes(design, sorted(objects, key=_SIZE, reverse=True), takes_emptier=True)
    homes = homes or _homes(design, objects, takes_emptier=False)
    has_spilled = any(buffer.tile != home for buffer, home in homes.items())
    for buffer, home in homes.items():
        buffer.tile = home
    return has_spilled


def _homes(design: Design, objects: list[AieBuffer], *, takes_emptier: bool) -> dict[AieBuffer, Tile]:
    """Empty if some object finds no room."""
    used, homes = Counter[Tile | None](), {}
    for buffer in set(design.buffers) - set(objects):
        used[buffer.tile] += buffer.type.nbytes
    for buffer in objects:
        assert buffer.tile
        column, row = buffer.tile
        beside = [tile for tile in (Tile(column - 1, row), Tile(column + 1, row)) if design.device.has(tile)]
        tiles = [buffer.tile, *(sorted(beside, key=used.__getitem__) if takes_emptier else beside)]
        if not (roomy := [tile for tile in tiles if used[tile] + buffer.type.nbytes <= MEMORY.memory]):
            return {}
        homes[buffer] = roomy[0]
        used[roomy[0]] += buffer.type.nbytes
    return homes
