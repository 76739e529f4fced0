"""The parser, and the pieces of syntax that several operations share."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from xdsl.ir import Attribute, Operation, OpTraits, Region, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.exceptions import ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind

from stridefuzz.backends.aie.design import Buffer, Design, Lock, MemRef, RulesBroken, Unreadable
from stridefuzz.backends.aie.hardware import Direction, Tile
from stridefuzz.oracles.case.buffer import MAX_BYTES
from stridefuzz.oracles.case.dtypes import DTYPES, DType

T = TypeVar("T")
#: A number that is written in place, or computed.
Number = int | SSAValue
INDEX = builtin.IndexType()


class Statement(Operation):
    """An operation whose syntax is ours. Its `meaning` is for whatever holds it; a declaration has none."""

    name = "statement"
    traits = OpTraits(lambda: ())
    meaning: Any = None


#: Parses the rest of an operation, once its name has been read.
Handler = Callable[["DesignParser"], Statement]
HANDLERS: dict[str, Handler] = {}


def handles(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


def statement(meaning: object = None, results: Sequence[Attribute] = (), regions: Sequence[Region] = ()) -> Statement:
    op = Statement.create(result_types=results, regions=regions)
    op.meaning = meaning
    return op


class Attributes:
    """An operation's attributes. One that nobody takes is an error, unless it is 0, false or empty."""

    def __init__(self, parser: "DesignParser", values: dict[str, Any]) -> None:
        self._parser, self._values = parser, values

    def take(self, name: str, kind: type[T], default: Any = None) -> T:
        value = self._values.pop(name, default)
        if value is not default and not isinstance(value, kind):
            self._parser.fail(f"the attribute {name} has a value of the wrong kind")
        return value

    def need(self, name: str, kind: type[T]) -> T:
        if name not in self._values:
            self._parser.fail(f"{self._parser.op_name} needs the attribute {name}")
        return self.take(name, kind)

    def finish(self, *harmless: str) -> None:
        for name, value in self._values.items():
            if value and name not in harmless:
                self._parser.not_modelled(f"the attribute {name} of {self._parser.op_name}")


