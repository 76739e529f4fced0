"""DMA channels: each takes tasks from its queue, and works through their descriptors."""

from collections.abc import Iterator
from itertools import chain, cycle, repeat

from stridefuzz.backends.aie.design import Descriptor, Task
from stridefuzz.backends.aie.hardware import WORD, Channel
from stridefuzz.backends.aie.patterns import WordWalk, walk
from stridefuzz.backends.aie.problems import Unreadable
from stridefuzz.backends.aie.simulator.array import Array
from stridefuzz.backends.aie.simulator.memory import Accessor
from stridefuzz.backends.aie.simulator.signals import Agent, Bytes, Inlet, Stream

# Beyond any position in a stream.
_NOT_BEGUN = 1 << 62


class ChannelAgent(Agent):
    #: The offset and the walk of a descriptor that is waiting for data.
    _unfinished: tuple[int, WordWalk | None]

    def __init__(self, channel: Channel, array: Array) -> None:
        self.channel, self._array = channel, array
        self.queue: list[Task] = []
        #: What it is working on, and the task that it began last, which may be done.
        self.task: Task | None = None
        self.descriptor: Descriptor | None = None
        self.latest: Task | None = None
        #: How many descriptors of that task it has begun, and the position in its stream at which the last did.
        self.begun = self.position = 0
        #: The stream that the descriptor is waiting on.
        self.stream: Stream | None = None
        #: Where it sends, by packet id; None for a circuit.
        self.outlets: dict[int | None, Stream] = {}
        self.inlet: Inlet | None = None
        self.tokens, self.wanted, self.line = 0, None, 0
        #: It is as slow as the hardware may be; see `ordering`.
        self.lags = False
        self._idle: list[Agent] = [self]
        self.steps = self._run()

    def dismantle(self) -> None:
        if self.inlet:
            self.inlet.stream.inlets.clear()
        self._idle.clear()
        del self.steps, self.inlet, self.outlets, self.stream

    def __str__(self) -> str:
        return str(self.channel)

    def push(self, task: Task) -> None:
        self.queue.append(task)
        if self._idle:
            self._array.ready.append(self._idle.pop())

    def reset(self, line: int) -> None:
        """Drops the queue and the task in hand."""
        if self.stream or self.is_lagging or self in self._array.ready:
            raise Unreadable(f"resetting {self} in the middle of a transfer is not modelled", line)
        self._array.forget(self)
        self.queue.clear()
        self.task = self.descriptor = None
        self._idle, self.steps = [self], self._run()

    def catch_up(self) -> None:
        self.is_lagging = False
        self._array.ready.append(self)

    @property
    def is_in_last_run(self) -> bool:
        task = self.task
        return bool(task and task.loop_to is None and self.begun > (task.runs - 1) * len(task.descriptors))

    def _run(self) -> Iterator[list[Agent]]:
        array, sends, by = self._array, self.channel.direction == "MM2S", Accessor(self.channel, 0)
        memories, locks = array.memories, array.locks
        places, most_dims = memories.places, array.design.device.rows[self.channel.tile.row].dims
        while True:
            while not self.queue:
                self.task = self.descriptor = None
                yield self._idle
            task = self.task = self.latest = self.queue.pop(0)
            for self.begun, descriptor in enumerate(_descriptors(task), 1):
                self.descriptor = descriptor
                if use := descriptor.acquire:
                    if use.exact:
                        yield from array.acquire(self, use, descriptor.line)
                    elif (lock := locks[use.lock]).value >= use.value:
                        lock.value -= use.value
                    else:
                        self.wanted, self.line = use, descriptor.line
                        yield lock.waiters
                buffer, by.line = descriptor.buffer, descriptor.line
                place, width = places[buffer], WORD if descriptor.in_words else buffer.type.width
                size, offset = descriptor.length * width, descriptor.offset * width
                if descriptor.iteration:
                    offset += array.next_iteration(descriptor) * width
                pattern = None
                if descriptor.dims:
                    pattern = walk(descriptor.dims, descriptor.padding, descriptor.length, width, most_dims)
                    if pattern and pattern.carries:
                        array.design.note("the length outlasts the pattern; what follows is not settled", by.line)
                if not size:
                    yield array.ready
                elif sends:
                    stream = self.outlets.get(descriptor.packet) or self._dead_outlet(descriptor)
                    if pattern:
                        content: Bytes = memories.gather(place, offset, pattern, task.fill, by)
                    else:
                        content = memories.read(place, offset, size, by)
                    if self.lags or stream.senders:
                        yield from self.send(stream, content)
                    else:
                        # What `send` comes to in most designs, without the cost of another generator.
                        self.position = stream.offered
                        stream.offer(content)
                        if stream.frontier < stream.offered:
                            self.stream = stream
                            yield stream.waiters
                            self.stream = None
                else:
                    inlet = self.inlet or self._dead_inlet()
                    stream = inlet.stream
                    self.position = stream.asked[inlet.number]
                    stop = stream.asked[inlet.number] = self.position + size
                    if stream.frontier < stream.offered:
                        stream.advance()
                    if stream.frontier < stop:
                        self.stream, self._unfinished = stream, (offset, pattern)
                        yield inlet.waiters
                        self.stream = None
                    if self.lags and self.is_in_last_run:
                        self.is_lagging = True
                        yield []
                    if pattern:
                        memories.scatter(place, offset, pattern, inlet.take(size), by)
                    else:
                        memories.write(place, offset, inlet.take(size), by)
                if use := descriptor.release:
                    array.release(use, descriptor.line)
            self.tokens += issues_token(task, self.channel)

    def send(self, stream: Stream, content: Bytes) -> Iterator[list[Agent]]:
        """Sends one packet, which no other sender can break into."""
        self.stream, self.position = stream, _NOT_BEGUN
        if stream.is_taken:
            yield stream.queue
        stream.is_taken, stream.source, self.position = True, self.channel, stream.offered
        if self.lags and self.is_in_last_run:
            yield from _offer(stream, memoryview(content)[:-WORD])
            self.is_lagging, content = True, content[-WORD:]
            yield []
        yield from _offer(stream, content)
        self.stream, stream.is_taken = None, bool(stream.queue)
        if stream.queue:
            self._array.ready.append(stream.queue.pop(0))

    def _dead_outlet(self, descriptor: Descriptor) -> Stream:
        """A stream that no flow stands for takes a few words and then blocks."""
        if descriptor.packet is not None:
            raise Unreadable("a packet that no aie.packet_flow carries is not modelled", descriptor.line)
        self.outlets[None] = Stream(self.channel, self._array.ready)
        return self.outlets[None]

    def _dead_inlet(self) -> Inlet:
        self.inlet = Stream(None, self._array.ready).connect(self.channel)
        return self.inlet

    @property
    def moved(self) -> int:
        """The bytes that the waiting descriptor has moved so far."""
        stream = self.stream
        return stream.frontier - self.position if stream and stream.frontier > self.position else 0

    def land_partial(self) -> None:
        """Writes what an unfinished descriptor has received, as the hardware has long since done."""
        assert self.inlet and self.descriptor
        memories, descriptor, (offset, pattern) = self._array.memories, self.descriptor, self._unfinished
        place, by = memories.places[descriptor.buffer], Accessor(self.channel, descriptor.line)
        content = self.inlet.take(min(self.moved, descriptor.length * descriptor.width))
        if pattern:
            memories.scatter(place, offset, pattern, content, by)
        else:
            memories.write(place, offset, content, by)


def _offer(stream: Stream, content: Bytes) -> Iterator[list[Agent]]:
    if content:
        stream.offer(content)
        if stream.frontier < stream.offered:
            yield stream.waiters


def issues_token(task: Task, channel: Channel) -> bool:
    return task.issues_token or (task.is_memcpy and channel.direction == "S2MM")


def _descriptors(task: Task) -> Iterator[Descriptor]:
    if task.loop_to is None:
        return chain.from_iterable(repeat(task.descriptors, task.runs))
    if task.loop_to:
        return chain(task.descriptors[: task.loop_to], cycle(task.descriptors[task.loop_to :]))
    return cycle(task.descriptors)
