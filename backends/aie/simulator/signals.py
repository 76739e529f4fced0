"""What agents wait on: locks, and the streams between channels."""

from collections import deque
from collections.abc import Iterator

from stridefuzz.backends.aie.design import Lock, LockUse
from stridefuzz.backends.aie.hardware import WORD, Channel

# One measured path of npu2 holds 8 words and the others are not known. A deadlock must not be of our making,
# so each path gets that much, and as much again for every hop.
_WORDS_PER_HOP = 8


class Agent:
    """A channel or a core. Its `steps` yield the list of waiters to join, or the ready list to go on later."""

    steps: Iterator[list["Agent"]]
    #: The lock that it is waiting for, and the line that asked.
    wanted: LockUse | None = None
    line = 0


class LockState:
    """Serves its waiters in turn, at the moment of a release.

    Many designs let several channels draw on one lock, and count on none being fast enough to take two turns.
    """

    __slots__ = ("value", "waiters")

    def __init__(self, lock: Lock) -> None:
        self.value = lock.initial
        self.waiters: list[Agent] = []

    def grants(self, use: LockUse) -> bool:
        if use.exact:
            return self.value == use.value
        if self.value < use.value:
            return False
        self.value -= use.value
        return True

    def serve(self, ready: list[Agent]) -> None:
        waiters, self.waiters = self.waiters, []
        for agent in waiters:
            if self.grants(agent.wanted):  # type: ignore[arg-type]
                agent.wanted = None
                ready.append(agent)
            else:
                self.waiters.append(agent)


class Stream:
    """Carries bytes from one channel to one or more. All positions count bytes since the run began.

    A sender offers all of a descriptor's data at once, and a receiver asks for all of one's. The `frontier`, up
    to which data has really moved, stays behind both the offer and the slowest receiver.
    """

    __slots__ = ("asked", "frontier", "inlets", "offered", "ready", "slack", "source", "waiters")

    def __init__(self, source: Channel | None, ready: list[Agent]) -> None:
        self.source, self.ready = source, ready
        self.offered = self.frontier = 0
        self.slack = _WORDS_PER_HOP * WORD
        self.inlets: list[Inlet] = []
        self.asked: list[int] = []
        #: The sender, while it waits for room.
        self.waiters: list[Agent] = []

    def connect(self, target: Channel) -> "Inlet":
        if self.source:
            (column, row), (to_column, to_row) = self.source.tile, target.tile
            self.slack = max(self.slack, (1 + abs(column - to_column) + abs(row - to_row)) * _WORDS_PER_HOP * WORD)
        inlet = Inlet(self, target)
        self.inlets.append(inlet)
        self.asked.append(0)
        return inlet

    def offer(self, content: bytes | bytearray) -> None:
        self.offered += len(content)
        for inlet in self.inlets:
            inlet.chunks.append(content)
        self.advance()

    def advance(self) -> None:
        asked, offered = self.asked, self.offered
        frontier = (min(asked) if asked else 0) + self.slack
        if frontier >= offered:
            frontier = offered
            if self.waiters:
                self.ready.append(self.waiters.pop())
        if frontier > self.frontier:
            self.frontier = frontier
            for inlet in self.inlets:
                if inlet.waiters and asked[inlet.number] <= frontier:
                    self.ready.append(inlet.waiters.pop())


class Inlet:
    """One receiver's end of a stream."""

    __slots__ = ("chunks", "number", "stream", "target", "waiters")

    def __init__(self, stream: Stream, target: Channel) -> None:
        self.stream, self.target, self.number = stream, target, len(stream.inlets)
        self.chunks: deque[bytes | bytearray | memoryview] = deque()
        self.waiters: list[Agent] = []

    def take(self, size: int) -> bytes | bytearray | memoryview:
        parts = []
        while size:
            chunk = self.chunks.popleft()
            if len(chunk) > size:
                whole = memoryview(chunk)
                self.chunks.appendleft(whole[size:])
                chunk = whole[:size]
            size -= len(chunk)
            parts.append(chunk)
        return parts[0] if len(parts) == 1 else b"".join(parts)
