"""The host's transfers, waits and parameters."""

from typing import Any

from xdsl.ir import Region, SSAValue

from stridefuzz.backends.aie.design import AieBuffer, Descriptor, Iteration, Lock, Step, Task
from stridefuzz.backends.aie.hardware import Channel
from stridefuzz.backends.aie.problems import Unreadable, broken
from stridefuzz.backends.aie.reader.chains import follow_chain, is_part_of_descriptor
from stridefuzz.backends.aie.reader.declarations import tile_at
from stridefuzz.backends.aie.reader.frames import Action, Frame, HostMemory
from stridefuzz.backends.aie.reader.programs import BodyCompiler
from stridefuzz.backends.aie.reader.syntax import INDEX, DesignParser, Number, Statement, handles, statement
from stridefuzz.backends.aie.rules import require_channel
from stridefuzz.backends.aie.steps import Await, Configure, Free, SetLock, Start, WriteWord


def host_step(make: Any) -> Statement:
    """An operation that adds the steps which `make` gives for a frame."""
    return statement(Action("host", lambda frame: frame.steps.extend(make(frame))))


@handles("aiex.npu.dma_memcpy_nd")
def _memcpy(parser: DesignParser) -> Statement:
    line = parser.line
    parser.expects("(")
    # Until 2025 the operands began with a column and a row, which nothing used.
    while not parser.sees("%"):
        parser.integer()
        parser.expects(",")
    memory = parser.value()
    lists = [parser.listed("[]", parser.number) for _ in range(3)]
    if any(len(numbers) != 4 for numbers in lists):
        parser.fail("dma_memcpy_nd takes four offsets, four sizes and four strides")
    packet = parser.packet() if parser.skips(",", "packet", "=") else None
    parser.expects(")")
    attributes = parser.attributes()
    name, number = attributes.need("metadata", str), attributes.need("id", int)
    asks_token, burst = bool(attributes.take("issue_token", int)), attributes.take("burst_length", int, 0)
    attributes.finish()
    parser.expects(":")
    if parser.parse_type() != memory.type:
        parser.fail(f"the buffer has the type {memory.type}")

    def steps(frame: Frame) -> list[Step]:
        offsets, sizes, strides = ([frame.number(number) for number in numbers] for numbers in lists)
        if not isinstance(frame[memory], HostMemory):
            raise Unreadable("dma_memcpy_nd needs an argument of the sequence", line)
        buffer, offset = frame[memory]
        offset += sum(index * stride for index, stride in zip(offsets, strides, strict=True))
        dims = tuple(zip(sizes, strides, strict=True))
        descriptor = Descriptor(buffer, offset, sizes[1] * sizes[2] * sizes[3], dims, line=line, id=number)
        descriptor.packet, descriptor.burst = packet, burst
        _take_iteration(descriptor)
        task = Task(name, [descriptor], None, line, sizes[0], asks_token, is_memcpy=True)
        return [Configure(task), Start(task, line)]

    return host_step(steps)


def _take_iteration(descriptor: Descriptor) -> None:
    """In what the host writes, a fourth dimension is the iteration."""
    if len(descriptor.dims) == 4 and not descriptor.iteration:
        descriptor.iteration, descriptor.dims = Iteration(*descriptor.dims[0]), descriptor.dims[1:]
        if len(descriptor.padding) == 4 and not any(descriptor.padding[0]):
            descriptor.padding = descriptor.padding[1:]


@handles("aiex.npu.dma_wait")
def _wait(parser: DesignParser) -> Statement:
    attributes = parser.attributes()
    step = Await(attributes.need("symbol", str), parser.line)
    attributes.finish()
    return host_step(lambda frame: [step])


def skip_types(parser: DesignParser) -> None:
    if parser.skips(":"):
        parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)


@handles("aiex.npu.sync")
def _sync(parser: DesignParser) -> Statement:
    names, line = ("column", "row", "direction", "channel", "column_num", "row_num"), parser.line
    if parser.sees("("):
        numbers = parser.listed("()", parser.number)
        skip_types(parser)
    else:
        attributes = parser.attributes()
        numbers = [attributes.need(name, int) for name in names]
        attributes.finish()
    if len(numbers) != len(names):
        parser.fail(f"a sync takes {', '.join(names)}")

    def steps(frame: Frame) -> list[Step]:
        column, row, sends, number, columns, rows = map(frame.number, numbers)
        parser.line, direction = line, ("MM2S" if sends else "S2MM")
        tiles = (tile_at(parser, x, y) for x in range(column, column + columns) for y in range(row, row + rows))
        channels = (Channel(tile, direction, number) for tile in tiles)  # type: ignore[arg-type]
        return [Await(require_channel(parser.design, channel, line), line) for channel in channels]

    return host_step(steps)


