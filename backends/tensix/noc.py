"""The network on chip, as a planner sees it: it carries out transfers and holds them to the hardware's rules."""

import operator
import sys
from collections import defaultdict

import numpy as np

from stridefuzz.backends.source_lines import source_line
from stridefuzz.backends.tensix.memory import Load, StepMemory
from stridefuzz.backends.tensix.tensor import FIRST_DRAM_BANK, NODE, Ints
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.reshard import round_up

# The bit that every address in DRAM has.
_DRAM = FIRST_DRAM_BANK * NODE
# Between two pieces of scratch, so that running off one does not land in the next.
_SCRATCH_GAP = 256
_SCALARS = (int, np.integer)


def as_transfers(src: Ints, dst: Ints, size: Ints) -> np.ndarray:
    """Three rows: sources, destinations and sizes."""
    try:
        parts = np.array((src, dst, size))
    except ValueError:
        parts = np.array(np.broadcast_arrays(src, dst, size))
    return parts.astype(np.int64, casting="same_kind", copy=False).reshape(3, -1)


def _callers_line() -> str:
    frame = sys._getframe(2)
    return source_line(frame.f_code.co_filename, frame.f_lineno)


class Noc:
    """Addresses and sizes are in bytes. Each may be an array, which makes one call many transfers."""

    def __init__(self, memory: StepMemory, free_l1: range) -> None:
        self.chip = memory.chip
        self._memory, self._free_l1 = memory, free_l1
        self._next_free: dict[int, int] = {}
        # Transfers in flight, by the line that sent them. Single ones are kept as tuples, which is far cheaper.
        self._singles: defaultdict[str, list[tuple]] = defaultdict(list)
        self._batches: defaultdict[str, list[np.ndarray]] = defaultdict(list)

    def is_legal(self, src: Ints, dst: Ints) -> Ints:
        """Whether one transfer can go from `src` to `dst`: one end is in L1, and the two are congruent."""
        from_dram = src >= _DRAM
        must_agree = from_dram * (self.chip.dram_align - 1) | self.chip.l1_align - 1
        return (src ^ dst) & must_agree | from_dram & (dst >= _DRAM) == 0

    def room(self, core: int = 0) -> int:
        """The most scratch that a core can still give."""
        return self._free_l1.stop - round_up(self._next_free.get(core, self._free_l1.start), self.chip.dram_align)

    def scratch(self, size: int, core: int = 0) -> int:
        """The address of `size` bytes of a core's L1, aligned as DRAM is. They start as poison."""
        size, core = operator.index(size), operator.index(core)
        if size < 1 or not 0 <= core < self.chip.banks("l1"):
            raise ValueError(f"cannot take {size} bytes of scratch on core {core} of {self.chip.banks('l1')}")
        start = self._free_l1.stop - self.room(core)
        if size > self.room(core):
            raise MemoryError(f"{size:,} bytes of scratch do not fit in what is left of L1")
        self._next_free[core] = start + size + _SCRATCH_GAP
        self._memory.add_scratch(core * NODE + start, size)
        return core * NODE + start

    def send(self, src: Ints, dst: Ints, size: Ints) -> None:
        """Starts a transfer of one packet. It has not read or written anything until the next `barrier`."""
        if isinstance(src, _SCALARS) and isinstance(dst, _SCALARS) and isinstance(size, _SCALARS):
            self._singles[_callers_line()].append((src, dst, size))
        else:
            self._batches[_callers_line()].append(as_transfers(src, dst, size))

    def barrier(self) -> None:
        """Completes the transfers in flight. All of them read before any writes, and they write in no set order."""
        if not (self._singles or self._batches):
            return
        for where, singles in self._singles.items():
            self._batches[where].append(np.array(singles, np.int64).T)
        loads = []
        for where, batches in self._batches.items():
            transfers = batches[0] if len(batches) == 1 else np.hstack(batches)
            self._check_rules(transfers, where)
            loads += self._fetch(transfers, where)
        self._singles.clear()
        self._batches.clear()
        self._memory.store(loads)

    def copy(self, src: Ints, dst: Ints, size: Ints) -> None:
        """A core copies within its own L1, at once and at any alignment."""
        transfers, where = as_transfers(src, dst, size), _callers_line()
        if np.count_nonzero(foreign := (transfers[0] ^ transfers[1]) & -NODE | transfers[0] & _DRAM):
            self._memory.report_transfers(transfers, foreign, "is a core's own copy, which cannot leave its L1", where)
        self._memory.copy(transfers, where)

    def store(self, address: int, content: bytes) -> None:
        """A core writes `content` to its own L1, at once."""
        where = _callers_line()
        if operator.index(address) >= _DRAM:
            self._memory.report(Kind.PROMISE, f"no core can store to {self._memory.describe(address)}", where)
        if content:
            self._memory.write(address, content, where)

    def _fetch(self, transfers: np.ndarray, where: str) -> list[Load]:
        return self._memory.fetch(transfers, where)

    def _check_rules(self, transfers: np.ndarray, where: str) -> None:
        # If a transfer with every bit of any of these is legal, so is each. It spares most batches a closer look.
        chip, (src, dst, size) = self.chip, np.bitwise_or.reduce(transfers, 1).tolist()
        differences = int(np.bitwise_or.reduce(transfers[0] ^ transfers[1]))
        worst = dst & -NODE | (src ^ differences) & NODE - 1
        if src | dst | size >= 0 and size <= chip.packet_bytes and self.is_legal(src, worst):
            return
        src, dst, size = transfers
        legal = self.is_legal(src, dst)
        if np.count_nonzero(legal & (size <= chip.packet_bytes)) == size.size:
            return
        for broken, rule in (
            (size > chip.packet_bytes, f"exceeds the packet of {chip.packet_bytes:,} bytes"),
            ((src >= _DRAM) & (dst >= _DRAM), "has neither end in L1"),
            (~legal & (src >= _DRAM), f"has ends that differ modulo {chip.dram_align}"),
            (~legal, f"has ends that differ modulo {chip.l1_align}"),
        ):
            self._memory.report_transfers(transfers, broken, f"{rule} on {chip.name}", where)
