"""The `memref` dialect, and the loads and stores of `affine`."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace
from xdsl.dialects import affine, builtin, memref
from xdsl.ir import Operation, SSAValue

from stridefuzz.backends.aie.design import AieBuffer, MemRef
from stridefuzz.backends.aie.problems import Unreadable
from stridefuzz.backends.aie.reader.frames import Action, Frame, HostMemory, Run
from stridefuzz.backends.aie.reader.syntax import DesignParser, Statement, handles, statement
from stridefuzz.backends.aie.simulator.memory import Allocation
from stridefuzz.backends.aie.simulator.refs import Ref, row_major

LOADS: tuple[type[Any], ...] = (memref.LoadOp, affine.LoadOp)
STORES: tuple[type[Any], ...] = (memref.StoreOp, affine.StoreOp)
_RESHAPES = (memref.CollapseShapeOp, memref.ExpandShapeOp)
OPERATIONS: tuple[type, ...] = (
    *LOADS,
    *STORES,
    *_RESHAPES,
    memref.SubviewOp,
    memref.ReinterpretCastOp,
    memref.ViewOp,
    memref.AllocaOp,
    memref.GetGlobalOp,
    memref.DimOp,
)

ON_HOST: tuple[type, ...] = (memref.SubviewOp, memref.ReinterpretCastOp, memref.GetGlobalOp)


def indices(op: Any) -> Callable[[Frame], Iterable[Any]]:
    """Gives the indices of a load or a store."""
    operands = tuple(op.indices)
    if isinstance(op, affine.LoadOp | affine.StoreOp):
        return lambda frame: evaluate(op.map, [frame[operand] for operand in operands])
    return lambda frame: map(frame.__getitem__, operands)


def evaluate(attribute: builtin.AffineMapAttr, values: list[Any]) -> tuple[Any, ...]:
    return attribute.data.eval(values[: attribute.data.num_dims], values[attribute.data.num_dims :])


def compile_memref(parser: DesignParser, op: Any) -> Run:
    line = parser.lines[op]
    if isinstance(op, LOADS + STORES):
        source, where = op.memref, indices(op)
        if len(op.indices) != source.type.get_num_dims() and isinstance(op, memref.LoadOp | memref.StoreOp):
            raise Unreadable(f"{source.type} needs {source.type.get_num_dims()} indices", line)
        # In memory an index has the 32 bits of a pointer.
        is_index = source.type.element_type == builtin.IndexType()

        def load(frame: Frame) -> None:
            ref = frame[source]
            value = ref.load(ref.position(where(frame)), frame.core.memories, frame.accessor(line))
            frame[op.results[0]] = value.astype("i8") if is_index else value

        def store(frame: Frame) -> None:
            ref, value = frame[source], frame[op.value]
            value = value.astype("i4") if is_index else value
            ref.store(ref.position(where(frame)), value, frame.core.memories, frame.accessor(line))

        return load if isinstance(op, LOADS) else store
    make, result = _maker(parser, op), op.results[0]
    return lambda frame: frame.set(result, make(frame))


def _mixed(frame: Frame, static: builtin.DenseArrayBase[builtin.I64], dynamic: Iterable[SSAValue]) -> tuple[int, ...]:
    values = iter(dynamic)
    return tuple(int(frame[next(values)]) if n == builtin.DYNAMIC_INDEX else int(n) for n in static.get_values())


def _private(name: str, type: MemRef, line: int, initial: bytes | None) -> Ref:
    """Memory whose address is the linker's business, and which so has no known neighbours."""
    written = bytearray([initial is not None]) * type.nbytes
    return Ref.of(
        Allocation(AieBuffer(name, None, type, line), bytearray(initial or type.nbytes), written, 0, type.nbytes)
    )


def _maker(parser: DesignParser, op: Any) -> Callable[[Frame], Any]:
    line = parser.line = parser.lines[op]
    if isinstance(op, memref.DimOp):
        return lambda frame: frame[op.index].dtype.type(frame[op.source].shape[frame[op.index]])
    if isinstance(op, memref.SubviewOp | memref.ReinterpretCastOp):
        return lambda frame: _restride(frame, op)
    if isinstance(op, memref.GetGlobalOp):
        name = op.name_.root_reference.data
        if not isinstance(known := parser.symbols.get(f"global {name}"), AieBuffer):
            parser.fail(f"@{name} is no global")
        return lambda frame: (
            frame.globals.get(name) or frame.globals.setdefault(name, _private(name, known.type, line, known.initial))
        )
    result = op.results[0].type
    if isinstance(op, _RESHAPES):
        shape = result.get_shape()
        if min(shape, default=0) < 0:
            parser.not_modelled(f"reshaping to {result}")

        def reshape(frame: Frame) -> Ref:
            ref = frame[op.operands[0]]
            if any(n > 1 and a != b for n, a, b in zip(ref.shape, ref.strides, row_major(ref.shape), strict=True)):
                raise Unreadable("reshaping a memref with gaps is not modelled", line)
            return replace(ref, shape=shape, strides=row_major(shape))

        return reshape
    type = parser.memref(result)
    if isinstance(op, memref.ViewOp):

        def view(frame: Frame) -> Ref:
            ref = frame[op.source]
            offset, rest = divmod(ref.offset + int(frame[op.byte_shift]), type.width)
            if rest:
                raise Unreadable("a view that is not aligned to its elements is not modelled", line)
            return Ref.of(ref.place, type, offset)

        return view
    return lambda frame: _private("a stack buffer", type, line, None)


