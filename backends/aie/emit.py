"""Writes a design that was built in memory as MLIR, at the level that it is on."""

from collections.abc import Iterator
from itertools import count
from textwrap import indent

from stridefuzz.backends.aie.design import (
    AieBuffer,
    Core,
    Descriptor,
    Design,
    End,
    Fifo,
    Lock,
    MemRef,
    Role,
    Task,
)
from stridefuzz.backends.aie.hardware import CORE, Channel, Tile
from stridefuzz.backends.aie.relay import Relay
from stridefuzz.backends.aie.spelling import USUAL, Spelling
from stridefuzz.backends.aie.steps import Await, Configure
from stridefuzz.backends.mlir import element_with_sign
from stridefuzz.oracles.case.dma import Dims, Padding


def emit(design: Design, heading: str = "", spelling: Spelling | None = None) -> str:
    device = _block(f"aie.device({design.device.name})", _DesignWriter(design, spelling or USUAL[design.era]).device())
    return "".join(f"// {line}\n" for line in heading.splitlines()) + _block("module", [device]) + "\n"


def _block(head: str, lines: Iterator[str] | list[str], tail: str = "") -> str:
    body = indent("\n".join(lines), "  ")
    return f"{head} {{\n{body}\n}}{tail}"


def _type(type: MemRef) -> str:
    element = element_with_sign(type.dtype.name)
    return f"memref<{'x'.join([*map(str, type.shape), element])}>"


def _tile(tile: Tile) -> str:
    return f"%tile_{tile.column}_{tile.row}"


def _dims(dims: Dims) -> str:
    return f"[{', '.join(f'<size = {size}, stride = {stride}>' for size, stride in dims)}]"


def _padding(padding: Padding) -> str:
    return f"[{', '.join(f'<const_pad_before = {before}, const_pad_after = {after}>' for before, after in padding)}]"


def _attributes(*entries: object) -> str:
    given = [str(entry) for entry in entries if entry]
    return f" {{{', '.join(given)}}}" if given else ""


def _end(end: End, keyword: str) -> str:
    return _tile(end.tile) + (f" {keyword} {_dims(end.dims)}" if end.dims else "")


def _fifo(fifo: Fifo) -> str:
    consumers = ", ".join(_end(end, "dimensionsFromStream") for end in fifo.consumers)
    depths = ", ".join(f"{end.depth} : i32" for end in (fifo.producer, *fifo.consumers))
    attributes = _attributes(
        fifo.padding and f"padDimensions = #aie<bd_pad_layout_array{_padding(fifo.padding)}>",
        fifo.repeat and f"repeat_count = {fifo.repeat} : i32",
    )
    ends = f"{_end(fifo.producer, 'dimensionsToStream')}, {{{consumers}}}, [{depths}]"
    return f"aie.objectfifo @{fifo.name}({ends}){attributes} : !aie.objectfifo<{_type(fifo.type)}>"


def _with_iteration(descriptor: Descriptor) -> Dims:
    """Four dimensions, as the host writes them."""
    outermost = descriptor.iteration[:2] if descriptor.iteration else (1, 0)
    return (outermost, *[(1, 0)] * (3 - len(descriptor.dims)), *descriptor.dims)


def _offset_level(descriptor: Descriptor) -> int | None:
    """`dma_memcpy_nd` scales each offset by a stride, so it needs a dimension whose stride is, or can be, 1."""
    dims = _with_iteration(descriptor)
    return next((level for level in (3, 2, 1, 0) if 1 in dims[level] or not descriptor.offset), None)


