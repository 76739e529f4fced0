"""What agents wait on: locks, and the streams between channels."""

from collections.abc import Iterator

from msgspec import Struct

from stridefuzz.backends.aie.design import LockUse
from stridefuzz.backends.aie.hardware import WORD, Channel

# One measured path of npu2 holds 8 words and the others are not known. A deadlock must not be of our making,
# so each path gets that much, and as much again for every hop.
STREAM_BYTES = 8 * WORD

Bytes = bytes | bytearray | memoryview


class Agent:
    """A channel or a core. Its `steps` yield the list of waiters to join, or the ready list to go on later."""

    steps: Iterator[list["Agent"]]
    #: The lock that it is waiting for, and the line that asked.
    wanted: LockUse | None = None
    line = 0
    #: It has done all but the last word of a descriptor, and waits until something depends on that.
    is_lagging = False


class LockState(Struct):
    value: int
    waiters: list[Agent] = []


class Cascade(Struct):
    """The way from one core's accumulators to the next core's. It holds any amount here, and a few words on a chip."""

    content: bytearray = bytearray()
    waiters: list[Agent] = []


class Stream(Struct, eq=False):
    """Carries bytes from one channel to one or more. All positions count bytes since the run began.

    A sender offers all of a descriptor's data at once, and a receiver asks for all of one's. The `frontier`, up
    to which data has really moved, stays behind both the offer and the slowest receiver.
    """

    source: Channel | None
    ready: list[Agent]
    offered: int = 0
    frontier: int = 0
    slack: int = STREAM_BYTES
    inlets: list["Inlet"] = []
    #: How far each inlet has asked.
    asked: list[int] = []
    #: The sender, while it waits for room.
    waiters: list[Agent] = []
    #: Where packet flows merge: all that send, and those that wait until `source` has ended its packet.
    senders: list[Channel] = []
    is_taken: bool = False
    queue: list[Agent] = []

    def connect(self, target: Channel) -> "Inlet":
        if self.source:
            (column, row), (to_column, to_row) = self.source.tile, target.tile
            slack = (1 + abs(column - to_column) + abs(row - to_row)) * STREAM_BYTES
            if slack > self.slack:
                self.slack = slack
        inlet = Inlet(self, target, len(self.inlets))
        self.inlets.append(inlet)
        self.asked.append(0)
        return inlet

    def offer(self, content: Bytes) -> None:
        self.offered += len(content)
        for inlet in self.inlets:
            inlet.chunks.append(content)
        self.advance()

    def advance(self) -> None:
        asked, offered = self.asked, self.offered
        frontier = (asked[0] if len(asked) == 1 else min(asked) if asked else 0) + self.slack
        if frontier >= offered:
            frontier = offered
            if self.waiters:
                self.ready.append(self.waiters.pop())
        if frontier > self.frontier:
            self.frontier = frontier
            for inlet in self.inlets:
                if inlet.waiters and asked[inlet.number] <= frontier:
                    self.ready.append(inlet.waiters.pop())


class Inlet(Struct, eq=False):
    """One receiver's end of a stream."""

    stream: Stream
    target: Channel
    number: int
    chunks: list[Bytes] = []
    waiters: list[Agent] = []

    def take(self, size: int) -> Bytes:
        chunks = self.chunks
        if len(chunks[0]) == size:
            return chunks.pop(0)
        count = 0
        while size > 0:
            size -= len(chunks[count])
            count += 1
        parts, last = chunks[:count], memoryview(chunks[count - 1])
        if size:
            parts[-1] = last[:size]
        chunks[:count] = [last[size:]] if size else ()
        return parts[0] if count == 1 else b"".join(parts)
