"""Object FIFOs: their declarations, and what cores do with them."""

from collections.abc import Callable, Iterator
from typing import Any

from stridefuzz.backends.aie.design import AieBuffer, End, Fifo, Link, Role
from stridefuzz.backends.aie.hardware import Tile
from stridefuzz.backends.aie.problems import Unreadable, broken
from stridefuzz.backends.aie.reader.frames import Action, Frame
from stridefuzz.backends.aie.reader.syntax import INDEX, DesignParser, Statement, handles, statement


def _end(parser: DesignParser, *keywords: str) -> End:
    end = End(parser.named(Tile), 0)
    if any(parser.skips(keyword) for keyword in keywords):
        end.dims = parser.dims()
    return end


def _depth(parser: DesignParser) -> int:
    depth = parser.integer()
    if parser.skips(":"):
        parser.parse_type()
    return depth


@handles("aie.objectfifo")
def _fifo(parser: DesignParser) -> Statement:
    name = parser.symbol()
    parser.expects("(")
    producer = _end(parser, "dimensionsToStream", "toStream")
    parser.expects(",")
    consumers = parser.listed("{}", lambda: _end(parser, "dimensionsFromStream", "fromStream"))
    parser.expects(",")
    ends, lists_depths = [producer, *consumers], parser.sees("[")
    depths = parser.listed("[]", lambda: _depth(parser)) if lists_depths else [_depth(parser)] * len(ends)
    if len(depths) != len(ends) or not consumers:
        raise broken(f"@{name} needs a consumer, and one depth or a depth for each of its ends", parser.line)
    for end, depth in zip(ends, depths, strict=True):
        end.depth = depth
    parser.expects(")")
    attributes = parser.attributes()
    parser.expects(":")
    type = parser.wrapped_type("objectfifo")
    if parser.sees("->"):
        parser.not_modelled("a FIFO whose consumers take objects of another type")
    fifo = Fifo(name, parser.memref(type), producer, consumers, parser.line, lists_depths)
    fifo.padding = attributes.take("padDimensions", tuple, ())
    fifo.fill = attributes.take("padValue", int, 0) % (1 << 32)
    fifo.repeat = attributes.take("repeat_count", int)
    fifo.iterations = attributes.take("iter_count", int)
    fifo.via_dma = bool(attributes.take("via_DMA", int))
    fifo.synchronised = not attributes.take("disable_synchronization", int)
    if (side := attributes.take("via_shared_mem", int)) is not None:
        fifo.home = ends[bool(side)].tile
    if attributes.take("aie_stream", int) is not None:
        parser.not_modelled("a FIFO with an end on a core's stream port")
    pinned = [attributes.take("prod_dma_channel", int, -1), *attributes.take("cons_dma_channels", list, [])]
    if len(pinned) not in (1, len(ends)):
        raise broken(f"@{name} needs one of its cons_dma_channels for each consumer", parser.line)
    for end, number in zip(ends, pinned, strict=False):
        end.channel = number if number >= 0 else None
    attributes.finish()

    def initial() -> bytes:
        content = parser.dense(type)
        parser.expects(":")
        parser.parse_type()
        return content

    if parser.skips("="):
        fifo.initial = tuple(parser.listed("[]", initial))
    if any(other.name == name for other in parser.design.fifos):
        parser.fail(f"the symbol @{name} is defined twice")
    parser.design.fifos.append(fifo)
    return statement()


@handles("aie.objectfifo.link")
def _link(parser: DesignParser) -> Statement:
    inputs = parser.listed("[]", parser.symbol)
    parser.expects("->")
    outputs = parser.listed("[]", parser.symbol)
    parser.expects("(")
    sources, targets = [parser.listed("[]", parser.integer) if parser.sees("[") else [] for _ in range(2)]
    parser.expects(")")
    parser.attributes().finish()
    if not inputs or not outputs:
        parser.fail("a link needs FIFOs on both sides")
    parser.design.links.append(Link(inputs, outputs, tuple(sources if len(inputs) > 1 else targets), parser.line))
    return statement()