class _DesignWriter:
    def __init__(self, design: Design, spelling: Spelling) -> None:
        self._design, self._spelling, self._serial = design, spelling, count()
        self._types = {fifo.name: fifo.type for fifo in design.fifos}
        self._types |= {name: port.buffers[0].type for (_, name, _), port in design.ports.items()}

    def device(self) -> Iterator[str]:
        design = self._design
        tiles = {end.tile for fifo in design.fifos for end in (fifo.producer, *fifo.consumers)}
        tiles |= {channel.tile for flow in design.flows for channel in (flow.source, flow.target)}
        yield from (f"{_tile(tile)} = aie.tile({tile.column}, {tile.row})" for tile in sorted(tiles))
        yield from map(_fifo, design.fifos)
        for link in design.links:
            inputs, outputs = (", ".join(f"@{name}" for name in names) for names in (link.inputs, link.outputs))
            offsets = f"{list(link.offsets)} []" if len(link.inputs) > 1 else f"[] {list(link.offsets)}"
            yield f"aie.objectfifo.link [{inputs}] -> [{outputs}] ({offsets})"
        for buffer in design.buffers:
            assert buffer.tile
            attributes = _attributes(f'sym_name = "{buffer.name}"')
            yield f"%{buffer.name} = aie.buffer({_tile(buffer.tile)}){attributes} : {_type(buffer.type)}"
        for lock in design.locks:
            attributes = _attributes(f"init = {lock.initial} : i32", f'sym_name = "{lock.name}"')
            yield f"%{lock.name} = aie.lock({_tile(lock.tile)}, {lock.id}){attributes}"
        for flow in design.flows:
            ends = (f"{_tile(channel.tile)}, DMA : {channel.number}" for channel in (flow.source, flow.target))
            yield f"aie.flow({', '.join(ends)})"
        for name, channel in design.shims.items():
            yield from self._shim(name, channel)
        tasks: dict[Tile, list[Task]] = {}
        for task in design.tasks:
            tasks.setdefault(design.channel(task.channel, 0).tile, []).append(task)
        for tile, chains in tasks.items():
            name = "aie.mem" if design.device.rows[tile.row] is CORE else "aie.memtile_dma"
            yield _block(f"{name}({_tile(tile)})", [*map(self._chain, chains), "aie.end"])
        for core in design.cores:
            yield _block(f"aie.core({_tile(core.tile)})", self._core(core))
        arguments = ", ".join(f"%{buffer.name} : {_type(buffer.type)}" for buffer in design.arguments)
        yield _block(
            f"{'aie' if self._spelling.sequence_in_aie else 'aiex'}.runtime_sequence({arguments})", self._sequence()
        )

    def _shim(self, name: str, channel: Channel) -> Iterator[str]:
        if self._spelling.sequence_in_aie:
            yield f"aie.shim_dma_allocation @{name}({_tile(channel.tile)}, {channel.direction}, {channel.number})"
        else:
            yield f'memref.global "public" @{name} : memref<1xi32>'
            yield f"aie.shim_dma_allocation @{name}({channel.direction}, {channel.number}, {channel.tile.column})"

    def _use_lock(self, lock: Lock | None, verb: str, value: int) -> Iterator[str]:
        if lock and self._spelling.named_clauses:
            name = f"%count{next(self._serial)}"
            yield f"{name} = arith.constant {value} : i32"
            yield f"aie.use_lock(%{lock.name}, {verb}, {name})"
        elif lock:
            yield f"aie.use_lock(%{lock.name}, {verb}, {value})"

    def _descriptor(self, descriptor: Descriptor, dims: Dims) -> Iterator[str]:
        buffer, offset, length, padding = descriptor.buffer, descriptor.offset, descriptor.length, descriptor.padding
        if self._spelling.named_clauses:
            clauses = f" offset = {offset} len = {length}"
            clauses += f" sizes = {[size for size, _ in dims]} strides = {[stride for _, stride in dims]}" * bool(dims)
            clauses += f" pad {_padding(padding)}" * bool(padding)
        else:
            clauses = (
                f", {offset}, {length}" + f", {_dims(dims)}" * bool(dims) + f", {_padding(padding)}" * bool(padding)
            )
        number = _attributes(descriptor.id is not None and f"bd_id = {descriptor.id} : i32")
        if use := descriptor.acquire:
            yield from self._use_lock(use.lock, "AcquireGreaterEqual", use.value)
        yield f"aie.dma_bd(%{buffer.name} : {_type(buffer.type)}{clauses}){number}"
        if use := descriptor.release:
            yield from self._use_lock(use.lock, "Release", use.value)

    def _chain(self, task: Task) -> str:
        channel = self._design.channel(task.channel, 0)
        regions = (
            _block("", self._descriptor(descriptor, descriptor.dims)).lstrip() for descriptor in task.descriptors
        )
        name = f"%{channel.direction.lower()}{channel.number}"
        return f"{name} = aie.dma({channel.direction}, {channel.number}) [{', '.join(regions)}]"

    def _core(self, core: Core) -> Iterator[str]:
        relay = core.program
        assert isinstance(relay, Relay)
        numbers = {0, 1, relay.steps, *(record.type.shape[1] for _, record in relay.inputs)}
        numbers |= {self._types[fifo].shape[-1] for fifo in (relay.output, *dict(relay.inputs))}
        numbers |= set(range(relay.steps)) if self._design.ports else set()
        yield from (f"%c{number} = arith.constant {number} : index" for number in sorted(numbers))
        if self._design.ports:
            # Each step has buffers of its own.
            for step in range(relay.steps):
                yield from self._relay_step(core.tile, relay, step, f"%c{step}")
        else:
            yield _block(
                f"scf.for %step = %c0 to %c{relay.steps} step %c1", self._relay_step(core.tile, relay, 0, "%step")
            )
        yield "aie.end"

    def _relay_step(self, tile: Tile, relay: Relay, step: int, row: str) -> Iterator[str]:
        def hold(fifo: str, role: Role, record: AieBuffer) -> Iterator[str]:
            type, port = _type(self._types[fifo]), self._design.ports.get((tile, fifo, role))
            *rows, columns = self._types[fifo].shape
            indices = (
                [f"%y = arith.divui %i, %c{columns} : index", f"%x = arith.remui %i, %c{columns} : index"]
                if rows
                else []
            )
            name = f"%{port.buffers[step % len(port.buffers)].name if port else fifo}"
            if port:
                yield from self._use_lock(port.take, "AcquireGreaterEqual", port.repeat)
            elif self._spelling.direct_acquire:
                yield f"{name} = aie.objectfifo.acquire @{fifo}({role}, 1) : {type}"
            else:
                subview = f"!aie.objectfifosubview<{type}>"
                yield f"{name}_view = aie.objectfifo.acquire @{fifo}({role}, 1) : {subview}"
                yield f"{name} = aie.objectfifo.subview.access {name}_view[0] : {subview} -> {type}"
            places = [
                f"{name}[{'%y, %x' if rows else '%i'}] : {type}",
                f"%{record.name}[{row}, %i] : {_type(record.type)}",
            ]
            source, target = places if role == "Consume" else places[::-1]
            loop = f"scf.for %i = %c0 to %c{record.type.shape[1]} step %c1"
            yield _block(loop, [*indices, f"%element = memref.load {source}", f"memref.store %element, {target}"])
            if port:
                yield from self._use_lock(port.give, "Release", port.repeat)
            else:
                yield f"aie.objectfifo.release @{fifo}({role}, 1)"

        for fifo, record in relay.inputs:
            yield from hold(fifo, "Consume", record)
        yield from hold(relay.output, "Produce", relay.inputs[0][1])

    def _sequence(self) -> Iterator[str]:
        waits: dict[Channel | str, str] = {}
        for step in self._design.sequence or ():
            if isinstance(step, Await):
                yield waits[step.channel]
            elif isinstance(step, Configure):
                task, name = step.task, step.task.channel
                if task.is_memcpy and (level := _offset_level(task.descriptors[0])) is not None:
                    waits[name] = f"aiex.npu.dma_wait {{symbol = @{name}}}"
                    yield from self._memcpy(task, level)
                else:
                    waits[name] = f"aiex.dma_await_task(%{name})"
                    yield from self._task(task)

    def _memcpy(self, task: Task, level: int) -> Iterator[str]:
        (descriptor,) = task.descriptors
        sizes, strides = map(list, zip(*_with_iteration(descriptor), strict=True))
        offsets = [0] * 4
        if descriptor.offset:
            offsets[level], strides[level] = descriptor.offset, 1
        attributes = _attributes(
            f"id = {descriptor.id} : i64", task.issues_token and "issue_token = true", f"metadata = @{task.channel}"
        )
        operands = f"%{descriptor.buffer.name}{offsets}{sizes}{strides}"
        yield f"aiex.npu.dma_memcpy_nd({operands}){attributes} : {_type(descriptor.buffer.type)}"

    def _task(self, task: Task) -> Iterator[str]:
        (descriptor,) = task.descriptors
        attributes = _attributes(
            task.issues_token and "issue_token = true", task.runs > 1 and f"repeat_count = {task.runs - 1} : i32"
        )
        body = [*self._descriptor(descriptor, _with_iteration(descriptor)), "aie.end"]
        yield _block(f"%{task.channel} = aiex.dma_configure_task_for @{task.channel}", body, attributes)
        yield f"aiex.dma_start_task(%{task.channel})"