class DesignParser(Parser):
    def __init__(self, context: Context, text: str, source: str) -> None:
        super().__init__(context, text, source)
        self.text, self.source = text, source
        self._newlines = [found.start() for found in re.finditer("\n", text)]
        #: The line and the name of the operation that is being read, and those of all that have been.
        self.line, self.op_name, self.result_name = 1, "", ""
        self.lines: dict[Operation, int] = {}
        self.names: dict[Operation, str] = {}
        self.device: Design | None = None
        self.declared: dict[SSAValue, Tile | Buffer | Lock] = {}
        self.symbols: dict[str, Buffer | Lock] = {}
        #: What must wait until the whole device has been read.
        self.deferred: list[Callable[[], None]] = []
        self.tiles_taken: Counter[Tile] = Counter()
        self.functions: dict[str, func.FuncOp] = {}
        self.is_spelt_as_2026 = False

    def parse_operation(self) -> Operation:
        outer, first = (self.line, self.op_name, self.result_name), self._current_token
        self.line, self.result_name = self.line_at(self.pos), first.text[1:] if first.text[0] == "%" else ""
        try:
            op = super().parse_operation()
        except (ParseError, Unreadable, RulesBroken, RecursionError):
            raise
        except Exception as error:
            # xDSL's operations check their operands as they are built, with exceptions of any kind.
            self.fail(f"{self.op_name}: {error}")
        self.lines[op], self.names[op] = self.line, self.op_name
        self.line, self.op_name, self.result_name = outer
        return op

    def _get_op_by_name(self, name: str) -> type[Operation]:
        self.op_name = name
        return self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack) or self.not_modelled(name)

    def resolve_operand(self, operand: UnresolvedOperand, type: Any) -> Any:
        if operand.operand_name not in self.ssa_values:
            self.fail(f"{operand.span.text} is not defined")
        return super().resolve_operand(operand, type)

    def parse_comma_separated_list(self, delimiter: Any, parse: Callable[[], T], *more: Any, **named: Any) -> list[T]:
        # A loop that carries no values is written with no list of them, which xDSL insists on.
        if self.op_name == "scf.while" and self.sees(":"):
            return []
        return super().parse_comma_separated_list(delimiter, parse, *more, **named)

    def parse_identifier(self, *, context_msg: str = "") -> str:
        # MLIR also takes a keyword in quotes, as in `arith.cmpi "eq"`.
        return self.parse_optional_str_literal() or super().parse_identifier(context_msg=context_msg)

    def line_at(self, position: int) -> int:
        return bisect(self._newlines, position - 1) + 1

    def fail(self, text: str) -> NoReturn:
        raise Unreadable(text, self.line)

    def not_modelled(self, what: str) -> NoReturn:
        self.fail(f"{what} is not modelled")

    @property
    def design(self) -> Design:
        return self.device or self.fail(f"{self.op_name} must be inside aie.device")

    def sees(self, start: str) -> bool:
        return self._current_token.text.startswith(start)

    def skips(self, *texts: str) -> bool:
        """Takes the tokens `texts` if the first of them is next."""
        if self._current_token.text != texts[0]:
            return False
        self.expects(*texts)
        return True

    def expects(self, *texts: str) -> None:
        for text in texts:
            self.parse_characters(text)

    def listed(self, brackets: str, item: Callable[[], T]) -> list[T]:
        delimiter = next(known for known in self.Delimiter if known.value == tuple(brackets))
        return self.parse_comma_separated_list(delimiter, item)

    def integer(self) -> int:
        return self.parse_integer(allow_boolean=False)

    def word(self, *options: str) -> str:
        word = self.parse_identifier_or_str_literal()
        return word if word in options or not options else self.fail(f"expected {' or '.join(options)}, not {word}")

    def direction(self) -> Direction:
        return "MM2S" if self.word("MM2S", "S2MM") == "MM2S" else "S2MM"

    def symbol(self) -> str:
        return self.parse_symbol_name().data

    def value(self) -> SSAValue:
        operand = self.parse_unresolved_operand()
        values = self.ssa_values.get(operand.operand_name, ())
        return (
            values[operand.index] if operand.index < len(values) else self.fail(f"{operand.span.text} is not defined")
        )

    def number(self) -> Number:
        return self.integer_value() if self.sees("%") else self.integer()

    def integer_value(self) -> SSAValue:
        value = self.value()
        is_integer = isinstance(value.type, builtin.IntegerType | builtin.IndexType) and value not in self.declared
        return value if is_integer else self.fail("expected an integer")

    def named(self, kind: type[T]) -> T:
        """A tile, buffer or lock, by its value or its symbol."""
        found = self.symbols.get(self.symbol()) if self.sees("@") else self.declared.get(self.value())
        return found if isinstance(found, kind) else self.fail(f"expected a {kind.__name__.lower()}")

    def declare(self, thing: Tile | Buffer | Lock, type: Attribute = INDEX) -> Statement:
        op = statement(results=[type])
        self.declared[op.results[0]] = thing
        return op

    def constant(self, number: Number) -> Any:
        """The value of a literal, of a constant or of a declaration."""
        if isinstance(number, int) or number in self.declared:
            return self.declared.get(number, number)  # type: ignore[arg-type]
        if isinstance(number.owner, arith.ConstantOp) and isinstance(number.owner.value, builtin.IntegerAttr):
            return number.owner.value.value.data
        return self.not_modelled("a computed value in the descriptors of a tile")

    def memref(self, type: Attribute) -> MemRef:
        if not isinstance(type, builtin.MemRefType):
            self.fail(f"expected a memref type, not {type}")
        memref = MemRef(self.dtype(type.element_type), type.get_shape())
        if min(memref.shape, default=0) < 0 or not isinstance(type.layout, builtin.NoneAttr):
            self.not_modelled(f"a buffer of type {type}")
        if memref.nbytes > MAX_BYTES:
            self.fail(f"{type} is larger than the limit of {MAX_BYTES >> 20} MiB")
        return memref

    def dtype(self, type: Attribute) -> DType:
        name = "i32" if type == INDEX else str(type).lower().replace("ui", "u").removeprefix("s")
        return DTYPES[name] if name in DTYPES and DTYPES[name].bits >= 8 else self.not_modelled(f"the type {type}")

    def wrapped_type(self, wrapper: str) -> Attribute:
        """The `T` of `!aie.wrapper<T>`."""
        self.expects(f"!aie.{wrapper}", "<")
        type = self.parse_type()
        self.expects(">")
        return type

    def dense(self, type: Attribute) -> bytes:
        self.expects("dense")
        tensor = builtin.TensorType(type.element_type, type.get_shape())  # type: ignore[attr-defined]
        if tensor.element_type == INDEX:
            self.not_modelled("initial data of type index")
        return self.parse_dense_int_or_fp_elements_attr(tensor).data.data

    def fields(self, *names: str) -> tuple[int, ...]:
        """The numbers of `<name = 1, other = 2>`, in the order of `names`. Those left out are 0."""

        def field() -> tuple[str, int]:
            name = self.word(*names)
            self.expects("=")
            return name, self.integer()

        given = dict(self.listed("<>", field))
        return tuple(given.get(name, 0) for name in names)

    def pairs(self, *names: str) -> tuple[tuple[int, int], ...]:
        return tuple((first, second) for first, second in self.listed("[]", lambda: self.fields(*names)))

    def dims(self) -> tuple[tuple[int, int], ...]:
        return self.pairs("size", "stride")

    def padding(self) -> tuple[tuple[int, int], ...]:
        return self.pairs("const_pad_before", "const_pad_after")

    def packet(self) -> int:
        return self.fields("pkt_id", "pkt_type")[0]

    def attributes(self) -> Attributes:
        def entry() -> tuple[str, Any]:
            return self.word(), self._attribute() if self.skips("=") else True

        return Attributes(self, dict(self.listed("{}", entry)) if self.sees("{") else {})

    def _attribute(self) -> Any:
        if self.skips("#aie", "<", "bd_pad_layout_array"):
            padding = self.padding()
            self.expects(">")
            return padding
        if self.skips("#aie.bd_iteration"):
            return self.fields("size", "stride", "current")
        if self.skips("#aie.packet_info"):
            return self.packet()
        if self._current_token.kind == MLIRTokenKind.HASH_IDENT and "." in self._current_token.text:
            self.not_modelled(f"the attribute {self._current_token.text}")
        return plain(self.parse_attribute())


def plain(attribute: Attribute) -> Any:
    """A built-in attribute as a Python value."""
    if isinstance(attribute, builtin.IntegerAttr):
        return attribute.value.data
    if isinstance(attribute, builtin.SymbolRefAttr):
        return attribute.root_reference.data
    if isinstance(attribute, builtin.ArrayAttr):
        return [plain(element) for element in attribute.data]
    return attribute.data if isinstance(attribute, builtin.StringAttr) else attribute
