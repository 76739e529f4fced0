"""From text to a design."""

from functools import cache
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import arith, builtin, func, math
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError

from stridefuzz.backends.aie.design import Design
from stridefuzz.backends.aie.problems import Unreadable
from stridefuzz.backends.aie.reader import (  # noqa: F401
    arithmetic,
    fifos,
    indices,
    memrefs,
    placement,
    programs,
    register_writes,
    routes,
)
from stridefuzz.backends.aie.reader.declarations import require_declarations
from stridefuzz.backends.aie.reader.devices import Entry, follow
from stridefuzz.backends.aie.reader.steering import first_steered_line
from stridefuzz.backends.aie.reader.syntax import HANDLERS, DesignParser, Handler, Statement
from stridefuzz.oracles.case.dma import Era
from stridefuzz.oracles.case.errors import BadInput

MOST_CHARACTERS = 16 << 20


class Choice(NamedTuple):
    """What to run, in a file with several devices or sequences."""

    device: str | None = None
    sequence: str | None = None
    #: For each scalar argument that is given, its position and its value.
    scalars: tuple[tuple[int, object], ...] = ()


def read_design(text: str, source: str, era: Era | None = None, choice: Choice = Choice()) -> Design:  # noqa: B008
    """The one design that is meant; see `read_designs`."""
    designs = read_designs(text, source, era, choice)
    runnable = [design for design in designs if design.sequence is not None] or designs[:1]
    if len(runnable) > 1:
        raise BadInput(f"{source} has several sequences; choose one of {', '.join(each.name for each in runnable)}")
    return runnable[0]


def read_designs(text: str, source: str, era: Era | None, choice: Choice) -> list[Design]:
    """One for each chosen sequence that no other runs, and then one for each chosen device that none of these use.

    Without `era`, they are of the year whose spelling the text has. Raises `BadInput` for what cannot be read or is not
    modelled, and `RulesBroken` for what cannot exist.
    """
    if len(text) > MOST_CHARACTERS:
        raise BadInput(f"{source}: the design is longer than the limit of {MOST_CHARACTERS >> 20} MiB")
    try:
        parser = DesignParser(_context(), text, source)
        module = parser.parse_module()
        if not parser.devices:
            raise BadInput(f"{source}: there is no aie.device in it")
        require_declarations(parser, module)
        _verify(parser)
        for device in parser.devices.values():
            parser.scope = device
            parser.design.era = era or (2026 if parser.is_spelt_as_2026 else 2025)
            _finish_device(parser)
        return _chosen(parser, choice)
    except ParseError as error:
        line = error.span.input.content.count("\n", 0, error.span.start) + 1
        raise BadInput(f"{source}:{line}: syntax error: {error.msg}") from None
    except Unreadable as error:
        raise error.at(source) from None
    except RecursionError:
        raise BadInput(f"{source}: the design is nested too deeply") from None


def _finish_device(parser: DesignParser) -> None:
    device = parser.device
    assert device.op
    functions = [op for op in parser.lines if isinstance(op, func.FuncOp)]
    outer = [op for op in functions if isinstance(op.parent_op(), builtin.ModuleOp)]
    device.functions = {op.sym_name.data: op for op in outer + [op for op in functions if op.parent_op() is device.op]}
    _refuse_host_functions(parser)
    for finish in device.deferred:
        finish()
    if device.design.calls:
        ops = [op for holder in (device.op, *outer) for op in holder.walk()]
        device.design.steered_at = first_steered_line(parser, ops)


def _chosen(parser: DesignParser, choice: Choice) -> list[Design]:
    device_name, sequence_name = (name and name.removeprefix("@") for name in choice[:2])
    devices = [device for device in parser.devices.values() if device_name in (None, device.name)]
    if not devices:
        raise Unreadable(f"there is no device @{device_name}, only @{', @'.join(parser.devices)}", 0)
    every = [Entry(device, sequence) for device in devices for sequence in device.sequences.values()]
    entries = [entry for entry in every if sequence_name in (None, entry.sequence.name)]
    if sequence_name and not entries:
        raise Unreadable(f"there is no sequence @{sequence_name}" + "".join(f"; there is {each}" for each in every), 0)
    entries = [entry for entry in entries if (entry.device.name, entry.sequence.name) not in parser.called] or entries
    designs = [follow(parser, entry, dict(choice.scalars)) for entry in entries]
    used = {phase.name for design in designs for phase in design.phases}
    for design, entry in zip(designs, entries, strict=True):
        design.name = str(entry)
    return designs + [device.design for device in devices if device.name not in used and not sequence_name]


def _verify(parser: DesignParser) -> None:
    """Calls are checked as they are compiled, since xDSL does not know aie.device for a table of symbols."""
    for op, line in parser.lines.items():
        if not isinstance(op, Statement | builtin.ModuleOp | func.CallOp):
            try:
                op.get_irdl_definition().verify(op)  # type: ignore[attr-defined]
                op.verify_()
            except Exception as error:
                raise Unreadable(f"{op.name}: {str(error).strip().splitlines()[-1]}", line) from None


def _refuse_host_functions(parser: DesignParser) -> None:
    """The host's sequence was once a function. No core calls it, so it would be passed over in silence."""
    for op in (op for function in parser.device.functions.values() for op in function.walk()):
        if parser.names.get(op, "").startswith("aiex."):
            raise Unreadable(f"{parser.names[op]} is not modelled outside a runtime sequence", parser.lines[op])


def _operation(name: str, handler: Handler) -> type[Operation]:
    def parse(cls: type, parser: Parser) -> Operation:
        assert isinstance(parser, DesignParser)
        return handler(parser)

    def create(cls: type, /, **parts: object) -> Operation:
        raise NotImplementedError(f"the generic form of {name} is not modelled; print the design in its custom form")

    return type(name, (Operation,), {"name": name, "parse": classmethod(parse), "create": classmethod(create)})


@cache
def _context() -> Context:
    """Knows only what is modelled, so that anything else is named where it stands."""
    context = Context()
    context.load_dialect(builtin.Builtin)
    computing = [op for dialect in (arith.Arith, math.Math) for op in dialect.operations if op.name in arithmetic.NAMES]
    ours = [_operation(name, handler) for name, handler in HANDLERS.items()]
    for op in (*computing, *memrefs.OPERATIONS, *programs.OPERATIONS, *ours):
        context.load_op(op)
    for attribute in arith.Arith.attributes:
        context.load_attr_or_type(attribute)
    return context
