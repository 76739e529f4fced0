"""Each step in StableHLO. What that dialect cannot say, or not for dynamic shapes, is written as in `linalg.py`."""

from collections.abc import Sequence

from msgspec.structs import replace

from stridefuzz.backends.mlir import element_with_sign
from stridefuzz.backends.program.iree import linalg
from stridefuzz.backends.program.iree.moves import backwards, window_of
from stridefuzz.backends.program.iree.writer import Value, Writer, dense, tensor
from stridefuzz.backends.program.spelling import listed
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.sizes import Size, evaluate, larger, smaller
from stridefuzz.oracles.case.program.types import Selection, Type, select

_FUNCTIONS = {"sub": "subtract", "mul": "multiply", "min": "minimum", "max": "maximum"}
_BEYOND = 3
_ANY_SHAPE = (steps.Transpose, steps.Reverse, steps.Concat, steps.Cast, steps.Elementwise)


def write_step(out: Writer, step: steps.AnyStep, operands: Sequence[Value], result: Type) -> Value:
    is_static = result.is_static and all(operand.type.is_static for operand in operands)
    if is_static or isinstance(step, _ANY_SHAPE):
        written = _write(out, step, operands, result)
    else:
        written = _write_dynamic(out, step, operands, result) if out.knobs.dynamic_ops else None
    return written or linalg.write_step(out, step, operands, result)


def _write_dynamic(out: Writer, step: steps.AnyStep, operands: Sequence[Value], result: Type) -> Value | None:
    """IREE has no `dynamic_reshape`, and no `dynamic_update_slice` or batched scatter of a dynamic shape."""
    x = operands[0]
    match step:
        case steps.Slice() | steps.Split() if result.rank == x.type.rank:
            axes = window_of(step, x.type)
            columns = zip(
                *((each.lowest, larger(each.highest + 1, each.lowest), each.stride) for each in axes), strict=True
            )
            part = _apply(out, "real_dynamic_slice", [x, *(_shape(out, each) for each in columns)], result)
            return _reverse(out, part, backwards(axes))
        case steps.Broadcast():
            grows = [step.sizes[new] not in (-1, 1) for new in step.axes]
            known = [
                f"known_{word}_dimensions = array<i64: {', '.join(numbers)}>"
                for word, wanted in (("nonexpanding", False), ("expanding", True))
                if (numbers := [str(axis) for axis, each in enumerate(grows) if each == wanted])
            ]
            attributes = f", dims = {listed(step.axes)} {{{', '.join(known)}}}"
            return _apply(out, "dynamic_broadcast_in_dim", [x, _shape(out, result.shape)], result, attributes)
        case steps.Iota():
            return _apply(out, "dynamic_iota", [_shape(out, result.shape)], result, f", dim = {step.axis}")
        case steps.Pad(mode="constant"):
            return _write(out, step, operands, result)
        case steps.Gather() if step.per_element or x.type.resized(step.axis, 1).is_static:
            return _write(out, step, operands, result)
        case steps.Scatter() if not step.per_element:
            return _write(out, step, operands, result)
    return None


def _shape(out: Writer, sizes: Sequence[Size]) -> Value:
    value = Type("i64", (len(sizes),))
    numbers = [out.once("number", f"arith.index_cast {out.index(size)} : index to i64") for size in sizes]
    return out.value("shape", value, f"tensor.from_elements {', '.join(numbers)} : {tensor(value)}")


