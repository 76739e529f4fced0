"""A design, at the level of FIFOs, of descriptors, or of both. Lengths and offsets count elements, as in MLIR.

A `line` is that of the design's text, or 0 for a design that was built in memory. A design has thousands of parts
and no cycles, so the parts are hidden from the garbage collector.
"""

from collections.abc import Iterator
from math import prod
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct, field

from stridefuzz.backends.aie.hardware import DEFAULT_STACK, WORD, AieDevice, Channel, Tile
from stridefuzz.backends.aie.problems import broken
from stridefuzz.oracles.case.dma import Dims, Era, Padding
from stridefuzz.oracles.case.dtypes import DType

Role = Literal["Produce", "Consume"]


class MemRef(Struct, gc=False):
    dtype: DType
    shape: tuple[int, ...]
    #: These follow from the rest: its elements, the bytes of one, and those of all.
    length: int = 0
    width: int = 0
    nbytes: int = 0

    def __post_init__(self) -> None:
        self.length, self.width = prod(self.shape), self.dtype.bits // 8
        self.nbytes = self.length * self.width


class AieBuffer(Struct, eq=False, gc=False):
    name: str
    #: None for the host's memory.
    tile: Tile | None
    type: MemRef
    line: int = 0
    initial: bytes | None = None
    address: int | None = None
    bank: int | None = None


class Lock(Struct, eq=False, gc=False):
    name: str
    tile: Tile
    id: int | None
    initial: int
    line: int = 0


class LockUse(Struct, frozen=True, gc=False):
    lock: Lock
    value: int
    #: Waits for the very value and leaves it, where the usual acquire waits for as much and takes it.
    exact: bool = False


class Iteration(NamedTuple):
    """Run k of a descriptor starts `(current + k) % size * stride` elements further on."""

    size: int
    stride: int
    current: int = 0


class Descriptor(Struct, eq=False, gc=False):
    buffer: AieBuffer
    offset: int
    length: int
    dims: Dims = ()
    padding: Padding = ()
    acquire: LockUse | None = None
    release: LockUse | None = None
    line: int = 0
    iteration: Iteration | None = None
    id: int | None = None
    packet: int | None = None
    burst: int = 0
    #: Read from registers, where all counts are of words whatever the buffer holds.
    in_words: bool = False

    @property
    def width(self) -> int:
        return WORD if self.in_words else self.buffer.type.width


class Task(Struct, eq=False, gc=False):
    """A chain of descriptors on a channel, which the host may know only by the name of a shim allocation."""

    channel: Channel | str
    descriptors: list[Descriptor]
    #: The descriptor that follows the last, in a chain that never ends.
    loop_to: int | None = None
    line: int = 0
    runs: int = 1
    issues_token: bool = False
    #: The word that padding is made of.
    fill: int = 0
    #: Written as `dma_memcpy_nd`.
    is_memcpy: bool = False
    #: If not 0, the descriptors after so many do the same again, to like buffers of the same tile.
    period: int = 0


class Flow(Struct, gc=False):
    source: Channel
    target: Channel
    line: int = 0
    packet: int | None = None


class End(Struct, gc=False):
    """Where a FIFO starts or ends, and the pattern by which its objects are read or written there."""

    tile: Tile
    depth: int
    dims: Dims = ()
    #: The host's buffers, at an end on a shim tile that no host sequence drives.
    external: tuple[AieBuffer, ...] = ()
    #: The number of the channel that it must use.
    channel: int | None = None


class Fifo(Struct, eq=False, gc=False):
    name: str
    type: MemRef
    producer: End
    consumers: list[End]
    line: int = 0
    #: A single depth is only advice at a core, where a list of them is binding.
    lists_depths: bool = False
    padding: Padding = ()
    fill: int = 0
    repeat: int | None = None
    #: How often the chain of a memory tile runs; None is for ever.
    iterations: int | None = None
    initial: tuple[bytes, ...] = ()
    via_dma: bool = False
    synchronised: bool = True
    #: The tile that was asked to hold the objects of a FIFO in shared memory.
    home: Tile | None = None