@handles("aiex.npu.rtp_write")
def _parameter(parser: DesignParser) -> Statement:
    parser.expects("(")
    name, line = parser.symbol(), parser.line
    parser.expects(",")
    index = parser.number()
    parser.expects(",")
    value = parser.number()
    parser.expects(")")
    parser.attributes().finish()
    skip_types(parser)

    def steps(frame: Frame) -> list[Step]:
        if not isinstance(buffer := parser.symbols.get(name), AieBuffer):
            raise Unreadable(f"@{name} is no buffer", line)
        return [WriteWord(buffer, frame.number(index), frame.number(value), line)]

    return host_step(steps)


@handles("aiex.set_lock")
def _set_lock(parser: DesignParser) -> Statement:
    parser.expects("(")
    lock, line = parser.named(Lock), parser.line
    parser.expects(",")
    value = parser.number()
    parser.expects(")")
    return host_step(lambda frame: [SetLock(lock, frame.number(value), line)])


@handles("aiex.dma_configure_task", "aiex.dma_configure_task_for")
def _configure(parser: DesignParser) -> Statement:
    channel: Channel | str
    packet = None
    if parser.op_name.endswith("_for"):
        channel = parser.symbol()
    else:
        parser.expects("(")
        channel = parser.channel()
        packet = parser.packet() if parser.skips(",") else None
        parser.expects(")")
    repeats: Number | None = parser.number() if parser.skips("repeat") else None
    skip_types(parser)
    if parser.sees("bd_id"):
        parser.not_modelled("a descriptor id that is computed at run time")
    body, line = parser.parse_region(), parser.line
    attributes = parser.attributes()
    issues_token, written_repeats = bool(attributes.take("issue_token", int)), attributes.take("repeat_count", int, 0)
    packet = attributes.take("packet", int, packet)
    fill = attributes.take("pad_value", int, 0) % (1 << 32)
    attributes.finish()
    op = statement(results=[INDEX], regions=[body])
    compute = _arithmetic(parser, body)

    def configure(frame: Frame) -> None:
        for step in compute:
            step(frame)
        runs = frame.number(written_repeats if repeats is None else repeats) + 1
        task = Task(channel, [], None, line, runs, issues_token, fill)
        follow_chain(parser, task, body.first_block, frame.resolve, {})
        if not task.descriptors:
            raise broken("a task needs a descriptor", line)
        for descriptor in task.descriptors:
            if descriptor.iteration:
                raise broken("in a task, the iteration is written as a fourth dimension", descriptor.line)
            _take_iteration(descriptor)
            if descriptor.packet is None:
                descriptor.packet = parser.design.shim_packets.get(str(channel)) if packet is None else packet
        frame[op.results[0]] = task
        frame.steps.append(Configure(task))

    op.meaning = Action("host", configure)
    return op


def _arithmetic(parser: DesignParser, body: Region) -> list[Any]:
    """The steps that compute the numbers in a task's descriptors."""
    ops = [op for block in body.blocks for op in block.ops if not is_part_of_descriptor(op)]
    return [step for op in ops if (step := BodyCompiler(parser, "host").step(op))]


@handles("aiex.dma_start_task", "aiex.dma_await_task", "aiex.dma_free_task")
def _use_task(parser: DesignParser) -> Statement:
    verb, line = parser.op_name.split("_")[1], parser.line
    handles: list[SSAValue] = parser.listed("()", parser.value)
    parser.attributes().finish()

    def steps(frame: Frame) -> list[Step]:
        tasks = [frame[handle] for handle in handles]
        if not all(isinstance(task, Task) for task in tasks):
            raise Unreadable("expected a task", line)
        if verb == "start":
            return [Start(task, line) for task in tasks]
        if verb == "await" and not all(task.issues_token for task in tasks):
            raise broken("a task can be awaited only if it has issue_token = true", line)
        waits = [Await(task.channel, line) for task in tasks if verb == "await"]
        return [*waits, *(Free(task, line, verb == "await") for task in tasks)]

    return host_step(steps)