def _write(out: Writer, step: steps.AnyStep, operands: Sequence[Value], result: Type) -> Value | None:
    x = operands[0]
    match step:
        case steps.Slice():
            axes = select(step.index, x.type)
            part = _reshape(out, _slice(out, x, axes, hidden=step.hides_offsets), result)
            return _reverse(out, part, backwards(axes))
        case steps.Insert():
            axes = select(step.index, x.type)
            narrowed = [axis for axis, size in enumerate(x.type.shape) if axes[axis].count != size]
            is_strided = any(axis.stride > 1 for axis in axes)
            if is_strided and len(narrowed) != 1:
                return None
            part = _reverse(out, operands[1], backwards(axes))
            part = _reshape(out, part, result.shaped(axis.count for axis in axes))
            if is_strided:
                return _strided_update(out, x, part, narrowed[0], axes[narrowed[0]])
            offsets = _offsets(out, axes, x.type, hidden=step.hides_offsets)
            return _apply(out, "dynamic_update_slice", [x, part, *offsets], result)
        case steps.Split():
            return _slice(out, x, window_of(step, x.type), hidden=False)
        case steps.Transpose():
            return _apply(out, "transpose", operands, result, f", dims = {listed(step.permutation)}")
        case steps.Reverse():
            return _reverse(out, x, step.axes)
        case steps.Reshape():
            return _reshape(out, x, result)
        case steps.Broadcast():
            return _apply(out, "broadcast_in_dim", operands, result, f", dims = {listed(step.axes)}")
        case steps.Pad(mode="constant"):
            amounts = f", low = {listed(step.low)}, high = {listed(step.high)}, interior = {listed(step.interior)}"
            return _apply(out, "pad", [x, _constant(out, result.shaped(()), [step.value])], result, amounts)
        case steps.Concat():
            return _apply(out, "concatenate", operands, result, f", dim = {step.axis}")
        case steps.Gather(wraps=False, outside="none") if step.covers(x.type, operands[1].type):
            return _gather(out, step, x, operands[1], result)
        case steps.Scatter(outside="none" | "skipped") if step.covers(x.type, operands[1].type):
            indices = operands[1]
            if not step.depth and indices.type.is_static:
                indices = _reshape(out, indices, indices.type.shaped([*indices.type.shape, 1]))
                step = replace(step, depth=1)
            return _scatter(out, step, x, indices, operands[2])
        case steps.Repeat():
            return linalg.repeat(out, step, x, write_step)
        case steps.Bitcast() if x.tensor != tensor(result):
            return _apply(out, "bitcast_convert", operands, result)
        case steps.Cast():
            return _with_signs(out, "convert", operands, result)
        case steps.Elementwise():
            write = _with_signs if step.function in ("min", "max") else _apply
            return write(out, _FUNCTIONS.get(step.function, step.function), operands, result)
        case steps.Constant():
            return _constant(out, result, step.values)
        case steps.Iota():
            return out.value("iota", result, f"stablehlo.iota dim = {step.axis} : {tensor(result)}")
    return None


def _apply(out: Writer, name: str, operands: Sequence[Value], result: Type, attributes: str = "") -> Value:
    types = f"({', '.join(operand.tensor for operand in operands)}) -> {tensor(result)}"
    return out.value(name, result, f"stablehlo.{name} {', '.join(map(str, operands))}{attributes} : {types}")


def _signed(value: Type) -> str:
    """Here the type says whether an integer is unsigned, so values take such a type for one operation."""
    return tensor(value, element_with_sign(value.dtype))


def _retyped(out: Writer, name: str, old: str, new: str) -> str:
    return name if old == new else out.define("bits", f"stablehlo.bitcast_convert {name} : ({old}) -> {new}")


def _with_sign(out: Writer, x: Value) -> str:
    return _retyped(out, x.name, x.tensor, _signed(x.type))


def _with_signs(out: Writer, name: str, operands: Sequence[Value], result: Type) -> Value:
    names = ", ".join(_with_sign(out, x) for x in operands)
    types = f"({', '.join(_signed(x.type) for x in operands)}) -> {_signed(result)}"
    made = out.define(name, f"stablehlo.{name} {names} : {types}")
    return Value(_retyped(out, made, _signed(result), tensor(result)), result)


def _constant(out: Writer, result: Type, patterns: Sequence[int]) -> Value:
    return out.value("constant", result, f"stablehlo.constant {dense(result, patterns)}")


def _reshape(out: Writer, x: Value, result: Type) -> Value:
    return x if x.type == result else _apply(out, "reshape", [x], result)


def _reverse(out: Writer, x: Value, axes: Sequence[int]) -> Value:
    return out.value("reverse", x.type, f"stablehlo.reverse {x}, dims = {listed(axes)} : {x.tensor}") if axes else x


def _offsets(out: Writer, axes: Sequence[Selection], whole: Type, *, hidden: bool) -> list[Value]:
    offsets = []
    for axis, size in zip(axes, whole.shape, strict=True):
        offset = evaluate(axis.lowest, {})
        if out.knobs.loose_offsets:
            offset += _BEYOND if axis.lowest + axis.count == size else -_BEYOND * (offset == 0)
        offsets.append(_constant(out, Type("i32", ()), [offset % (1 << 32)]))
    return [out.value("offset", x.type, f"util.optimization_barrier {x.typed}") for x in offsets] if hidden else offsets


