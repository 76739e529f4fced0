"""The parser of a design, and the pieces of syntax that several operations share."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct, field
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from xdsl.ir import Attribute, Operation, OpTraits, Region, SSAValue

from stridefuzz.backends.aie.design import AieBuffer, Design, Lock, MemRef
from stridefuzz.backends.aie.hardware import MOST_PACKET_ID, MOST_PACKET_TYPE, Channel, Direction, Tile
from stridefuzz.backends.aie.problems import broken
from stridefuzz.backends.aie.reader.tokens import LineParser
from stridefuzz.backends.mlir import BY_NAME
from stridefuzz.oracles.case.buffer import MAX_BYTES
from stridefuzz.oracles.case.dtypes import DType

T = TypeVar("T")
_NOUNS: dict[type, str] = {Tile: "tile", AieBuffer: "buffer", Lock: "lock"}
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


class HostProgram(NamedTuple):
    name: str
    body: Region
    #: The names of its arguments.
    arguments: list[str]
    line: int


class DeviceScope(Struct, eq=False):
    """One `aie.device`, and the names that hold within it."""

    name: str
    design: Design
    symbols: dict[str, AieBuffer | Lock]
    op: Operation | None = None
    sequences: dict[str, HostProgram] = {}
    functions: dict[str, func.FuncOp] = {}
    #: What must wait until the whole file has been read.
    deferred: list[Callable[[], None]] = []
    tiles_taken: Counter[Tile] = field(default_factory=Counter)


class DesignParser(LineParser):
    def __init__(self, context: Context, text: str, source: str) -> None:
        super().__init__(context, text, source)
        self.devices: dict[str, DeviceScope] = {}
        #: The device that is being read, or that the sequence being followed has loaded.
        self.scope: DeviceScope | None = None
        self.declared: dict[SSAValue, Tile | AieBuffer | Lock] = {}
        self._outer_symbols: dict[str, AieBuffer | Lock] = {}
        #: The device and the name of each sequence that another one runs.
        self.called: set[tuple[str, str]] = set()
        #: The buffers that descriptors name.
        self.transferred: set[object] = set()
        self.notes: list[str] = []
        self.is_spelt_as_2026 = False

    @property
    def device(self) -> DeviceScope:
        return self.scope or self.fail(f"{self.op_name} must be inside aie.device")

    @property
    def design(self) -> Design:
        return self.device.design

    @property
    def symbols(self) -> dict[str, AieBuffer | Lock]:
        return self.scope.symbols if self.scope else self._outer_symbols

    def channel(self) -> Channel:
        """A tile, a direction and a number."""
        tile = self.named(Tile)
        self.expects(",")
        direction = self.direction()
        self.expects(",")
        return Channel(tile, direction, self.integer())

    def direction(self) -> Direction:
        return "MM2S" if self.word("MM2S", "S2MM") == "MM2S" else "S2MM"

    def number(self) -> Number:
        return self.integer_value() if self.sees("%") else self.integer()

    def integer_value(self) -> SSAValue:
        value = self.value()
        is_integer = isinstance(value.type, builtin.IntegerType | builtin.IndexType) and value not in self.declared
        return value if is_integer else self.fail("expected an integer")

    def named(self, kind: type[T]) -> T:
        """A tile, buffer or lock, by its value or its symbol."""
        found = self.symbols.get(self.symbol()) if self.sees("@") else self.declared.get(self.value())
        return found if isinstance(found, kind) else self.fail(f"expected a {_NOUNS[kind]} that the device declares")

    def declare(self, thing: Tile | AieBuffer | Lock, type: Attribute = INDEX) -> Statement:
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
        dtype = BY_NAME.get("i32" if type == INDEX else str(type).removeprefix("s"))
        return dtype if dtype and dtype.bits >= 8 else self.not_modelled(f"the type {type}")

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

        def entry() -> tuple[str, int]:
            name = self.word(*names)
            self.expects("=")
            return name, self.integer()

        given = dict(self.listed("<>", entry))
        return tuple(given.get(name, 0) for name in names)

    def pairs(self, *names: str) -> tuple[tuple[int, int], ...]:
        return tuple((first, second) for first, second in self.listed("[]", lambda: self.fields(*names)))

    def dims(self) -> tuple[tuple[int, int], ...]:
        return self.pairs("size", "stride")

    def padding(self) -> tuple[tuple[int, int], ...]:
        return self.pairs("const_pad_before", "const_pad_after")

    def packet(self) -> int:
        self.skips("#aie.packet_info")
        return self.packet_id(*self.fields("pkt_id", "pkt_type"))

    def packet_id(self, number: int, type: int = 0) -> int:
        for what, value, most in (("id", number, MOST_PACKET_ID), ("type", type, MOST_PACKET_TYPE)):
            if not 0 <= value <= most:
                raise broken(f"a packet's {what} is from 0 to {most}, not {value}", self.line)
        return number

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
        if self.sees("#aie.packet_info"):
            return self.packet()
        if self.sees("#") and "." in self.upcoming:
            self.not_modelled(f"the attribute {self.upcoming}")
        return plain(self.parse_attribute())


def plain(attribute: Attribute) -> Any:
    """A built-in attribute as a Python value."""
    if isinstance(attribute, builtin.IntegerAttr):
        return attribute.value.data
    if isinstance(attribute, builtin.SymbolRefAttr):
        return attribute.root_reference.data
    if isinstance(attribute, builtin.ArrayAttr):
        return [plain(element) for element in attribute.data]
    if isinstance(attribute, builtin.DenseArrayBase):
        return list(attribute.get_values())
    return attribute.data if isinstance(attribute, builtin.StringAttr) else attribute