class Link(Struct):
    inputs: list[str]
    outputs: list[str]
    #: One for each FIFO on the side that has several.
    offsets: tuple[int, ...] = ()
    line: int = 0


class Port(Struct, gc=False):
    """A core's end of a lowered FIFO. Each object takes `repeat` from one lock and gives it to the other."""

    buffers: list[AieBuffer]
    take: Lock | None
    give: Lock | None
    repeat: int


class Demand(NamedTuple):
    """The most objects of a FIFO that a core holds at once."""

    objects: int
    line: int = 0


class CoreProgram(Protocol):
    def run(self, core: Any) -> Iterator[Any]:
        """Runs on a `simulator.cores.CoreAgent`, and yields what that does."""


class Core(Struct):
    tile: Tile
    program: CoreProgram
    demands: dict[tuple[str, Role], Demand]
    line: int = 0
    stack: int = DEFAULT_STACK
    #: What the program names directly, each with the line that does so.
    uses: list[tuple[AieBuffer | Lock, int]] = field(default_factory=list)


class Step(Struct):
    """Something that the host does; see `steps`."""


class Design(Struct):
    device: AieDevice
    era: Era
    #: The name of its file, for messages.
    source: str = "design.mlir"
    #: Which device and sequence of that file it is.
    name: str = ""
    fifos: list[Fifo] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    buffers: list[AieBuffer] = field(default_factory=list)
    locks: list[Lock] = field(default_factory=list)
    flows: list[Flow] = field(default_factory=list)
    #: Those that start with the design. The host's are in the sequence.
    tasks: list[Task] = field(default_factory=list)
    shims: dict[str, Channel] = field(default_factory=dict)
    #: The packet id of the tasks for each shim allocation that has one.
    shim_packets: dict[str, int] = field(default_factory=dict)
    #: The channels that take a trace.
    traced: set[Channel] = field(default_factory=set)
    #: For each core that sends on a cascade, the core that receives.
    cascades: dict[Tile, Tile] = field(default_factory=dict)
    ports: dict[tuple[Tile, str, Role], Port] = field(default_factory=dict)
    cores: list[Core] = field(default_factory=list)
    arguments: list[AieBuffer] = field(default_factory=list)
    #: The sequence's other arguments: for each position among all of them, the name.
    scalars: dict[int, str] = field(default_factory=dict)
    sequence: list[Step] | None = None
    #: The devices that the sequence goes on to load, each with its part of the steps and the same arguments.
    later: list["Design"] = field(default_factory=list)
    #: The functions that cores call and that have no body here, each with the line of a call.
    calls: dict[str, int] = field(default_factory=dict)
    #: The first line at which data that such a function may have written decides a branch or an address, or 0.
    steered_at: int = 0
    #: Some of its tiles are where the reader put them.
    has_open_places: bool = False
    #: What its user should know, though it is no finding.
    notes: list[str] = field(default_factory=list)

    @property
    def phases(self) -> list["Design"]:
        return [self, *self.later]

    @property
    def called(self) -> dict[str, int]:
        """The `calls` of all its phases."""
        return {name: line for phase in self.phases for name, line in phase.calls.items()}

    def channel(self, named: Channel | str, line: int) -> Channel:
        if not isinstance(named, str):
            return named
        if named not in self.shims:
            raise broken(f"@{named} is neither a FIFO that ends on a shim tile nor a shim allocation", line)
        return self.shims[named]

    def note(self, text: str, line: int) -> None:
        text = f"{self.source}:{line}: {text}" if line else text
        if text not in self.notes:
            self.notes.append(text)

    def note_tracing(self) -> None:
        self.note("tracing is ignored, so no trace is written and its set-up is not checked", 0)