def _slice(out: Writer, x: Value, axes: Sequence[Selection], *, hidden: bool) -> Value:
    result = x.type.shaped(axis.count for axis in axes)
    if hidden and all(axis.stride == 1 for axis in axes):
        offsets = _offsets(out, axes, x.type, hidden=True)
        return _apply(out, "dynamic_slice", [x, *offsets], result, f", sizes = {listed(result.shape)}")
    ranges = (
        f"{axis.lowest}:{smaller(axis.lowest + axis.count * axis.stride, size)}" + f":{axis.stride}" * (axis.stride > 1)
        for axis, size in zip(axes, x.type.shape, strict=True)
    )
    return _apply(out, "slice", [x], result, f" {listed(ranges)}")


def _other_axes(step: steps.Gather | steps.Scatter, table: Value) -> str:
    return listed(axis for axis in range(table.type.rank) if axis not in step.axes)


def _window_axes(step: steps.Gather | steps.Scatter, indices: Value, part: Type) -> str:
    """Those of what is gathered or scattered that the indices do not have."""
    return listed(axis for axis in range(part.rank) if not 0 <= axis - step.axis < len(step.batch(indices.type)))


def _gather(out: Writer, step: steps.Gather, table: Value, indices: Value, result: Type) -> Value:
    window = [max(step.window, 1) if axis in step.axes else size for axis, size in enumerate(table.type.shape)]
    numbers = f"offset_dims = {_window_axes(step, indices, result)}"
    if step.per_element:
        others, window = _other_axes(step, table), [int(size != 0) for size in window]
        numbers = f"operand_batching_dims = {others}, start_indices_batching_dims = {others}"
    numbers += f", collapsed_slice_dims = {listed([] if step.window else step.axes)}"
    numbers += f", start_index_map = {listed(step.axes)}, index_vector_dim = {len(step.batch(indices.type))}"
    sizes = ", ".join(map(str, window))
    text = [
        f'"stablehlo.gather"({table}, {_with_sign(out, indices)}) {{',
        f"  dimension_numbers = #stablehlo.gather<{numbers}>,",
        f"  slice_sizes = array<i64: {sizes}>",
        f"}} : ({table.tensor}, {_signed(indices.type)}) -> {tensor(result)}",
    ]
    return out.value("gather", result, "\n".join(text))


def _strided_update(out: Writer, whole: Value, part: Value, axis: int, along: Selection) -> Value:
    """Of one axis, as JAX writes it."""
    first, count = evaluate(along.lowest, {}), evaluate(along.count, {})
    indices = _constant(out, Type("i32", (count, 1)), range(first, first + max(count, 1) * along.stride, along.stride))
    return _scatter(out, steps.Scatter((), axis, depth=1), whole, indices, part)


def _scatter(out: Writer, step: steps.Scatter, whole: Value, indices: Value, part: Value) -> Value:
    others, scalar = _other_axes(step, whole), whole.type.shaped(())
    numbers = f"update_window_dims = {_window_axes(step, indices, part.type)}"
    if step.per_element:
        numbers = f"input_batching_dims = {others}, scatter_indices_batching_dims = {others}"
    numbers += f", inserted_window_dims = {listed([] if step.window else step.axes)}"
    numbers += (
        f", scatter_dims_to_operand_dims = {listed(step.axes)}, index_vector_dim = {len(step.batch(indices.type))}"
    )
    with out.nested() as lines:
        old, new = Value("%old", scalar), Value("%new", scalar)
        if step.combine not in ("none", "any"):
            new = write_step(out, steps.Elementwise((), step.combine), [old, new], scalar)
    types = f"({whole.tensor}, {_signed(indices.type)}, {part.tensor}) -> {whole.tensor}"
    text = [
        f'"stablehlo.scatter"({whole}, {_with_sign(out, indices)}, {part}) ({{',
        f"^bb0(%old: {old.tensor}, %new: {old.tensor}):",
        *(f"  {line}" for line in [*lines, f"stablehlo.return {new.typed}"]),
        f"}}) {{scatter_dimension_numbers = #stablehlo.scatter<{numbers}>,",
        f"    unique_indices = {str(step.combine == 'none').lower()}}} : {types}",
    ]
    return out.value("scatter", whole.type, "\n".join(text))
