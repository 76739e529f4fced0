"""The host's sequence. It depends on no data, so it is run once, on reading, into a list of steps."""

from typing import Any

from xdsl.dialects import builtin
from xdsl.ir import Region, SSAValue
from xdsl.parser import Parser

from stridefuzz.backends.aie.design import (
    AieBuffer,
    Await,
    Configure,
    Descriptor,
    Free,
    Iteration,
    Lock,
    MemRef,
    SetLock,
    Start,
    Step,
    Task,
    WriteWord,
)
from stridefuzz.backends.aie.hardware import Channel, Direction, Tile
from stridefuzz.backends.aie.problems import Unreadable, broken
from stridefuzz.backends.aie.reader.chains import follow_chain, is_part_of_descriptor
from stridefuzz.backends.aie.reader.declarations import tile_at
from stridefuzz.backends.aie.reader.frames import Action, Frame
from stridefuzz.backends.aie.reader.programs import BodyCompiler
from stridefuzz.backends.aie.reader.syntax import INDEX, DesignParser, Statement, handles, statement
from stridefuzz.oracles.case.buffer import MAX_BYTES
from stridefuzz.oracles.case.dma import last_element

MOST_STEPS = 200_000
_OPEN = (0, 0)


@handles("aiex.runtime_sequence", "aie.runtime_sequence")
def _sequence(parser: DesignParser) -> Statement:
    design, line = parser.design, parser.line
    parser.is_spelt_as_2026 |= not parser.op_name.startswith("aiex")
    if design.sequence is not None:
        parser.not_modelled("a second runtime sequence")
    parser.parse_optional_symbol_name()
    arguments = parser.listed("()", parser.parse_argument)
    steps: list[Step] = []
    design.sequence = steps
    design.arguments = [_argument(parser, argument) for argument in arguments]
    body = parser.parse_region(arguments)
    parser.declared.update(zip(body.blocks[0].args, design.arguments, strict=True))

    def run() -> None:
        frame = Frame(parser.declared, None)
        frame.steps = steps
        for turns, _ in enumerate(BodyCompiler(parser, "host").region(body)(frame)):
            if max(turns, len(steps)) > MOST_STEPS:
                raise Unreadable(f"the sequence is longer than the limit of {MOST_STEPS:,} steps", line)
        for buffer in design.arguments:
            if buffer.type.shape == _OPEN:
                buffer.type = MemRef(buffer.type.dtype, (_elements_used(buffer, steps),))
        if sum(buffer.type.nbytes for buffer in design.arguments) > MAX_BYTES:
            raise Unreadable(f"the arguments together are larger than the limit of {MAX_BYTES >> 20} MiB", line)

    parser.deferred.append(run)
    return statement(regions=[body])


def _argument(parser: DesignParser, argument: Parser.Argument) -> AieBuffer:
    type = argument.type
    if not isinstance(type, builtin.MemRefType):
        parser.not_modelled(f"an argument of type {type}")
    is_open = type.get_shape() == (builtin.DYNAMIC_INDEX,)
    memref = MemRef(parser.dtype(type.element_type), _OPEN) if is_open else parser.memref(type)
    return AieBuffer(argument.name.text, None, memref, parser.line)


def _elements_used(buffer: AieBuffer, steps: list[Step]) -> int:
    """The size that is given to a `memref<?xT>`."""
    ends = [0]
    for used in (used for step in steps if isinstance(step, Configure) for used in step.task.descriptors):
        if used.buffer is buffer:
            dims = (*(used.dims or [(used.length, 1)]), (used.iteration or (1, 0))[:2])
            ends.append(used.offset + last_element(dims) + 1)
    return max(ends)


def _step(make: Any) -> Statement:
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
        if not isinstance(buffer := frame[memory], AieBuffer):
            raise Unreadable("dma_memcpy_nd needs an argument of the sequence", line)
        offset = sum(index * stride for index, stride in zip(offsets, strides, strict=True))
        dims = tuple(zip(sizes, strides, strict=True))
        descriptor = Descriptor(buffer, offset, sizes[1] * sizes[2] * sizes[3], dims, line=line, id=number)
        descriptor.packet, descriptor.burst = packet, burst
        _take_iteration(descriptor)
        task = Task(name, [descriptor], None, line, sizes[0], asks_token, is_memcpy=True)
        return [Configure(task), Start(task, line)]

    return _step(steps)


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
    return _step(lambda frame: [step])


def _skip_types(parser: DesignParser) -> None:
    if parser.skips(":"):
        parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)


@handles("aiex.npu.sync")
def _sync(parser: DesignParser) -> Statement:
    names, line = ("column", "row", "direction", "channel", "column_num", "row_num"), parser.line
    if parser.sees("("):
        numbers = parser.listed("()", parser.number)
        _skip_types(parser)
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
        return [Await(Channel(tile, direction, number), line) for tile in tiles]  # type: ignore[arg-type]

    return _step(steps)


@handles("aiex.npu.rtp_write")
def _parameter(parser: DesignParser) -> Statement:
    parser.expects("(")
    name, line = parser.symbol(), parser.line
    parser.expects(",")
    index = parser.number()
    parser.expects(",")
    value = parser.number()
    parser.expects(")")
    _skip_types(parser)

    def steps(frame: Frame) -> list[Step]:
        if not isinstance(buffer := parser.symbols.get(name), AieBuffer):
            raise Unreadable(f"@{name} is no buffer", line)
        return [WriteWord(buffer, frame.number(index), frame.number(value), line)]

    return _step(steps)


@handles("aiex.set_lock")
def _set_lock(parser: DesignParser) -> Statement:
    parser.expects("(")
    lock, line = parser.named(Lock), parser.line
    parser.expects(",")
    value = parser.number()
    parser.expects(")")
    return _step(lambda frame: [SetLock(lock, frame.number(value), line)])


@handles("aiex.dma_configure_task", "aiex.dma_configure_task_for")
def _configure(parser: DesignParser) -> Statement:
    channel: Channel | str
    if parser.op_name.endswith("_for"):
        channel = parser.symbol()
    else:
        parser.expects("(")
        tile = parser.named(Tile)
        parser.expects(",")
        direction: Direction = parser.direction()
        parser.expects(",")
        channel = Channel(tile, direction, parser.integer())
        parser.expects(")")
    body, line = parser.parse_region(), parser.line
    attributes = parser.attributes()
    issues_token, runs = bool(attributes.take("issue_token", int)), attributes.take("repeat_count", int, 0) + 1
    fill = attributes.take("pad_value", int, 0) % (1 << 32)
    attributes.finish()
    op = statement(results=[INDEX], regions=[body])
    compute = _arithmetic(parser, body)

    def configure(frame: Frame) -> None:
        for step in compute:
            step(frame)
        task = Task(channel, [], None, line, runs, issues_token, fill)
        follow_chain(parser, task, body.first_block, frame.resolve, {})
        if not task.descriptors:
            raise broken("a task needs a descriptor", line)
        for descriptor in task.descriptors:
            _take_iteration(descriptor)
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
        return [*waits, *map(Free, tasks)]

    return _step(steps)
