"""The arrays and their tiles. The figures are those of mlir-aie's AIETargetModel and of the AIE-ML register map."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

#: Streams and descriptors count in words of this many bytes.
WORD = 4
ALL_BITS = (1 << 32) - 1
MOST_LOCK_VALUE = 63
MOST_PACKET_ID, MOST_PACKET_TYPE = 31, 7
MOST_ITERATIONS = 64
MOST_RUNS = 256
QUEUE_DEPTH = 4
#: On each side of D0 (in words), D1 and D2.
MOST_PADDING = (63, 31, 15)
DEFAULT_STACK = 1024
#: A memory tile's channels below this one also reach the memory tiles to the west and east.
NEIGHBOURLY_CHANNELS = 4
#: Stands for the port at which a tile takes control packets and answers them, in the place of a channel's number.
CONTROL_PORT = -1

Direction = Literal["MM2S", "S2MM"]


class Tile(NamedTuple):
    column: int
    row: int

    def __str__(self) -> str:
        return f"tile({self.column}, {self.row})"


class Channel(NamedTuple):
    tile: Tile
    direction: Direction
    number: int

    def __str__(self) -> str:
        name = "the control port" if self.number == CONTROL_PORT else f"{self.direction} {self.number}"
        return f"{name} of {self.tile}"


@dataclass(frozen=True, eq=False)
class TileKind:
    name: str
    #: In bytes.
    memory: int
    #: In each direction.
    channels: int
    descriptors: int
    locks: int
    #: Of an address pattern, iteration aside. The top one has a step but no wrap.
    dims: int
    #: The largest wrap, step and length, in words.
    wrap: int
    step: int
    length: int
    banks: int = 1
    #: mlir-aie puts buffers at multiples of this many bytes.
    bus: int = WORD

    def descriptor_ids(self, channel: int) -> range:
        """A memory tile gives the lower half of its descriptors to the even channels, and the upper to the odd."""
        if self is not MEMORY:
            return range(self.descriptors)
        return range(self.descriptors // 2, self.descriptors) if channel % 2 else range(self.descriptors // 2)


SHIM = TileKind("shim tile", 0, 2, 16, 16, dims=3, wrap=1023, step=1 << 20, length=(1 << 32) - 1)
MEMORY = TileKind("memory tile", 512 << 10, 6, 48, 64, dims=4, wrap=1023, step=1 << 17, length=(1 << 17) - 1, banks=8)
CORE = TileKind("core tile", 64 << 10, 2, 16, 16, dims=3, wrap=255, step=1 << 13, length=(1 << 14) - 1, banks=4, bus=32)


@dataclass(frozen=True, eq=False)
class AieDevice:
    name: str
    columns: int
    #: The kind of tile in each row.
    rows: tuple[TileKind, ...]
    #: What the widest vector load needs, in bytes.
    alignment: int = 32
    bursts: tuple[int, ...] = (64, 128, 256)
    #: Its memory tiles can pad with another value than zero.
    has_pad_value: bool = False
    #: What its kernels are built for.
    arch: str = "aie2"

    def has(self, tile: Tile) -> bool:
        return 0 <= tile.column < self.columns and 0 <= tile.row < len(self.rows)

    def core_reaches(self, core: Tile, other: Tile) -> bool:
        """A core sees its own memory and that of the cores to its west, north and south."""
        step = (other.column - core.column, other.row - core.row)
        return self.rows[other.row] is CORE and step in ((0, 0), (-1, 0), (0, 1), (0, -1))

    def channel_reaches(self, channel: Channel, other: Tile) -> bool:
        tile = channel.tile
        return tile == other or (
            self.rows[tile.row] is MEMORY
            and channel.number < NEIGHBOURLY_CHANNELS
            and (abs(other.column - tile.column), other.row) == (1, tile.row)
        )


_NPU_ROWS = (SHIM, MEMORY, CORE, CORE, CORE, CORE)


def _npu2(name: str, columns: int) -> AieDevice:
    return AieDevice(
        name, columns, _NPU_ROWS, alignment=64, bursts=(64, 128, 256, 512), has_pad_value=True, arch="aie2p"
    )


DEVICES = {
    device.name: device
    for device in (
        AieDevice("npu1", 4, _NPU_ROWS),
        AieDevice("npu", 4, _NPU_ROWS),
        *(AieDevice(f"npu1_{columns}col", columns, _NPU_ROWS) for columns in range(1, 5)),
        _npu2("npu2", 8),
        *(_npu2(f"npu2_{columns}col", columns) for columns in range(1, 8)),
        AieDevice("xcve2302", 17, (SHIM, MEMORY, CORE, CORE)),
        AieDevice("xcve2802", 38, (SHIM, MEMORY, MEMORY, *[CORE] * 8)),
    )
}
