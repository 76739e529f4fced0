"""The memory that one step may touch. Every other address is guarded."""

from functools import lru_cache

import numpy as np

from stridefuzz.backends.tensix.tensor import FIRST_DRAM_BANK, NODE, Tensor, node_name
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.chips import Chip
from stridefuzz.oracles.case.exchange import Incident, Kind

# A prime, so that a long stretch of poison does not repeat itself at any stride in use.
_POISON_PERIOD = 65_521
_BELOW_ALL = np.iinfo(np.int64).min


@lru_cache(maxsize=4096)
def _item(size: int) -> np.dtype:
    return np.dtype(f"V{size}")


class Memory:
    """Holds the banks of the source, those of the destination, and any scratch, end to end in one array."""

    def __init__(self, chip: Chip, src: Tensor, dst: Tensor, contents: tuple[bytes, bytes], poison: np.ndarray) -> None:
        self.chip, self._src, self._dst, self._poison = chip, src, dst, poison
        self._bytes = np.frombuffer(bytearray().join(contents), np.uint8)
        self._dst_start, self._dst_end = len(contents[0]), self._bytes.size
        #: What went wrong, once for each kind and line.
        self.incidents: dict[tuple[Kind, str], Incident] = {}
        # The first extent is empty, and stands for all addresses below the others.
        self._addresses = [np.array([_BELOW_ALL]), src.nodes * NODE + src.base, dst.nodes * NODE + dst.base]
        self._sizes = [0, src.bank_bytes, dst.bank_bytes]
        self._index()

    @staticmethod
    def poison(seed: int, variant: int) -> np.ndarray:
        return data.poison(seed, 0, _POISON_PERIOD, variant)

    @property
    def result(self) -> bytes:
        return self._bytes[self._dst_start : self._dst_end].tobytes()

    def add_scratch(self, address: int, size: int) -> None:
        self._addresses.append(np.array([address]))
        self._sizes.append(size)
        self._append_poison(size)
        self._index()

    def report(self, kind: Kind, text: str, where: str) -> None:
        self.incidents.setdefault((kind, where), Incident(kind, text, self._dst.name, where))

    def fetch(self, transfers: np.ndarray, where: str) -> list[tuple[np.ndarray, np.ndarray]]:
        """Reads for the transfers, given as rows of sources, destinations and sizes. `store` completes them.

        A read outside the memory gives poison, and such a write is dropped.
        """
        offsets, inside = self._locate(transfers[:2], transfers[2])
        sizes = transfers[2]
        if not inside.all() or offsets[1].min() < self._dst_start:
            self._report_accesses(transfers[0], sizes, ~inside[0], Kind.OVERREAD, where)
            kept = self._check_writes(transfers[1], sizes, offsets[1], inside[1], where)
            offsets, sizes = offsets[:, kept], sizes[kept]
            offsets[0, ~inside[0, kept]] = self._add_void(int(sizes.max(initial=0)))
        loads = []
        if sizes.size and (sizes == sizes[0]).all():
            return [(offsets[1], self._windows(sizes[0])[offsets[0]])]
        order = sizes.argsort()
        sources, destinations, sizes = offsets[0][order], offsets[1][order], sizes[order]
        start = 0
        while start < sizes.size:
            stop = sizes.searchsorted(sizes[start], "right")
            loads.append((destinations[start:stop], self._windows(sizes[start])[sources[start:stop]]))
            start = stop
        return loads

    def store(self, loads: list[tuple[np.ndarray, np.ndarray]]) -> None:
        for destinations, pieces in loads:
            self._windows(pieces.itemsize)[destinations] = pieces

    def write(self, address: int, content: bytes, where: str) -> None:
        addresses, sizes = np.array([address]), np.array([len(content)])
        offsets, inside = self._locate(addresses, sizes)
        if self._check_writes(addresses, sizes, offsets, inside, where)[0]:
            self._bytes[offsets[0] : offsets[0] + len(content)] = np.frombuffer(content, np.uint8)

    def describe(self, address: int) -> str:
        """An address, by the tensor that is nearest to it in its bank."""
        node, offset = divmod(address, NODE)
        bank = node_name(self.chip, address)
        for tensor in sorted((self._src, self._dst), key=lambda tensor: abs(offset - tensor.base)):
            distance, near = offset - tensor.base, max(tensor.stride, self.chip.packet_bytes // 2)
            if (
                -near <= distance < tensor.bank_bytes + near
                and node // FIRST_DRAM_BANK == tensor.nodes[0] // FIRST_DRAM_BANK
            ):
                held = tensor.bank_bytes if node in tensor.nodes else 0
                extent = "" if 0 <= distance < held else f" (which has {held:,} bytes of it)"
                return f"byte {distance:,} of {tensor.name} in {bank}{extent}"
        return f"{offset:#x} in {bank}"

    def _index(self) -> None:
        starts = np.concatenate(self._addresses)
        lengths = np.array(self._sizes).repeat([group.size for group in self._addresses])
        order = starts.argsort()
        self._starts, self._lengths = starts[order], lengths[order]
        self._offsets = (lengths.cumsum() - lengths)[order]

    def _locate(self, addresses: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        extents = self._starts.searchsorted(addresses, "right") - 1
        into = addresses - self._starts[extents]
        return self._offsets[extents] + into, (sizes <= self._lengths[extents] - into) & (extents > 0)

    def _windows(self, size: int) -> np.ndarray:
        """Every run of `size` bytes as one item, so that a piece costs one index and not one for each byte."""
        return np.ndarray(self._bytes.size - size + 1, _item(size), self._bytes, strides=(1,))

    def _append_poison(self, size: int) -> None:
        poison = self._poison[:size] if size <= self._poison.size else np.resize(self._poison, size)
        self._bytes = np.concatenate([self._bytes, poison])

    def _add_void(self, size: int) -> int:
        """The offset of poison that no address leads to."""
        start = self._bytes.size
        self.add_scratch(_BELOW_ALL + 1 + start, size)
        return start

    def _check_writes(
        self, addresses: np.ndarray, sizes: np.ndarray, offsets: np.ndarray, inside: np.ndarray, where: str
    ) -> np.ndarray:
        """Which of the writes are allowed."""
        clobbers = inside & (offsets < self._dst_start)
        self._report_accesses(addresses, sizes, ~inside, Kind.OVERRUN, where)
        self._report_accesses(addresses, sizes, clobbers, Kind.CLOBBER, where)
        return inside & ~clobbers

    def _report_accesses(
        self, addresses: np.ndarray, sizes: np.ndarray, bad: np.ndarray, kind: Kind, where: str
    ) -> None:
        if bad.any():
            first, verb = bad.argmax(), "read" if kind == Kind.OVERREAD else "write"
            why = "changes the source" if kind == Kind.CLOBBER else "leaves the tensors and the scratch"
            place = self.describe(int(addresses[first]))
            self.report(kind, f"a {verb} of {int(sizes[first]):,} bytes at {place} {why}", where)
