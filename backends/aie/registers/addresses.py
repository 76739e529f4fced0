"""What lies at each address of a tile. From mlir-aie's AIETargetModel and its database of the AIE-ML registers."""

from enum import Enum, auto
from typing import NamedTuple

from stridefuzz.backends.aie.hardware import CORE, MEMORY, SHIM, WORD, Channel, Tile, TileKind

_COLUMN_SHIFT, _ROW_SHIFT = 25, 20
_DESCRIPTOR_STEP, _CHANNEL_STEP, _LOCK_STEP = 0x20, 8, 0x10
CORE_CONTROL = 0x32000
# Lets a kernel read the tile's registers, which no kernel that builds for the host does.
_PROCESSOR_BUS = 0x32038
#: Of a core's control register; the second also of a channel's.
ENABLE, RESET = 1, 2
#: The bits of a channel's control register that say where its tokens go.
CONTROLLER = 0xFF00
#: In a word that is pushed onto a queue, beside the id of the first descriptor.
REPEAT_SHIFT, TOKEN_SHIFT = 16, 31


class Unit(Enum):
    MEMORY = auto()
    DESCRIPTOR = auto()
    CHANNEL_CONTROL = auto()
    QUEUE = auto()
    LOCK = auto()
    CORE_CONTROL = auto()
    #: Timers, counters, events and the trace unit, none of which moves a design's data.
    TRACE = auto()
    PROCESSOR_BUS = auto()


class Register(NamedTuple):
    unit: Unit
    #: Of the descriptor, the lock or the channel, where the MM2S channels follow the S2MM ones.
    number: int = 0
    word: int = 0


class _Map(NamedTuple):
    descriptors: int
    descriptor_words: int
    channels: int
    locks: int
    trace: tuple[range, ...]


def _pages(*starts: int) -> tuple[range, ...]:
    return tuple(range(start, start + 0x1000) for start in starts)


_MAPS = {
    SHIM: _Map(0x1D000, 8, 0x1D200, 0x14000, (*_pages(0x31000, 0x34000), range(0x3FF00, 0x3FF08))),
    MEMORY: _Map(0xA0000, 8, 0xA0600, 0xC0000, (*_pages(0x91000, 0x94000), range(0xB0F00, 0xB0F08))),
    CORE: _Map(0x1D000, 6, 0x1DE00, 0x1F000, (*_pages(0x11000, 0x14000, 0x31000, 0x34000), range(0x3FF00, 0x3FF08))),
}


def split(address: int) -> tuple[int, int, int]:
    """An address of the whole array as a column, a row and an address in that tile."""
    rows = 1 << _COLUMN_SHIFT - _ROW_SHIFT
    return address >> _COLUMN_SHIFT, (address >> _ROW_SHIFT) % rows, address % (1 << _ROW_SHIFT)


def register_at(kind: TileKind, address: int) -> Register | None:
    """None for what is not modelled."""
    known = _MAPS[kind]
    if address % WORD:
        return None
    if address < kind.memory:
        return Register(Unit.MEMORY)
    number, rest = divmod(address - known.descriptors, _DESCRIPTOR_STEP)
    if 0 <= number < kind.descriptors and rest // WORD < known.descriptor_words:
        return Register(Unit.DESCRIPTOR, number, rest // WORD)
    number, rest = divmod(address - known.channels, _CHANNEL_STEP)
    if 0 <= number < 2 * kind.channels:
        return Register(Unit.QUEUE if rest else Unit.CHANNEL_CONTROL, number)
    number, rest = divmod(address - known.locks, _LOCK_STEP)
    if 0 <= number < kind.locks and not rest:
        return Register(Unit.LOCK, number)
    if kind is CORE and address in (CORE_CONTROL, _PROCESSOR_BUS):
        return Register(Unit.CORE_CONTROL if address == CORE_CONTROL else Unit.PROCESSOR_BUS)
    return Register(Unit.TRACE) if any(address in span for span in known.trace) else None


def channel_of(tile: Tile, kind: TileKind, register: Register) -> Channel:
    sends, number = divmod(register.number, kind.channels)
    return Channel(tile, "MM2S" if sends else "S2MM", number)


def descriptor_addresses(kind: TileKind, number: int) -> range:
    known = _MAPS[kind]
    first = known.descriptors + number * _DESCRIPTOR_STEP
    return range(first, first + known.descriptor_words * WORD, WORD)


def queue_address(kind: TileKind, channel: Channel) -> int:
    number = channel.number + kind.channels * (channel.direction == "MM2S")
    return _MAPS[kind].channels + number * _CHANNEL_STEP + WORD
