"""Descriptors, their locks and the chains that they form, in a tile's DMA or in a task of the host."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct
from xdsl.ir import Block, Operation, Region, SSAValue

from stridefuzz.backends.aie.design import AieBuffer, Descriptor, Iteration, Lock, LockUse, Task
from stridefuzz.backends.aie.hardware import CORE, MEMORY, SHIM, Channel, Direction, Tile
from stridefuzz.backends.aie.problems import Unreadable, broken
from stridefuzz.backends.aie.reader.declarations import END, is_declaration
from stridefuzz.backends.aie.reader.frames import Action, Frame, HostMemory
from stridefuzz.backends.aie.reader.syntax import INDEX, DesignParser, Number, Statement, handles, statement
from stridefuzz.backends.aie.rules import require_channel
from stridefuzz.oracles.case.dma import Dims, Padding, pattern_length

#: Gives the value of a number, or the buffer that a value stands for.
Resolve = Callable[[Number], Any]


class _LockOp(Action):
    verb: str = ""
    value: Number = 0


class _Transfer(Struct):
    buffer: SSAValue
    line: int
    offset: Number = 0
    length: Number | None = None
    sizes: list[Number] = []
    strides: list[Number] = []
    padding: Padding = ()
    iteration: Iteration | None = None
    id: int | None = None
    packet: int | None = None
    burst: int = 0
    next_id: int = 0


class _Packet(Struct):
    id: int


class _Next(Struct):
    block: Block


class _DmaStart(Struct):
    direction: Direction
    number: int
    runs: int
    fill: int
    #: The first block of its chain, or a region for each descriptor.
    chain: Block | list[Region]
    loops: bool = False


@handles("aie.use_lock")
def _use_lock(parser: DesignParser) -> Statement:
    parser.expects("(")
    lock, line = parser.named(Lock), parser.line
    parser.expects(",")
    verb = parser.word("Acquire", "AcquireGreaterEqual", "Release")
    value = parser.number() if parser.skips(",") else 1
    parser.is_spelt_as_2026 |= not isinstance(value, int)
    if parser.skips(","):
        parser.word("Blocking")
    parser.expects(")")
    parser.attributes().finish()

    def use(frame: Frame) -> Iterable[Any] | None:
        use = LockUse(lock, frame.number(value), exact=verb == "Acquire")
        if verb == "Release":
            frame.core.array.release(use, line)
            return None
        return frame.core.array.acquire(frame.core, use, line)

    return statement(_LockOp("core", use, lock=lock, verb=verb, value=value))


@handles("aie.dma_bd")
def _descriptor(parser: DesignParser) -> Statement:
    parser.expects("(")
    transfer = _Transfer(parser.value(), parser.line)
    parser.expects(":")
    if parser.parse_type() != transfer.buffer.type:
        parser.fail(f"the buffer has the type {transfer.buffer.type}")
    (_positional_clauses if parser.sees(",") else _named_clauses)(parser, transfer)
    parser.expects(")")
    attributes = parser.attributes()
    transfer.offset = attributes.take("offset", int, transfer.offset)
    transfer.length = attributes.take("len", int, transfer.length)
    transfer.id, transfer.packet = attributes.take("bd_id", int), attributes.take("packet", int)
    transfer.burst = attributes.take("burst_length", int, 0)
    if iteration := attributes.take("iteration", tuple):
        transfer.iteration = Iteration(*iteration)
    transfer.next_id = attributes.take("next_bd_id", int, 0)
    # The descriptor's own pad_value never reached the hardware.
    attributes.finish("pad_value")
    parser.transferred.add(parser.declared.get(transfer.buffer))
    return statement(transfer)


def _positional_clauses(parser: DesignParser, transfer: _Transfer) -> None:
    numbers: list[Number] = []
    dims = None
    while parser.skips(","):
        if parser.skips("pad_value", "="):
            parser.integer()
        elif not parser.sees("["):
            numbers.append(parser.number())
        elif dims is not None:
            transfer.padding = parser.padding()
        else:
            dims = parser.dims()
            transfer.sizes, transfer.strides = [size for size, _ in dims], [stride for _, stride in dims]
    if len(numbers) > 2:
        parser.fail("a descriptor takes an offset and a length, and no other numbers")
    transfer.offset, transfer.length = (numbers or [0])[0], numbers[1] if len(numbers) > 1 else None


def _named_clauses(parser: DesignParser, transfer: _Transfer) -> None:
    while not parser.sees(")"):
        parser.is_spelt_as_2026 = True
        clause = parser.word("offset", "len", "sizes", "strides", "pad", "pad_value")
        parser.skips("=")
        if clause == "pad":
            transfer.padding = parser.padding()
        elif clause in ("sizes", "strides"):
            setattr(transfer, clause, parser.listed("[]", parser.number))
        elif clause == "pad_value":
            parser.integer()
        else:
            setattr(transfer, "length" if clause == "len" else clause, parser.number())
    if len(transfer.sizes) != len(transfer.strides):
        parser.fail("a descriptor needs as many strides as sizes")


@handles("aie.dma_bd_packet")
def _packet(parser: DesignParser) -> Statement:
    numbers = parser.listed("()", parser.integer)
    if len(numbers) != 2:
        parser.fail("expected a packet's type and id")
    return statement(_Packet(parser.packet_id(numbers[1], numbers[0])))


@handles("aie.next_bd")
def _next(parser: DesignParser) -> Statement:
    return statement(_Next(parser.parse_successor()))


@handles("aie.dma_start", "aie.dma")
def _start(parser: DesignParser) -> Statement:
    parser.expects("(")
    direction = parser.direction()
    parser.expects(",")
    number, first, repeats = parser.integer(), None, 0
    if parser.op_name.endswith("dma_start"):
        parser.expects(",")
        first = parser.parse_successor()
        parser.expects(",")
        parser.parse_successor()
        repeats = parser.integer() if parser.skips(",", "repeat_count", "=") else 0
    parser.expects(")")
    attributes = parser.attributes()
    runs, fill = attributes.take("repeat_count", int, repeats) + 1, attributes.take("pad_value", int, 0) % (1 << 32)
    loops = bool(attributes.take("loop", int, True))
    attributes.finish("sym_name")
    regions = [] if first else parser.listed("[]", parser.parse_region)
    return statement(_DmaStart(direction, number, runs, fill, first or regions, loops), [INDEX], regions)


@handles("aie.mem", "aie.memtile_dma", "aie.shim_dma")
def _tile_dma(parser: DesignParser) -> Statement:
    kind = {"mem": CORE, "memtile_dma": MEMORY, "shim_dma": SHIM}[parser.op_name.rpartition(".")[2]]
    parser.expects("(")
    tile = parser.named(Tile)
    parser.expects(")")
    body = parser.parse_region()
    parser.attributes().finish()
    if parser.design.device.rows[tile.row] is not kind:
        raise broken(f"{parser.op_name} is for a {kind.name}, which {tile} is not", parser.line)
    for transfer in (getattr(op, "meaning", None) for op in body.walk()):
        if isinstance(transfer, _Transfer) and not 0 <= transfer.next_id < kind.descriptors:
            raise broken(f"a {kind.name} has no descriptor {transfer.next_id} to go on with", transfer.line)
    # Chains may share blocks, and then share those descriptors.
    built: dict[Block, Descriptor | None] = {}
    for op in (op for block in body.blocks for op in block.ops):
        start = getattr(op, "meaning", None)
        if isinstance(start, _DmaStart):
            task = Task(Channel(tile, start.direction, start.number), [], None, parser.lines[op], start.runs)
            task.fill = start.fill
            require_channel(parser.design, Channel(tile, start.direction, start.number), task.line)
            if not isinstance(start.chain, Block) and len(body.blocks) > 1:
                raise broken("aie.dma cannot share a tile with chains of blocks", task.line)
            if isinstance(start.chain, Block):
                follow_chain(parser, task, start.chain, parser.constant, built)
            else:
                blocks = [block for region in start.chain for block in region.blocks]
                task.descriptors = [found for block in blocks if (found := _build(parser, block, parser.constant))]
                task.loop_to = 0 if start.loops else None
            if task.descriptors:
                parser.design.tasks.append(task)
        elif not _belongs_in_chain(op):
            raise Unreadable(f"{parser.names[op]} is not modelled among descriptors", parser.lines[op])
    return statement(results=[INDEX], regions=[body])


def is_part_of_descriptor(op: Operation) -> bool:
    return isinstance(getattr(op, "meaning", None), _LockOp | _Transfer | _Packet | _Next)


def _belongs_in_chain(op: Operation) -> bool:
    return is_declaration(op) or is_part_of_descriptor(op)


def follow_chain(
    parser: DesignParser, task: Task, block: Block | None, resolve: Resolve, built: dict[Block, Descriptor | None]
) -> None:
    """Gives `task` the descriptors from `block` on."""
    positions: dict[Block, int] = {}
    while block is not None and block not in positions:
        positions[block] = len(task.descriptors)
        if block not in built:
            built[block] = _build(parser, block, resolve)
        if not (descriptor := built[block]):
            return
        task.descriptors.append(descriptor)
        last = getattr(block.last_op, "meaning", END)
        block = last.block if isinstance(last, _Next) else None
    task.loop_to = None if block is None else positions[block]


def _build(parser: DesignParser, block: Block, resolve: Resolve) -> Descriptor | None:
    meanings = [(op.meaning, parser.lines[op]) for op in block.ops if isinstance(op, Statement)]
    transfers = [meaning for meaning, _ in meanings if isinstance(meaning, _Transfer)]
    uses = [(meaning, line) for meaning, line in meanings if isinstance(meaning, _LockOp)]
    if not transfers and not uses:
        return None
    if len(transfers) != 1:
        raise broken("a block of a chain holds exactly one aie.dma_bd", meanings[0][1])
    (transfer,) = transfers
    buffer, start = resolve(transfer.buffer), 0
    if isinstance(buffer, HostMemory):
        buffer, start = buffer
    if not isinstance(buffer, AieBuffer):
        raise Unreadable("a descriptor needs a buffer or an argument of the sequence", transfer.line)
    dims: Dims = tuple(zip(map(resolve, transfer.sizes), map(resolve, transfer.strides), strict=True))
    # The host's descriptors, which alone are resolved otherwise, take their length from their pattern.
    whole = pattern_length(dims[-3:]) if dims and resolve != parser.constant else transfer.buffer.type.element_count()  # type: ignore[attr-defined]
    if whole < 0 and transfer.length is None:
        raise Unreadable("a descriptor of a memref<?xT> needs a length", transfer.line)
    length = whole if transfer.length is None else resolve(transfer.length)
    descriptor = Descriptor(buffer, start + resolve(transfer.offset), length, dims, transfer.padding)
    descriptor.line = transfer.line
    descriptor.iteration, descriptor.id, descriptor.burst = transfer.iteration, transfer.id, transfer.burst
    descriptor.packet = next((meaning.id for meaning, _ in meanings if isinstance(meaning, _Packet)), transfer.packet)
    for use, line in uses:
        assert use.lock
        field = "release" if use.verb == "Release" else "acquire"
        if getattr(descriptor, field):
            raise broken(f"a descriptor can {field} only one lock", line)
        setattr(descriptor, field, LockUse(use.lock, resolve(use.value), exact=use.verb == "Acquire"))
    return descriptor
