"""What the host does, one step after another."""

from stridefuzz.backends.aie.design import AieBuffer, Lock, Step, Task
from stridefuzz.backends.aie.hardware import ALL_BITS, Channel, Tile


class Configure(Step):
    """The host writes a task's descriptors."""

    task: Task


class Start(Step):
    task: Task
    line: int = 0


class Free(Step):
    """The ids of a task's descriptors may be given to others."""

    task: Task
    line: int = 0
    follows_wait: bool = False


class Await(Step):
    channel: Channel | str
    line: int = 0


class SetLock(Step):
    lock: Lock
    value: int
    line: int = 0


class WriteWord(Step):
    """The host writes to a tile's memory, as for a run-time parameter."""

    buffer: AieBuffer
    index: int
    value: int
    line: int = 0
    mask: int = ALL_BITS


class Rewrite(Step):
    """The host changes a register of a descriptor."""

    tile: Tile
    id: int
    line: int


class ResetChannel(Step):
    channel: Channel
    line: int


class ControlCore(Step):
    """Each field is the new state of that bit of the core's control register, or None if it stays."""

    tile: Tile
    enable: bool | None
    reset: bool | None
    line: int


class WriteRegister(Step):
    """Any word of a tile. `registers.translation` turns this and `PatchAddress` into the other steps."""

    tile: Tile
    address: int
    value: int
    line: int
    mask: int = ALL_BITS


class PatchAddress(Step):
    """The firmware puts the address of an argument, and `offset` bytes more, into a register."""

    tile: Tile
    address: int
    #: None for one that the sequence does not declare, such as a trace buffer.
    buffer: AieBuffer | None
    offset: int
    line: int