def compile_on_host(parser: DesignParser, op: Any) -> Run:
    """The host only names memory: a global with data for registers, or a stretch of an argument."""
    line = parser.lines[op]

    def make(frame: Frame) -> Any:
        if isinstance(op, memref.GetGlobalOp):
            name = op.name_.root_reference.data
            return parser.symbols.get(f"global {name}") or parser.fail(f"@{name} is no global")
        source, offsets = frame[op.source], _mixed(frame, op.static_offsets, op.offsets)
        if not isinstance(source, HostMemory):
            raise Unreadable("in a sequence, a view of anything but an argument is not modelled", line)
        if isinstance(op, memref.ReinterpretCastOp):
            # mlir-aie takes this for a change of type alone, and keeps the offset of a subview beneath it.
            return source
        shape = op.source.type.get_shape()
        if min(shape[1:], default=0) < 0 or set(_mixed(frame, op.static_strides, op.strides)) - {1}:
            raise Unreadable("in a sequence, a subview with steps or open rows is not modelled", line)
        start = sum(offset * stride for offset, stride in zip(offsets, row_major(shape), strict=True))
        return HostMemory(source.buffer, source.offset + start)

    return lambda frame: frame.set(op.results[0], make(frame))


def _restride(frame: Frame, op: memref.SubviewOp | memref.ReinterpretCastOp) -> Ref:
    ref = frame[op.source]
    offsets = _mixed(frame, op.static_offsets, op.offsets)
    sizes, strides = _mixed(frame, op.static_sizes, op.sizes), _mixed(frame, op.static_strides, op.strides)
    if isinstance(op, memref.ReinterpretCastOp):
        return replace(ref, offset=offsets[0], shape=sizes, strides=strides)
    # A subview may drop dimensions of one. Which of them it drops changes no address.
    wanted, kept = list(op.result.type.get_shape()), []
    for position, (size, stride, outer) in enumerate(zip(sizes, strides, ref.strides, strict=True)):
        if size != 1 or len(sizes) - position == len(wanted) or wanted[:1] == [1]:
            kept.append((size, stride * outer))
            del wanted[:1]
    shape, steps = tuple(size for size, _ in kept), tuple(step for _, step in kept)
    return replace(ref, offset=ref.position(offsets), shape=shape, strides=steps)


def _typed_memref(parser: DesignParser, value: SSAValue) -> None:
    if not isinstance(value.type, builtin.MemRefType) or parser.parse_type() != value.type:
        parser.fail(f"expected a memref and its type, not a value of type {value.type}")


@handles("memref.copy")
def _copy(parser: DesignParser) -> Statement:
    source, line = parser.value(), parser.line
    parser.expects(",")
    target = parser.value()
    parser.expects(":")
    _typed_memref(parser, source)
    parser.expects("to")
    _typed_memref(parser, target)

    def copy(frame: Frame) -> None:
        if (frame[source].shape, frame[source].dtype) != (frame[target].shape, frame[target].dtype):
            raise Unreadable("memref.copy needs two memrefs of one shape and element type", line)
        frame[source].copy_to(frame[target], frame.core.memories, frame.accessor(line))

    op = statement(Action("core", copy))
    op.operands = [source, target]
    return op


@handles("linalg.fill")
def _fill(parser: DesignParser) -> Statement:
    parser.expects("ins", "(")
    value, line = parser.value(), parser.line
    parser.expects(":")
    parser.parse_type()
    parser.expects(")", "outs", "(")
    target = parser.value()
    parser.expects(":")
    _typed_memref(parser, target)
    parser.expects(")")
    if value.type != target.type.element_type or value.type == builtin.IndexType():  # type: ignore[attr-defined]
        parser.not_modelled(f"filling {target.type} with {value.type}")

    def fill(frame: Frame) -> None:
        ref = frame[target]
        source = _private("", MemRef(ref.dtype, ()), line, frame[value].tobytes())
        source.shape, source.strides = ref.shape, (0,) * len(ref.shape)
        source.copy_to(ref, frame.core.memories, frame.accessor(line))

    op = statement(Action("core", fill))
    op.operands = [value, target]
    return op


@handles("memref.cast", "memref.memory_space_cast", "memref.assume_alignment")
def _same_memory(parser: DesignParser) -> Statement:
    source = parser.value()
    if parser.skips(","):
        parser.integer()
    parser.expects(":")
    _typed_memref(parser, source)
    op: Operation = statement(results=[parser.parse_type() if parser.skips("to") else source.type])
    assert isinstance(op, Statement)
    op.meaning, op.operands = Action("any", lambda frame: frame.set(op.results[0], frame[source])), [source]
    return op


@handles("memref.global")
def _global(parser: DesignParser) -> Statement:
    parser.parse_optional_str_literal()
    parser.skips("constant")
    name = parser.symbol()
    parser.expects(":")
    type = parser.parse_type()
    buffer = AieBuffer(name, None, parser.memref(type), parser.line)
    if parser.skips("=") and not parser.skips("uninitialized"):
        buffer.initial = parser.dense(type)
    parser.attributes().finish("alignment")
    # A FIFO's global has the name of its shim allocation.
    parser.symbols[f"global {name}"] = buffer
    return statement()
