"""Addresses on the network on chip, and the address of each element of a tensor."""

from math import prod
from typing import Any

import numpy as np

from stridefuzz.oracles.case.chips import FACE, TILE, Chip
from stridefuzz.oracles.case.reshard import Shape, Storage, round_up

#: An integer, or a numpy array of them. Arrays in one call broadcast against each other.
Ints = Any

# As on the chip, an address holds its node above its offset. Cores are numbered row by row from 0.
NODE = 1 << 32
FIRST_DRAM_BANK, HOST = 1024, 2048
# How far into a tile each of its rows and columns lies, in elements.
_TILE_ROWS = np.array([row // FACE * FACE * TILE + row % FACE * FACE for row in range(TILE)])
_TILE_COLUMNS = np.array([column // FACE * FACE * FACE + column % FACE for column in range(TILE)])


def node_name(chip: Chip, address: int) -> str:
    node = address // NODE
    if 0 <= node < chip.banks("l1"):
        return f"core (x={node % chip.grid[1]}, y={node // chip.grid[1]})"
    if 0 <= node - FIRST_DRAM_BANK < chip.dram_banks:
        return f"DRAM bank {node - FIRST_DRAM_BANK}"
    return "the host" if node == HOST else f"node {node}, which does not exist"


class Tensor:
    """A tensor in memory, as `rows` rows of `width` elements: all its axes but the last count as rows."""

    def __init__(self, name: str, shape: Shape, itemsize: int, storage: Storage, chip: Chip) -> None:
        self.name, self.shape, self.itemsize, self.storage = name, shape, itemsize, storage
        self.rows, self.width = prod(shape[:-1]), shape[-1]
        sharding, on_host = storage.sharding, storage.space == "host"
        self.is_tiled = storage.layout == "tile"
        self.page_height = TILE if self.is_tiled else 1
        self.page_width = TILE if self.is_tiled else sharding.shard[1] if sharding else self.width
        self.page_bytes = self.page_height * self.page_width * itemsize
        #: From one page of a bank to the next, in bytes.
        self.stride = round_up(self.page_bytes, 1 if on_host else chip.align(storage.space))
        #: Where it starts in each of its banks.
        self.base = 0
        self._height = shape[-2] if len(shape) > 1 else 1
        self._across = -(-self.width // self.page_width)
        first = {"l1": 0, "dram": FIRST_DRAM_BANK, "host": HOST}[storage.space]
        self._shard = None if on_host or not sharding else sharding.shard
        if self._shard and sharding:
            (rows, columns), (top, left) = sharding.grid, sharding.origin
            grid = first + np.arange(top, top + rows)[:, np.newaxis] * chip.grid[1] + np.arange(left, left + columns)
            self._holders = grid.ravel("C" if sharding.orientation == "row" else "F").reshape(sharding.parts) * NODE
            nodes, slots = grid.ravel(), prod(self._shard) // (self.page_height * self.page_width)
        else:
            pages = self.rows // self._height * -(-self._height // self.page_height) * self._across
            nodes = np.arange(first, first + min(pages, 1 if on_host else chip.banks(storage.space)))
            slots = -(-pages // nodes.size)
        #: The cores or DRAM banks that it has memory in, with or without any of its pages.
        self.nodes: np.ndarray = nodes
        self.bank_bytes = slots * self.stride

    def address(self, row: Ints, column: Ints) -> Ints:
        """Where an element lies."""
        across, inside = divmod(column, self.page_width)
        if self.is_tiled:
            if self.rows > self._height:
                row = row + row // self._height * (-self._height % TILE)
            row, line = divmod(row, TILE)
            inside = _TILE_ROWS[line] + _TILE_COLUMNS[inside]
        offset = inside * self.itemsize + self.base
        if self._shard:
            height, width = self._shard[0] // self.page_height, self._shard[1] // self.page_width
            (top, row), (left, across) = divmod(row, height), divmod(across, width)
            return self._holders[top, left] + row * (width * self.stride) + (across * self.stride + offset)
        page = row * self._across + across
        if self.nodes.size == 1:
            return page * self.stride + (offset + self.nodes[0] * NODE)
        slot, bank = divmod(page, self.nodes.size)
        return (self.nodes * NODE)[bank] + slot * self.stride + offset

    @property
    def run(self) -> int:
        """From each column that is a multiple of this, so many elements of a row lie side by side."""
        return FACE if self.is_tiled else self.page_width
