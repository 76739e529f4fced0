"""A byte-by-byte model for reproducers, which hold a copy of this file. It imports nothing of ours."""

import sys
from collections.abc import Sequence
from typing import NamedTuple, NoReturn


class Place(NamedTuple):
    space: str
    #: A DRAM bank, or a core. Cores are numbered row by row.
    node: int
    address: int

    def span(self, size: int) -> list["Place"]:
        return [self._replace(address=self.address + offset) for offset in range(size)]

    def __str__(self) -> str:
        return f"{self.space}({self.node}, {self.address:#x})"


def l1(core: int, address: int) -> Place:
    return Place("l1", core, address)


def dram(bank: int, address: int) -> Place:
    return Place("dram", bank, address)


def fail(text: str) -> NoReturn:
    sys.exit(f"FAILED: {text}")


class Model:
    def __init__(self, packet: int, l1_align: int, dram_align: int) -> None:
        self.packet, self.align = packet, {"l1": l1_align, "dram": dram_align}
        #: Bytes that nothing wrote are missing, or None where they have been copied.
        self.memory: dict[Place, int | None] = {}
        self.in_flight: list[tuple[Place, Place, int]] = []
        self.source: list[tuple[Place, int]] = []
        self.target: list[tuple[Place, int]] = []
        self.writable: list[tuple[Place, int]] = []

    def next_tensor(self, size: int, *starts: Place) -> None:
        """The tensor before becomes the source, and all other memory is freed."""
        self.source, self.target = self.target, [(start, size) for start in starts]
        self.memory = {place: byte for place, byte in self.memory.items() if holds(self.source, place, 1)}
        self.writable = list(self.target)

    def scratch(self, start: Place, size: int) -> None:
        self.writable.append((start, size))

    def send(self, src: Place, dst: Place, size: int) -> None:
        if size > self.packet or src.space == dst.space == "dram":
            fail(f"{size} bytes from {src} to {dst} are no packet with an end in L1")
        if size and (src.address - dst.address) % self.align[src.space]:
            fail(f"{src} and {dst} differ modulo {self.align[src.space]}")
        self.in_flight.append((src, dst, size))

    def barrier(self) -> None:
        for dst, content in [(dst, self.read(src, size)) for src, dst, size in self.in_flight]:
            self.write(dst, content)
        self.in_flight.clear()

    def copy(self, src: Place, dst: Place, size: int) -> None:
        if size and (src[:2] != dst[:2] or src.space != "l1"):
            fail(f"no core can copy from {src} to {dst}")
        self.write(dst, self.read(src, size))

    def store(self, dst: Place, content: str) -> None:
        if dst.space != "l1":
            fail(f"no core can store to {dst}")
        self.put(dst, content)

    def put(self, dst: Place, content: str) -> None:
        self.write(dst, bytes.fromhex(content))

    def expect(self, src: Place, content: str) -> None:
        found = "".join("??" if byte is None else f"{byte:02x}" for byte in self.read(src, len(content) // 2))
        if found != content:
            fail(f"{src} holds\n  {found}\nbut should hold\n  {content}")

    def expect_untouched(self, start: Place, size: int) -> None:
        for place in filter(self.memory.__contains__, start.span(size)):
            fail(f"{place} was written, where the tensor has no page")

    def read(self, src: Place, size: int) -> list[int | None]:
        if size and not holds(self.source + self.writable, src, size):
            fail(f"a read of {size} bytes at {src} leaves the tensors and the scratch")
        return [self.memory.get(place) for place in src.span(size)]

    def write(self, dst: Place, content: Sequence[int | None]) -> None:
        if content and not holds(self.writable, dst, len(content)):
            fail(f"a write of {len(content)} bytes at {dst} leaves the destination and the scratch")
        self.memory.update(zip(dst.span(len(content)), content, strict=True))


def holds(extents: list[tuple[Place, int]], place: Place, size: int) -> bool:
    return any(
        start[:2] == place[:2] and start.address <= place.address < place.address + size <= start.address + length
        for start, length in extents
    )
