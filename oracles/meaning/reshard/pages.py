"""Where each element of a tensor belongs, in the banks that hold it."""

from math import prod

import numpy as np

from stridefuzz.oracles.case.chips import FACE, TILE, Chip
from stridefuzz.oracles.case.reshard import Shape, Storage, matrix_shape, round_up

# A tile is stored as its four faces, one after another.
_IN_TILE = np.arange(TILE * TILE).reshape(2, 2, FACE, FACE).transpose(0, 2, 1, 3).reshape(TILE, TILE)


class Pages:
    """A tensor's image: its banks one after another, each a run of equal slots that hold one page or none.

    The banks of a sharded tensor are all the cores of its grid, row by row. Sizes count elements.
    """

    def __init__(self, shape: Shape, itemsize: int, storage: Storage, chip: Chip | None) -> None:
        """A tensor on the host needs no chip."""
        self.shape, self.itemsize, self.storage = shape, itemsize, storage
        height, width = matrix_shape(shape, storage.layout)
        row = storage.sharding.shard[1] if storage.sharding else width
        self.in_page = _IN_TILE if storage.layout == "tile" else np.arange(row)[np.newaxis]
        self.stride = round_up(self.in_page.size, chip.align(storage.space) // itemsize if chip else 1)
        page_height, page_width = self.in_page.shape
        down, across = height // page_height, -(-width // page_width)
        if chip and storage.sharding:
            slots = self._deal_shards()
        else:
            slots = self._deal_pages(down * across, chip.banks(storage.space) if chip else 1).reshape(down, across)
        #: The slot of each page, down and across the tensor.
        self.slots = slots[:down, :across]
        self.size = self.banks * self.slots_per_bank * self.stride

    def _deal_pages(self, pages: int, banks: int) -> np.ndarray:
        self.banks, self.slots_per_bank = min(pages, banks), -(-pages // banks)
        return np.arange(self.banks * self.slots_per_bank).reshape(self.banks, -1).T.ravel()[:pages]

    def _deal_shards(self) -> np.ndarray:
        sharding = self.storage.sharding
        assert sharding
        down, across = sharding.shard[0] // self.in_page.shape[0], sharding.shard[1] // self.in_page.shape[1]
        self.banks, self.slots_per_bank = prod(sharding.grid), down * across
        cores = np.arange(self.banks * self.slots_per_bank).reshape(*sharding.grid, down, across)
        if sharding.orientation == "column":
            cores = cores.swapaxes(0, 1)
        shards = cores.reshape(*sharding.parts, down, across)
        return shards.swapaxes(1, 2).reshape(len(shards) * down, -1)

    def offsets(self) -> np.ndarray:
        """The place of each element in the image, in the tensor's own shape."""
        height, width = (1, *self.shape)[-2:]
        # A thin tensor leaves most of each tile empty.
        used = self.in_page[:height, np.newaxis, :width]
        matrix = (self.slots * self.stride)[:, np.newaxis, :, np.newaxis] + used
        padded = matrix.reshape(prod(self.shape[:-2]), -1, self.slots.shape[1] * used.shape[2])
        return np.ascontiguousarray(padded[:, :height, :width]).reshape(self.shape)

    def in_pages(self) -> np.ndarray:
        """A mask of the slots that hold a page, element by element, padding included."""
        if self.slots.size * self.stride == self.size:
            return np.ones(self.size, bool)
        mask = np.zeros((self.size // self.stride, self.stride), bool)
        mask[self.slots] = True
        return mask.ravel()

    def bank_name(self, offset: int) -> str:
        bank, storage = offset // (self.slots_per_bank * self.stride), self.storage
        if storage.space == "host":
            return "the host's buffer"
        if not storage.sharding:
            return f"{storage.space.upper()} bank {bank}"
        (y, x), (top, left) = divmod(bank, storage.sharding.grid[1]), storage.sharding.origin
        return f"core (x={left + x}, y={top + y})" if storage.space == "l1" else f"DRAM bank {left + x}"

    def __str__(self) -> str:
        page, stride = self.in_page.size * self.itemsize, self.stride * self.itemsize
        pages = f"{page}-byte {'tiles' if self.storage.layout == 'tile' else 'rows'}"
        return pages if page == stride else f"{pages}, {stride} bytes apart"