def _amend(parser: DesignParser, name: str, change: Callable[[Fifo], None]) -> Statement:
    line = parser.line

    def amend() -> None:
        fifo = next((fifo for fifo in parser.design.fifos if fifo.name == name), None)
        if fifo is None:
            raise Unreadable(f"@{name} is no FIFO", line)
        change(fifo)

    parser.device.deferred.append(amend)
    return statement()


@handles("aie.objectfifo.allocate")
def _allocate(parser: DesignParser) -> Statement:
    name = parser.symbol()
    parser.expects("(")
    tile = parser.named(Tile)
    parser.expects(")")
    line = parser.line

    def allocate(fifo: Fifo) -> None:
        if fifo.home:
            raise broken(f"@{name} is allocated twice", line)
        fifo.home = tile

    return _amend(parser, name, allocate)


@handles("aie.objectfifo.register_external_buffers")
def _external_buffers(parser: DesignParser) -> Statement:
    name = parser.symbol()
    parser.expects("(")
    tile = parser.named(Tile)
    parser.expects(",")
    buffers = tuple(parser.listed("{}", lambda: parser.named(AieBuffer)))
    parser.expects(")", ":")
    parser.listed("()", parser.parse_type)

    def register(fifo: Fifo) -> None:
        for end in (fifo.producer, *fifo.consumers):
            end.external += buffers if end.tile == tile else ()

    return _amend(parser, name, register)


def _request(parser: DesignParser) -> tuple[tuple[str, Role], int]:
    name = parser.symbol()
    parser.expects("(")
    role: Role = "Produce" if parser.word("Produce", "Consume") == "Produce" else "Consume"
    parser.expects(",")
    count = parser.integer()
    parser.expects(")")
    parser.attributes().finish()
    return (name, role), count if count >= 0 else parser.fail("the number of objects is negative")


@handles("aie.objectfifo.acquire")
def _acquire(parser: DesignParser) -> Statement:
    (port, count), line = _request(parser), parser.line
    parser.expects(":")
    if is_subview := parser.sees("!aie"):
        parser.wrapped_type("objectfifosubview")
        op = statement(results=[INDEX])
    else:
        parser.is_spelt_as_2026 = True
        op = statement(results=parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type))
        if len(op.results) != count:
            parser.fail(f"{count} objects are acquired, but {len(op.results)} types are given")

    def acquire(frame: Frame) -> Iterator[Any]:
        cursor = frame.core.cursors[port]
        yield from frame.core.acquire(cursor, count, line)
        objects = [frame.ref(cursor.object(index)) for index in range(count)]
        frame.update(zip(op.results, [objects] if is_subview else objects, strict=True))

    op.meaning = Action("core", acquire, demand=(port, count))
    return op


@handles("aie.objectfifo.subview.access")
def _access(parser: DesignParser) -> Statement:
    subview = parser.value()
    parser.expects("[")
    index = parser.integer()
    parser.expects("]", ":")
    parser.wrapped_type("objectfifosubview")
    parser.expects("->")
    op = statement(results=[parser.parse_type()])
    demand = getattr(getattr(subview.owner, "meaning", None), "demand", None)
    if demand is None or subview.type != INDEX:
        parser.fail("expected the result of aie.objectfifo.acquire")
    if not 0 <= index < demand[1]:
        raise broken(f"object {index} is accessed, but {demand[1]} are acquired", parser.line)
    op.meaning = Action("core", lambda frame: frame.set(op.results[0], frame[subview][index]))
    return op


@handles("aie.objectfifo.release")
def _release(parser: DesignParser) -> Statement:
    (port, count), line = _request(parser), parser.line

    def release(frame: Frame) -> None:
        frame.core.release(frame.core.cursors[port], count, line)

    return statement(Action("core", release, (port, 0), releases=count))
