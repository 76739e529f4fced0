"""The memory that one step may touch. Every other address is guarded."""

from bisect import bisect_right

import numpy as np

from stridefuzz.backends.tensix.tensor import FIRST_DRAM_BANK, NODE, ChipTensor, node_name, windows
from stridefuzz.oracles.case.chips import Chip
from stridefuzz.oracles.case.exchange import Incident, Kind

#: Pieces of one size that have been read, and the offsets that they are to be written to.
Load = tuple[np.ndarray, np.ndarray]

# An empty extent, which stands for all addresses below the others.
_NOWHERE = np.array([0])


class StepMemory:
    """Holds the banks of the source, those of the destination, and any scratch, end to end in one array."""

    def __init__(
        self, chip: Chip, src: ChipTensor, dst: ChipTensor, contents: tuple[bytes, bytes], poison: np.ndarray
    ) -> None:
        self.chip, self.src, self.dst, self._poison = chip, src, dst, poison
        self._bytes = bytearray().join(contents)
        self._dst_start, self._dst_end = len(contents[0]), len(self._bytes)
        #: What went wrong, once for each kind and line.
        self.incidents: dict[tuple[Kind, str], Incident] = {}
        # Groups of extents, each with one size.
        self._starts, self._sizes = [_NOWHERE, src.starts, dst.starts], [0, src.bank_bytes, dst.bank_bytes]
        self._index: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    @property
    def result(self) -> bytes:
        return bytes(memoryview(self._bytes)[self._dst_start : self._dst_end])

    def add_scratch(self, address: int, size: int) -> None:
        self._starts.append(np.array([address]))
        self._sizes.append(size)
        self._index, poison = None, self._poison
        self._bytes += (poison[:size] if size <= poison.size else np.resize(poison, size)).data

    def report(self, kind: Kind, text: str, where: str) -> None:
        self.incidents.setdefault((kind, where), Incident(kind, text, self.dst.name, where))

    def report_transfers(self, transfers: np.ndarray, broken: np.ndarray, rule: str, where: str) -> None:
        """Names the first that breaks the rule. A transfer of no bytes breaks none."""
        for src, dst, size in transfers.T[np.logical_and(broken, transfers[2])][:1].tolist():
            text = f"a transfer of {size:,} bytes from {self.describe(src)} to {self.describe(dst)} {rule}"
            self.report(Kind.PROMISE, text, where)

    def fetch(self, transfers: np.ndarray, where: str) -> list[Load]:
        """Reads for the transfers, given as rows of sources, destinations and sizes. `store` completes them.

        A read outside the memory gives poison, and such a write is dropped.
        """
        if np.count_nonzero(transfers[2] < 1):
            self.report_transfers(transfers, transfers[2] < 0, "has a negative size", where)
            transfers = transfers[:, transfers[2] > 0]
        memory, sizes = self._bytes, transfers[2]
        offsets, outside = self._locate(transfers[:2], sizes)
        if np.count_nonzero(outside) or np.count_nonzero(offsets[1] < self._dst_start):
            self._report_accesses(transfers[0], sizes, outside[0], Kind.OVERREAD, where)
            kept = self._check_writes(transfers[1], sizes, offsets[1], outside[1], where)
            offsets[0, outside[0]] = len(memory)
            offsets, sizes = offsets[:, kept], sizes[kept]
            memory = memory + np.resize(self._poison, sizes.max(initial=0)).data
        if not sizes.size:
            return []
        if not np.count_nonzero(sizes != sizes[0]):
            return [(windows(memory, int(sizes[0]))[offsets[0]], offsets[1])]
        order = sizes.argsort()
        (sources, destinations), ordered = offsets.take(order, 1), sizes[order].tolist()
        loads, start = [], 0
        while start < len(ordered):
            stop = bisect_right(ordered, ordered[start], start)
            loads.append((windows(memory, ordered[start])[sources[start:stop]], destinations[start:stop]))
            start = stop
        return loads

    def store(self, loads: list[Load]) -> None:
        for pieces, destinations in loads:
            windows(self._bytes, pieces.itemsize)[destinations] = pieces

    def copy(self, transfers: np.ndarray, where: str) -> None:
        self.store(self.fetch(transfers, where))

    def write(self, address: int, content: bytes, where: str) -> None:
        addresses, sizes = np.array([address]), np.array([len(content)])
        offsets, outside = self._locate(addresses, sizes)
        if self._check_writes(addresses, sizes, offsets, outside, where)[0]:
            self._bytes[offsets[0] : offsets[0] + len(content)] = content

    def describe(self, address: int) -> str:
        """An address, by the tensor that is nearest to it in its bank."""
        node, offset = divmod(address, NODE)
        for tensor in sorted((self.src, self.dst), key=lambda tensor: abs(offset - tensor.base)):
            near = max(tensor.stride, self.chip.packet_bytes // 2)
            is_in_its_space = node // FIRST_DRAM_BANK == tensor.nodes[0] // FIRST_DRAM_BANK
            if is_in_its_space and -near <= offset - tensor.base < tensor.bank_bytes + near:
                return tensor.describe(address)
        return f"{offset:#x} in {node_name(self.chip, address)}"

    def _locate(self, addresses: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The offset of each access, and whether it leaves the extent that it starts in."""
        if self._index is None:
            starts = np.concatenate(self._starts)
            lengths = np.array(self._sizes).repeat([group.size for group in self._starts])
            order, ends = starts.argsort(), starts + lengths
            self._index = starts[order[1:]], ends[order], (lengths.cumsum() - ends)[order]
        starts, ends, shifts = self._index
        # No difference of two addresses from 0 up can overflow.
        addresses = np.maximum(addresses, 0)
        extents = starts.searchsorted(addresses, "right")
        return addresses + shifts[extents], sizes > ends[extents] - addresses

    def _check_writes(
        self, addresses: np.ndarray, sizes: np.ndarray, offsets: np.ndarray, outside: np.ndarray, where: str
    ) -> np.ndarray:
        """Which of the writes are allowed."""
        refused = outside | (offsets < self._dst_start)
        if np.count_nonzero(refused):
            self._report_accesses(addresses, sizes, outside, Kind.OVERRUN, where)
            self._report_accesses(addresses, sizes, refused & ~outside, Kind.CLOBBER, where)
        return ~refused

    def _report_accesses(
        self, addresses: np.ndarray, sizes: np.ndarray, bad: np.ndarray, kind: Kind, where: str
    ) -> None:
        if bad.any():
            first, verb = bad.argmax(), "read" if kind == Kind.OVERREAD else "write"
            why = "changes the source" if kind == Kind.CLOBBER else "leaves the tensors and the scratch"
            place = self.describe(int(addresses[first]))
            self.report(kind, f"a {verb} of {int(sizes[first]):,} bytes at {place} {why}", where)
