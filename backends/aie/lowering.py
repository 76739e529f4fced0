"""Lowers object FIFOs to buffers, locks, flows and descriptors, with the names that mlir-aie gives them."""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.aie.design import Buffer, Descriptor, Design, End, Fifo, Flow, Lock, LockUse, Port, Role, Task
from stridefuzz.backends.aie.hardware import CORE, MEMORY, SHIM, Channel, Direction, Tile
from stridefuzz.backends.aie.links import Share, Slice, shares
from stridefuzz.backends.aie.problems import broken

# No tile has as many descriptors, or memory for as many useful objects.
_MOST_OBJECTS = 1024


class _Pool(Struct):
    buffers: list[Buffer]
    #: (free, full) for each slice; none if the FIFO is not synchronised.
    pairs: list[tuple[Lock, Lock]]
    repeat: int

    def port(self, role: Role) -> Port:
        free, full = self.pairs[0] if self.pairs else (None, None)
        return Port(self.buffers, *((free, full) if role == "Produce" else (full, free)), self.repeat)


def lower(design: Design) -> Design:
    """The design without FIFOs. Raises `RulesBroken` where there is no such design."""
    return _Lowering(design).run() if design.fifos or design.links else design


class _Lowering:
    def __init__(self, design: Design) -> None:
        self._fifos, self._rows = design.fifos, design.device.rows
        self._design = replace(
            design,
            fifos=[],
            links=[],
            buffers=list(design.buffers),
            locks=list(design.locks),
            flows=list(design.flows),
            tasks=list(design.tasks),
            shims=dict(design.shims),
            ports={},
        )
        self._demands = {core.tile: core.demands for core in design.cores}
        by_name = {fifo.name: fifo for fifo in design.fifos}
        # Ends are known by their identity: two of them can be equal.
        self._shares: dict[int, Share] = {}
        for link in design.links:
            for share in shares(design, link, by_name):
                if self._shares.setdefault(id(share.end), share) is not share:
                    raise broken("an end of a FIFO is in two links", link.line)
        self._linked = {name for link in design.links for name in link.inputs + link.outputs}
        self._pools: dict[int, _Pool] = {}
        self._lock_ids: dict[Tile, set[int | None]] = defaultdict(set)
        for lock in design.locks:
            self._lock_ids[lock.tile].add(lock.id)
        self._bytes_used: dict[Tile, int] = defaultdict(int)
        self._channels = {task.channel for task in design.tasks} | set(design.shims.values())
        self._channels |= {channel for flow in design.flows for channel in (flow.source, flow.target)}

    def run(self) -> Design:
        streamed = []
        for fifo in self._fifos:
            self._vet(fifo)
            if home := self._shared_memory(fifo):
                pool = self._pool(fifo, fifo.name, home, fifo.producer.depth, fifo.producer)
                self._design.ports[fifo.producer.tile, fifo.name, "Produce"] = pool.port("Produce")
                self._design.ports[fifo.consumers[0].tile, fifo.name, "Consume"] = pool.port("Consume")
                continue
            streamed.append(fifo)
            self._furnish(fifo, fifo.producer, fifo.name, "Produce")
            for number, end in reversed(list(enumerate(fifo.consumers))):
                name = f"{fifo.name}_{number}_cons" if len(fifo.consumers) > 1 else f"{fifo.name}_cons"
                self._furnish(fifo, end, name, "Consume")
        self._connect(streamed)
        return self._design

    def _vet(self, fifo: Fifo) -> None:
        producer = fifo.producer
        if self._rows[producer.tile.row] is SHIM and (producer.dims or fifo.repeat or fifo.initial):
            raise broken("a FIFO from a shim tile takes no dimensionsToStream, repeat or initial values", fifo.line)
        if fifo.initial and len(fifo.initial) != producer.depth:
            raise broken(f"@{fifo.name} has {len(fifo.initial)} initial values for {producer.depth} objects", fifo.line)
        if fifo.repeat is not None and not 1 <= fifo.repeat <= _MOST_OBJECTS:
            raise broken(f"@{fifo.name} cannot repeat {fifo.repeat} times", fifo.line)
        for end in (producer, *fifo.consumers):
            if not 0 <= end.depth <= _MOST_OBJECTS:
                raise broken(f"@{fifo.name} cannot have a depth of {end.depth}", fifo.line)

    def _shared_memory(self, fifo: Fifo) -> Tile | None:
        """The tile whose memory both ends use, if the FIFO needs no DMA."""
        producer, consumer = fifo.producer, fifo.consumers[0]
        needs_dma = fifo.via_dma or fifo.repeat or len(fifo.consumers) > 1 or producer.dims or consumer.dims
        if fifo.home and fifo.name in self._linked and self._rows[fifo.home.row] is CORE:
            self._design.note(f"the linked FIFO @{fifo.name} is run through DMAs, not shared memory", fifo.line)
        elif not needs_dma and fifo.name not in self._linked:
            reaches = self._design.device.core_reaches
            are_cores = self._rows[producer.tile.row] is self._rows[consumer.tile.row] is CORE
            for home in (fifo.home,) if fifo.home else (producer.tile, consumer.tile):
                if are_cores and reaches(producer.tile, home) and reaches(consumer.tile, home):
                    return home
        return None

    def _furnish(self, fifo: Fifo, end: End, name: str, role: Role) -> None:
        """Gives an end of a streamed FIFO its pool, unless it uses that of a link."""
        share = self._shares.get(id(end))
        if share and share.owner is not end:
            return
        depth, kind = end.depth, self._rows[end.tile.row]
        if kind is CORE and not fifo.lists_depths and not (fifo.initial and role == "Produce"):
            demand = self._demands.get(end.tile, {}).get((fifo.name, role))
            if demand and demand.objects and depth and (demand.objects, depth) != (1, 1):
                depth = min(demand.objects, _MOST_OBJECTS) + 1
        home = fifo.home if fifo.home and self._rows[fifo.home.row] is kind is MEMORY else end.tile
        pool = self._pools[id(end)] = self._pool(fifo, name, home, depth, end)
        if kind is CORE and not share:
            self._design.ports[end.tile, fifo.name, role] = pool.port(role)

    def _pool(self, fifo: Fifo, name: str, tile: Tile, depth: int, end: End) -> _Pool:
        share, is_producer, kind = self._shares.get(id(end)), end is fifo.producer, self._rows[tile.row]
        repeat = share.repeat if share else (is_producer and fifo.repeat) or 1
        initial = fifo.initial if is_producer else ()
        if kind is SHIM:
            buffers, depth = list(end.external), len(end.external) or 1
        else:
            buffers = [Buffer(f"{name}_buff_{number}", tile, fifo.type, fifo.line) for number in range(depth)]
            for buffer, content in zip(buffers, initial, strict=False):
                buffer.initial = content
            if kind is MEMORY:
                self._spill(buffers, tile, fifo.type.nbytes)
            # mlir-aie declares the pools of later FIFOs first, which decides their addresses.
            self._design.buffers[:0] = buffers
        pairs = [
            (
                self._lock(f"{name}_prod_lock_{pair}", tile, (depth - len(initial)) * repeat, fifo.line),
                self._lock(f"{name}_cons_lock_{pair}", tile, len(initial) * repeat, fifo.line),
            )
            for pair in range((share.pairs if share else 1) if fifo.synchronised and depth else 0)
        ]
        return _Pool(buffers, pairs, repeat)

    def _spill(self, buffers: list[Buffer], tile: Tile, size: int) -> None:
        """Moves the buffers that a memory tile has no room for to its west or east."""
        for buffer in buffers:
            for home in (tile, Tile(tile.column - 1, tile.row), Tile(tile.column + 1, tile.row)):
                if self._bytes_used[home] + size <= MEMORY.memory and self._design.device.has(home):
                    self._bytes_used[home] += size
                    buffer.tile = home
                    break

    def _lock(self, name: str, tile: Tile, initial: int, line: int) -> Lock:
        taken, number = self._lock_ids[tile], 0
        while number in taken:
            number += 1
        taken.add(number)
        lock = Lock(name, tile, number, initial, line)
        self._design.locks.append(lock)
        return lock

    def _connect(self, fifos: list[Fifo]) -> None:
        ends = [(fifo, end, self._pool_of(end)) for fifo in fifos for end in (fifo.producer, *fifo.consumers)]
        # Only the low channels reach a neighbour's memory, so the ends that must do so choose first.
        ends.sort(key=lambda entry: not entry[2].buffers or entry[2].buffers[-1].tile in (entry[1].tile, None))
        channels = {}
        for fifo, end, pool in ends:
            channel = channels[id(end)] = self._channel(end.tile, "MM2S" if end is fifo.producer else "S2MM")
            if self._rows[end.tile.row] is SHIM:
                self._design.shims.setdefault(fifo.name, channel)
            if pool.buffers:
                self._design.tasks.append(self._task(fifo, end, pool, channel))
        for fifo in fifos:
            source = channels[id(fifo.producer)]
            self._design.flows += [Flow(source, channels[id(end)], fifo.line) for end in fifo.consumers]

    def _pool_of(self, end: End) -> _Pool:
        share = self._shares.get(id(end))
        return self._pools[id(share.owner if share else end)]

    def _channel(self, tile: Tile, direction: Direction) -> Channel:
        """The lowest free channel. The rules refuse one that the tile does not have."""
        number = 0
        while (tile, direction, number) in self._channels:
            number += 1
        channel = Channel(tile, direction, number)
        self._channels.add(channel)
        return channel

    def _task(self, fifo: Fifo, end: End, pool: _Pool, channel: Channel) -> Task:
        share, drains = self._shares.get(id(end)), end is fifo.producer
        # A filler accounts for all the repeats of an object at once; a drainer has a descriptor for each.
        copies, count = (pool.repeat, 1) if drains else (1, pool.repeat)
        moves = []
        for part in share.slices if share else (Slice(0, fifo.type.length),):
            acquire = release = None
            if pool.pairs:
                free, full = pool.pairs[part.pair]
                acquire, release = LockUse(full if drains else free, count), LockUse(free if drains else full, count)
            moves.append((part.offset, part.length, acquire, release))
        dims, padding, line = end.dims, fifo.padding if drains else (), fifo.line
        descriptors = [
            Descriptor(buffer, offset, length, dims, padding, acquire, release, line)
            for buffer in pool.buffers
            for offset, length, acquire, release in moves * copies
        ]
        for descriptor in descriptors if end.external else ():
            descriptor.length = descriptor.buffer.type.length
        if fifo.iterations is not None and self._rows[end.tile.row] is MEMORY:
            return Task(channel, descriptors, None, line, fifo.iterations, fill=fifo.fill)
        return Task(channel, descriptors, 0, line, fill=fifo.fill)
