"""A model of the chip for reproducers, which hold a copy of this file. It imports nothing of ours."""

import random
import sys
from typing import NamedTuple

import numpy as np


class Address(NamedTuple):
    space: str
    #: A DRAM bank, or a core. Cores are numbered row by row.
    node: int
    offset: int

    def __str__(self) -> str:
        return f"{self.space}({self.node}, {self.offset:#x})"


def l1(core: int, offset: int) -> Address:
    return Address("l1", core, offset)


def dram(bank: int, offset: int) -> Address:
    return Address("dram", bank, offset)


class Model:
    def __init__(self, packet: int, l1_align: int, dram_align: int) -> None:
        self.packet, self.align = packet, {"l1": l1_align, "dram": dram_align}
        self.in_flight: list[tuple[Address, Address, int]] = []
        #: Each stretch of memory, by its start.
        self.source: dict[Address, np.ndarray] = {}
        self.target: dict[Address, np.ndarray] = {}
        self.writable: dict[Address, np.ndarray] = {}

    def next_tensor(self, content: np.ndarray, *starts: Address) -> None:
        """The tensor before becomes the source, and all other memory is freed."""
        self.source, self.target = self.target, dict(zip(starts, np.split(content, len(starts)), strict=True))
        self.writable = dict(self.target)

    def scratch(self, start: Address, size: int) -> None:
        self.writable[start] = np.frombuffer(random.Random(str(start)).randbytes(size), np.uint8).copy()

    def send(self, src: Address, dst: Address, size: int) -> None:
        if size > self.packet or src.space == dst.space == "dram":
            sys.exit(f"{size} bytes from {src} to {dst} are no packet with an end in L1")
        if size and (src.offset - dst.offset) % self.align[src.space]:
            sys.exit(f"{src} and {dst} differ modulo {self.align[src.space]}")
        self.in_flight.append((src, dst, size))

    def barrier(self) -> None:
        for dst, content in [(dst, self.read(src, size)) for src, dst, size in self.in_flight]:
            self.write(dst, content)
        self.in_flight.clear()

    def copy(self, src: Address, dst: Address, size: int) -> None:
        if size and (src[:2] != dst[:2] or src.space != "l1"):
            sys.exit(f"no core can copy from {src} to {dst}")
        self.write(dst, self.read(src, size))

    def store(self, dst: Address, content: str) -> None:
        if dst.space != "l1":
            sys.exit(f"no core can store to {dst}")
        self.write(dst, bytes.fromhex(content))

    def read(self, src: Address, size: int) -> bytes:
        return window(self.source | self.writable, src, size, "read").tobytes() if size else b""

    def write(self, dst: Address, content: bytes) -> None:
        if content:
            window(self.writable, dst, len(content), "write")[:] = np.frombuffer(content, np.uint8)


def window(stretches: dict[Address, np.ndarray], at: Address, size: int, verb: str) -> np.ndarray:
    for start, memory in stretches.items():
        if start[:2] == at[:2] and start.offset <= at.offset < at.offset + size <= start.offset + memory.size:
            return memory[at.offset - start.offset :][:size]
    sys.exit(f"a {verb} of {size} bytes at {at} leaves the memory that this step may {verb}")
