"""Addresses on the network on chip, and the address of each element of a tensor."""

from functools import cache, lru_cache
from math import prod
from typing import Any, Literal

import numpy as np

from stridefuzz.oracles.case.chips import FACE, TILE, Chip
from stridefuzz.oracles.case.reshard import Shape, Storage, round_up

#: An integer, or a numpy array of them. Arrays in one call broadcast against each other.
Ints = Any

# As on the chip, an address holds its node above its offset. Cores are numbered row by row from 0.
NODE = 1 << 32
FIRST_DRAM_BANK = 1024


def node_name(chip: Chip, address: int) -> str:
    node = address // NODE
    if 0 <= node < chip.banks("l1"):
        return f"core (x={node % chip.grid[1]}, y={node // chip.grid[1]})"
    if 0 <= node - FIRST_DRAM_BANK < chip.dram_banks:
        return f"DRAM bank {node - FIRST_DRAM_BANK}"
    return f"node {node}, which does not exist"


@lru_cache(maxsize=4096)
def item(size: int) -> np.dtype:
    return np.dtype(f"V{size}")


def windows(memory: bytes | bytearray, size: int) -> np.ndarray:
    """Every run of `size` bytes as one item, so that a piece costs one index and not one for each byte."""
    return np.ndarray(len(memory) - size + 1, item(size), memory, 0, (1,))


@cache
def _into_tile(itemsize: int) -> tuple[np.ndarray, np.ndarray]:
    """How many bytes into a tile each of its rows, and each of its columns, lies."""
    face, line = divmod(np.arange(TILE), FACE)
    return (face * TILE + line) * FACE * itemsize, (face * FACE * FACE + line) * itemsize


@lru_cache(maxsize=4096)
def _rectangle(
    grid: tuple[int, int], pitch: int, parts: tuple[int, int], order: Literal["C", "F"]
) -> tuple[np.ndarray, ...]:
    """Distances from its first node: to each node, to the shards down the tensor, and to those across it."""
    nodes = (np.arange(grid[0])[:, np.newaxis] * pitch + np.arange(grid[1])) * NODE
    dealt = nodes.ravel(order).reshape(parts)
    return nodes.ravel(), dealt[:, 0], dealt[0]


class ChipTensor:
    """A tensor on a chip, as `rows` rows of `width` elements: all its axes but the last count as rows.

    Its image is the `bank_bytes` of each of its `nodes`, one after another.
    """

    def __init__(self, name: str, shape: Shape, itemsize: int, storage: Storage, chip: Chip) -> None:
        self.name, self.shape, self.itemsize, self.storage, self._chip = name, shape, itemsize, storage, chip
        self.rows, self.width = prod(shape[:-1]), shape[-1]
        sharding, first = storage.sharding, FIRST_DRAM_BANK * (storage.space == "dram")
        self.is_tiled = storage.layout == "tile"
        self.page_height = TILE if self.is_tiled else 1
        self.page_width = TILE if self.is_tiled else sharding.shard[1] if sharding else self.width
        #: From each column that is a multiple of this, so many elements of a row lie side by side.
        self.run = FACE if self.is_tiled else self.page_width
        self.page_bytes = self.page_height * self.page_width * itemsize
        #: From one page of a bank to the next, in bytes.
        self.stride = round_up(self.page_bytes, chip.align(storage.space))
        self._height = shape[-2] if len(shape) > 1 else 1
        self._across = -(-self.width // self.page_width)
        if sharding:
            first += sharding.origin[0] * chip.grid[1] + sharding.origin[1]
            order = "C" if sharding.orientation == "row" else "F"
            rectangle = _rectangle(sharding.grid, chip.grid[1], sharding.parts, order)
            slots = prod(sharding.shard) // (self.page_height * self.page_width)
        else:
            pages = self.rows // self._height * -(-self._height // self.page_height) * self._across
            banks = min(pages, chip.banks(storage.space))
            rectangle, slots = _rectangle((1, banks), 0, (1, banks), "C"), -(-pages // banks)
        self._first, (self._to_node, self._to_top, self._to_left) = first * NODE, rectangle
        self.bank_bytes = slots * self.stride

    @property
    def nodes(self) -> np.ndarray:
        """The cores or DRAM banks that it has memory in, with or without any of its pages."""
        return (self._to_node + self._first) // NODE

    def put_at(self, base: int) -> None:
        """Says where it starts in each of its banks. Until then it has no addresses."""
        self.base, self._start = base, self._first + base
        #: The address of its first byte in each bank.
        self.starts = self._to_node + self._start

    def address(self, row: Ints, column: Ints) -> Ints:
        """Where an element lies."""
        # Terms of the row and of the column are kept apart for as long as may be: only their sum is a matrix.
        sharding, stride = self.storage.sharding, self.stride
        if not self.is_tiled:
            if not sharding:
                slot, bank = divmod(row, self.starts.size)
                return self.starts[bank] + slot * stride + column * self.itemsize
            (top, row), (left, column) = divmod(row, sharding.shard[0]), divmod(column, self.page_width)
            return self._to_top[top] + row * stride + (self._to_left[left] + column * self.itemsize + self._start)
        if self.rows > self._height:
            row = row + row // self._height * (-self._height % TILE)
        (down, row), (across, column) = divmod(row, TILE), divmod(column, TILE)
        to_row, to_column = _into_tile(self.itemsize)
        if not sharding:
            slot, bank = divmod(down * self._across + across, self.starts.size)
            return self.starts[bank] + slot * stride + to_row[row] + to_column[column]
        height, width = sharding.shard[0] // TILE, sharding.shard[1] // TILE
        (top, down), (left, across) = divmod(down, height), divmod(across, width)
        of_row = self._to_top[top] + down * (width * stride) + to_row[row]
        return of_row + (self._to_left[left] + across * stride + to_column[column] + self._start)

    def addresses(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The matrix of addresses for some rows and some columns."""
        # Most rows are one piece, and a number is far cheaper to work with than an array of one.
        if columns.size == 1:
            return self.address(rows, columns.item())[:, np.newaxis]
        return self.address(rows[:, np.newaxis], columns)

    def locate(self, addresses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For addresses in its banks: how far each is into its image, and how far into its bank."""
        banks = self.starts[1:].searchsorted(addresses, "right")
        into = addresses - self.starts[banks]
        return banks * self.bank_bytes + into, into

    def describe(self, address: int) -> str:
        """An address in or near one of its banks."""
        node, offset = divmod(address, NODE)
        held = self.bank_bytes if node in self.nodes else 0
        extent = "" if 0 <= offset - self.base < held else f" (which has {held:,} bytes of it)"
        return f"byte {offset - self.base:,} of {self.name} in {node_name(self._chip, address)}{extent}"
