"""From text to a design."""

from functools import cache

from xdsl.context import Context
from xdsl.dialects import arith, builtin, func, math
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError

from stridefuzz.backends.aie.design import Design
from stridefuzz.backends.aie.problems import Unreadable
from stridefuzz.backends.aie.reader import arithmetic, fifos, indices, memrefs, placement, programs, sequence  # noqa: F401
from stridefuzz.backends.aie.reader.declarations import require_declarations
from stridefuzz.backends.aie.reader.syntax import HANDLERS, DesignParser, Handler, Statement
from stridefuzz.oracles.case.dma import Era
from stridefuzz.oracles.case.errors import BadInput

MOST_CHARACTERS = 16 << 20


def read_design(text: str, source: str, era: Era | None = None) -> Design:
    """Raises `BadInput` for what cannot be read or is not modelled, and `RulesBroken` for what cannot exist.

    Without `era`, the design is of the year whose spelling it has.
    """
    if len(text) > MOST_CHARACTERS:
        raise BadInput(f"{source}: the design is longer than the limit of {MOST_CHARACTERS >> 20} MiB")
    parser = None
    try:
        parser = DesignParser(_context(), text, source)
        module = parser.parse_module()
        if parser.device is None:
            raise BadInput(f"{source}: there is no aie.device in it")
        require_declarations(parser, module)
        _verify(parser)
        parser.functions = {op.sym_name.data: op for op in parser.lines if isinstance(op, func.FuncOp)}
        _refuse_host_functions(parser)
        for finish in parser.deferred:
            finish()
    except ParseError as error:
        raise BadInput(f"{source}:{text.count(chr(10), 0, error.span.start) + 1}: syntax error: {error.msg}") from None
    except Unreadable as error:
        raise error.at(source) from None
    except RecursionError:
        raise BadInput(f"{source}: the design is nested too deeply") from None
    parser.device.era = era or (2026 if parser.is_spelt_as_2026 else 2025)
    return parser.device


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
    for op in (op for function in parser.functions.values() for op in function.walk()):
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
