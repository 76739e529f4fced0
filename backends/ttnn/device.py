"""An open device, and raw access to its memory behind the back of ttnn's tensors."""

import shutil
from functools import cache
from typing import Any

from msgspec.structs import replace

from stridefuzz.backends.tensix.tensor import FIRST_DRAM_BANK, ChipTensor
from stridefuzz.backends.ttnn import library
from stridefuzz.backends.ttnn.mode import Mode
from stridefuzz.oracles.case.chips import CHIPS
from stridefuzz.oracles.case.errors import Untested

_ARCHITECTURES = {"WORMHOLE_B0": "wormhole", "BLACKHOLE": "blackhole"}
_MOST_PROGRAMS = 500


class TtnnDevice:
    """Nodes are numbered as the `tensix` model numbers them."""

    def __init__(self, mode: Mode) -> None:
        self.handle = library.open_device(mode)
        ttnn = self._ttnn = library.load(mode)
        name, grid = self.handle.arch().name, self.handle.compute_with_storage_grid_size()
        if name not in _ARCHITECTURES:
            raise Untested(f"the device is a {name}, but only Wormhole and Blackhole are known; use one of those")
        self._id = self.handle.get_device_ids()[0]
        banks = ttnn.cluster.get_dram_bank_table(self._id)
        self.chip = replace(CHIPS[_ARCHITECTURES[name]], grid=(grid.y, grid.x), dram_banks=len(banks))
        cores = (ttnn.CoreCoord(x, y) for y in range(grid.y) for x in range(grid.x))
        #: The NoC coordinates of each node, and where its addresses start.
        self._places = {
            node: (core.x, core.y, 0) for node, core in enumerate(map(self.handle.worker_core_from_logical_core, cores))
        }
        for number, bank in enumerate(banks):
            self._places[FIRST_DRAM_BANK + number] = (bank["noc_x"], bank["noc_y"], bank["base_addr"])
        #: The nodes that interleaved pages are dealt to, in order.
        self.banks = {"dram": list(range(FIRST_DRAM_BANK, FIRST_DRAM_BANK + len(banks))), "l1": self._l1_banks()}

    def reserve(self, space: str, size: int) -> Any:
        """A tensor that takes `size` bytes in every bank."""
        ttnn = self._ttnn
        config = ttnn.L1_MEMORY_CONFIG if space == "l1" else ttnn.DRAM_MEMORY_CONFIG
        shape = ttnn.Shape([self.chip.banks(space), size])
        return ttnn.allocate_tensor_on_device(shape, ttnn.uint8, ttnn.ROW_MAJOR_LAYOUT, self.handle, config)

    def forget_old_kernels(self) -> None:
        """Each new shape leaves about 400 kB on disk, which would fill it in a long campaign."""
        if self.handle.num_program_cache_entries() > _MOST_PROGRAMS:
            self.handle.clear_program_cache()
            self._ttnn.device.ClearKernelCache()
            for folder in library.kernel_cache().glob("*/kernels"):
                shutil.rmtree(folder)

    def nodes(self, tensor: ChipTensor) -> list[int]:
        """The banks of a tensor, in the order of its image."""
        storage = tensor.storage
        return tensor.nodes.tolist() if storage.sharding else self.banks[storage.space][: tensor.nodes.size]

    def read(self, nodes: list[int], address: int, size: int) -> bytes:
        """The same addresses of each node, one node after another."""
        read = self._ttnn.cluster.read_from_core
        places = map(self._places.__getitem__, nodes)
        return b"".join([read(self._id, x, y, base + address, size) for x, y, base in places])

    def write(self, nodes: list[int], address: int, content: bytes) -> None:
        size = len(content) // len(nodes)
        for position, node in enumerate(nodes):
            x, y, base = self._places[node]
            self._ttnn.cluster.write_to_core(self._id, x, y, base + address, content[position * size :][:size])

    def _l1_banks(self) -> list[int]:
        """ttnn shuffles the cores, and only its report on a buffer tells how."""
        probe = self.reserve("l1", self.chip.l1_align)
        pages = sorted(self._ttnn._ttnn.reports.get_buffer_pages([self.handle]), key=lambda page: page.page_index)
        probe.deallocate()
        return [page.core_y * self.chip.grid[1] + page.core_x for page in pages]


@cache
def device() -> TtnnDevice:
    return TtnnDevice(Mode.current())
