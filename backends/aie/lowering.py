"""Lowers object FIFOs to buffers, locks, flows and descriptors, with the names that mlir-aie gives them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from itertools import count, filterfalse

from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.aie.design import (
    AieBuffer,
    Descriptor,
    Design,
    End,
    Fifo,
    Flow,
    Lock,
    LockUse,
    Port,
    Role,
    Task,
)
from stridefuzz.backends.aie.hardware import CORE, MEMORY, SHIM, Channel, Direction, Tile
from stridefuzz.backends.aie.layout import spill
from stridefuzz.backends.aie.links import LinkPart, Share, shares
from stridefuzz.backends.aie.problems import broken

# No tile has as many descriptors, or memory for as many useful objects.
_MOST_OBJECTS = 1024


class _Pool(Struct):
    buffers: list[AieBuffer]
    #: (free, full) for each slice; none if the FIFO is not synchronised.
    pairs: list[tuple[Lock, Lock]]
    repeat: int

    def port(self, role: Role) -> Port:
        free, full = self.pairs[0] if self.pairs else (None, None)
        take, give = (free, full) if role == "Produce" else (full, free)
        return Port(self.buffers, take, give, self.repeat)


class _FreeNumbers(dict[Hashable, Iterator[int]]):
    """For each owner, the numbers that it has not taken, from the lowest up."""

    def __init__(self, taken: Iterable[tuple[Hashable, int | None]]) -> None:
        self._taken: dict[Hashable, set[int | None]] = defaultdict(set)
        for owner, number in taken:
            self._taken[owner].add(number)

    def __missing__(self, owner: Hashable) -> Iterator[int]:
        free = self[owner] = filterfalse(self._taken[owner].__contains__, count()) if self._taken else count()
        return free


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
                self._shares[id(share.end)] = share
        self._linked: set[str] = set()
        for link in design.links:
            for name in link.inputs + link.outputs:
                if name in self._linked:
                    raise broken(f"@{name} is in two links, and a FIFO can be in only one", link.line)
                self._linked.add(name)
        self._pools: dict[int, _Pool] = {}
        self._in_memory_tiles: list[AieBuffer] = []
        self._lock_ids = _FreeNumbers((lock.tile, lock.id) for lock in design.locks)
        used = [design.channel(task.channel, task.line) for task in design.tasks] + list(design.shims.values())
        used += [channel for flow in design.flows for channel in (flow.source, flow.target)]
        used += design.traced
        for fifo in design.fifos:
            for end in (fifo.producer, *fifo.consumers):
                if end.channel is not None:
                    channel = Channel(end.tile, "MM2S" if end is fifo.producer else "S2MM", end.channel)
                    if channel in used:
                        raise broken(f"@{fifo.name} asks for {channel}, which is in use", fifo.line)
                    used.append(channel)
        # The rules refuse a channel that its tile does not have.
        self._channel_numbers = _FreeNumbers((channel[:2], channel.number) for channel in used)

    def run(self) -> Design:
        streamed = []
        for fifo in self._fifos:
            self._vet(fifo)
            if home := self._shared_memory(fifo):
                pool = self._pool(fifo, fifo.name, home, fifo.producer.depth, fifo.producer, None)
                self._design.ports[fifo.producer.tile, fifo.name, "Produce"] = pool.port("Produce")
                self._design.ports[fifo.consumers[0].tile, fifo.name, "Consume"] = pool.port("Consume")
                continue
            streamed.append(fifo)
            self._furnish(fifo, fifo.producer, fifo.name, "Produce")
            for number in range(len(fifo.consumers) - 1, -1, -1):
                name = f"{fifo.name}_{number}_cons" if len(fifo.consumers) > 1 else f"{fifo.name}_cons"
                self._furnish(fifo, fifo.consumers[number], name, "Consume")
        self._connect(streamed)
        return self._design

    def _vet(self, fifo: Fifo) -> None:
        producer, ends = fifo.producer, (fifo.producer, *fifo.consumers)
        if (producer.dims or fifo.repeat or fifo.initial) and self._rows[producer.tile.row] is SHIM:
            raise broken("a FIFO from a shim tile takes no dimensionsToStream, repeat or initial values", fifo.line)
        if fifo.initial and len(fifo.initial) != producer.depth:
            raise broken(f"@{fifo.name} has {len(fifo.initial)} initial values for {producer.depth} objects", fifo.line)
        if fifo.fill and not fifo.padding:
            raise broken(f"@{fifo.name} has a padValue, but no padDimensions", fifo.line)
        if fifo.iterations is not None and all(self._rows[end.tile.row] is not MEMORY for end in ends):
            raise broken(f"@{fifo.name} has an iter_count, but no end on a memory tile", fifo.line)
        if fifo.repeat is not None and not 1 <= fifo.repeat <= _MOST_OBJECTS:
            raise broken(f"@{fifo.name} cannot repeat {fifo.repeat} times", fifo.line)
        for end in ends:
            if end.dims and self._rows[end.tile.row] is SHIM and self._design.era > 2025:
                raise broken("a FIFO to a shim tile takes no dimensionsFromStream there", fifo.line)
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
            if fifo.home and self._rows[fifo.home.row] is CORE:
                raise broken(f"the ends of @{fifo.name} do not both reach the memory of {fifo.home}", fifo.line)
        return None

    def _furnish(self, fifo: Fifo, end: End, name: str, role: Role) -> None:
        """Gives an end of a streamed FIFO its pool, unless it uses that of a link."""
        share = self._shares.get(id(end))
        if share and share.owner is not end:
            return
        depth, kind = end.depth, self._rows[end.tile.row]
        # mlir-aie passes over a listed depth at a consumer that has a pattern.
        is_binding = fifo.lists_depths and not (end.dims and role == "Consume")
        if kind is CORE and not is_binding and not (fifo.initial and role == "Produce"):
            demand = self._demands.get(end.tile, {}).get((fifo.name, role))
            if demand and demand.objects and depth and (demand.objects, depth) != (1, 1):
                depth = min(demand.objects, _MOST_OBJECTS) + 1
        home = fifo.home if fifo.home and self._rows[fifo.home.row] is kind is MEMORY else end.tile
        pool = self._pools[id(end)] = self._pool(fifo, name, home, depth, end, share)
        if kind is CORE and not share:
            self._design.ports[end.tile, fifo.name, role] = pool.port(role)

    def _pool(self, fifo: Fifo, name: str, tile: Tile, depth: int, end: End, share: Share | None) -> _Pool:
        is_producer, kind = end is fifo.producer, self._rows[tile.row]
        repeat, slices = (share.repeat, share.pairs) if share else ((is_producer and fifo.repeat) or 1, 1)
        initial, line, buffers, pairs = fifo.initial if is_producer else (), fifo.line, [], []
        if kind is SHIM:
            buffers, depth = list(end.external), len(end.external) or 1
        else:
            for number in range(depth):
                content = initial[number] if number < len(initial) else None
                buffers.append(AieBuffer(f"{name}_buff_{number}", tile, fifo.type, line, content))
            if kind is MEMORY:
                self._in_memory_tiles += buffers
            # mlir-aie declares the pools of later FIFOs first, which decides their addresses.
            self._design.buffers[:0] = buffers
        ids, filled = self._lock_ids[tile], len(initial)
        for number in range(slices if fifo.synchronised and depth else 0):
            free = Lock(f"{name}_prod_lock_{number}", tile, next(ids), (depth - filled) * repeat, line)
            pairs.append((free, Lock(f"{name}_cons_lock_{number}", tile, next(ids), filled * repeat, line)))
            self._design.locks += pairs[-1]
        return _Pool(buffers, pairs, repeat)

    def _connect(self, fifos: list[Fifo]) -> None:
        design = self._design
        has_spilled = spill(design, self._in_memory_tiles) or any(fifo.home for fifo in fifos)
        near: list[tuple[Fifo, End, Share | None, _Pool]] = []
        far: list[tuple[Fifo, End, Share | None, _Pool]] = []
        for fifo in fifos:
            for end in (fifo.producer, *fifo.consumers):
                share = self._shares.get(id(end))
                pool = self._pools[id(share.owner if share else end)]
                is_near = not has_spilled or all(buffer.tile in (end.tile, None) for buffer in pool.buffers)
                (near if is_near else far).append((fifo, end, share, pool))
        channels = {}
        # Only the low channels reach a neighbour's memory, so the ends that must do so choose first.
        for fifo, end, share, pool in far + near:
            side: tuple[Tile, Direction] = end.tile, "MM2S" if end is fifo.producer else "S2MM"
            number = next(self._channel_numbers[side]) if end.channel is None else end.channel
            channel = channels[id(end)] = _channel(side, number)
            kind = self._rows[end.tile.row]
            if kind is SHIM:
                design.shims.setdefault(fifo.name, channel)
            if pool.buffers:
                task = Task(channel, _descriptors(fifo, end, share, pool), 0, fifo.line)
                if end is fifo.producer:
                    task.fill = fifo.fill
                if not has_spilled and not end.external:
                    task.period = len(share.slices) if share else 1
                if fifo.iterations is not None and kind is MEMORY:
                    task.loop_to, task.runs = None, fifo.iterations
                design.tasks.append(task)
        for fifo in fifos:
            for end in fifo.consumers:
                design.flows.append(Flow(channels[id(fifo.producer)], channels[id(end)], fifo.line))


@cache
def _channel(side: tuple[Tile, Direction], number: int) -> Channel:
    """Finding a named tuple again takes a third of the time of making one."""
    return Channel(*side, number)


def _descriptors(fifo: Fifo, end: End, share: Share | None, pool: _Pool) -> list[Descriptor]:
    drains = end is fifo.producer
    # A filler accounts for all the repeats of an object at once; a drainer has a descriptor for each.
    copies, units, padding = (pool.repeat, 1, fifo.padding) if drains else (1, pool.repeat, ())
    slices = (share.slices if share else [LinkPart(0, fifo.type.length)]) * copies
    uses: list[tuple[LockUse | None, LockUse | None]] = [
        (LockUse(full, units), LockUse(free, units)) if drains else (LockUse(free, units), LockUse(full, units))
        for free, full in pool.pairs
    ]
    dims, line, descriptors = end.dims, fifo.line, []
    for buffer in pool.buffers:
        for part in slices:
            length = buffer.type.length if end.external else part.length
            acquire, release = uses[part.pair] if uses else (None, None)
            descriptors.append(Descriptor(buffer, part.offset, length, dims, padding, acquire, release, line))
    return descriptors
