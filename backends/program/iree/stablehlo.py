"""Each step in StableHLO. What that dialect cannot say, or not for dynamic shapes, is written as in `linalg.py`."""

from collections.abc import Sequence

from stridefuzz.backends.mlir import element_with_sign
from stridefuzz.backends.program.iree import linalg
from stridefuzz.backends.program.iree.writer import Value, Writer, dense, tensor
from stridefuzz.backends.program.spelling import listed
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.sizes import evaluate, smaller
from stridefuzz.oracles.case.program.types import Selection, Type, select

_FUNCTIONS = {"sub": "subtract", "mul": "multiply", "min": "minimum", "max": "maximum"}
_BEYOND = 3
_ANY_SHAPE = (steps.Transpose, steps.Reverse, steps.Concat, steps.Cast, steps.Elementwise)


def write_step(out: Writer, step: steps.AnyStep, operands: Sequence[Value], result: Type) -> Value:
    is_static = result.is_static and all(operand.type.is_static for operand in operands)
    written = _write(out, step, operands, result) if is_static or isinstance(step, _ANY_SHAPE) else None
    return written or linalg.write_step(out, step, operands, result)


def _write(out: Writer, step: steps.AnyStep, operands: Sequence[Value], result: Type) -> Value | None:
    x = operands[0]
    match step:
        case steps.Slice():
            axes = select(step.index, x.type)
            part = _reshape(out, _slice(out, x, axes, hidden=step.hides_offsets), result)
            return _reverse(out, part, linalg.backwards(axes))
        case steps.Insert():
            axes = select(step.index, x.type)
            narrowed = [axis for axis, size in enumerate(x.type.shape) if axes[axis].count != size]
            is_strided = any(axis.stride > 1 for axis in axes)
            if is_strided and len(narrowed) != 1:
                return None
            part = _reverse(out, operands[1], linalg.backwards(axes))
            part = _reshape(out, part, result.shaped(axis.count for axis in axes))
            if is_strided:
                return _strided_update(out, x, part, narrowed[0], axes[narrowed[0]])
            offsets = _offsets(out, axes, x.type, hidden=step.hides_offsets)
            return _apply(out, "dynamic_update_slice", [x, part, *offsets], result)
        case steps.Split():
            return _slice(out, x, linalg.part_of(step, x.type), hidden=False)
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
        case steps.Gather(wraps=False):
            return _gather(out, step, x, operands[1], result)
        case steps.Scatter():
            indices = _reshape(out, operands[1], operands[1].type.shaped([*operands[1].type.shape, 1]))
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


def _with_signs(out: Writer, name: str, operands: Sequence[Value], result: Type) -> Value:
    """Here the type says whether an integer is unsigned, so values take such a type for one operation."""

    def signed(value: Type) -> str:
        return tensor(value, element_with_sign(value.dtype))

    def retype(value: str, old: str, new: str) -> str:
        return value if old == new else out.define("bits", f"stablehlo.bitcast_convert {value} : ({old}) -> {new}")

    names = ", ".join(retype(x.name, x.tensor, signed(x.type)) for x in operands)
    types = f"({', '.join(signed(x.type) for x in operands)}) -> {signed(result)}"
    return Value(
        retype(out.define(name, f"stablehlo.{name} {names} : {types}"), signed(result), tensor(result)), result
    )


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
    return listed(axis for axis in range(table.type.rank) if axis != step.axis)


def _gather(out: Writer, step: steps.Gather, table: Value, indices: Value, result: Type) -> Value:
    axis, rank, window = step.axis, indices.type.rank, table.type.resized(step.axis, 1).shape
    numbers = f"offset_dims = {listed(other for other in range(result.rank) if not axis <= other < axis + rank)}"
    if step.per_element:
        others, window = _other_axes(step, table), tuple(smaller(size, 1) for size in window)
        numbers = f"operand_batching_dims = {others}, start_indices_batching_dims = {others}"
    numbers += f", collapsed_slice_dims = [{axis}], start_index_map = [{axis}], index_vector_dim = {rank}"
    sizes = ", ".join(map(str, window))
    text = [
        f'"stablehlo.gather"({table}, {indices}) {{',
        f"  dimension_numbers = #stablehlo.gather<{numbers}>,",
        f"  slice_sizes = array<i64: {sizes}>",
        f"}} : ({table.tensor}, {indices.tensor}) -> {tensor(result)}",
    ]
    return out.value("gather", result, "\n".join(text))


def _strided_update(out: Writer, whole: Value, part: Value, axis: int, along: Selection) -> Value:
    """Of one axis, as JAX writes it."""
    first, count = evaluate(along.lowest, {}), evaluate(along.count, {})
    indices = _constant(out, Type("i32", (count, 1)), range(first, first + max(count, 1) * along.stride, along.stride))
    return _scatter(out, steps.Scatter((), axis), whole, indices, part)


def _scatter(out: Writer, step: steps.Scatter, whole: Value, indices: Value, part: Value) -> Value:
    """The indices have a last axis of 1."""
    others, scalar = _other_axes(step, whole), tensor(whole.type.shaped(()))
    numbers = f"update_window_dims = {others}"
    if step.per_element:
        numbers = f"input_batching_dims = {others}, scatter_indices_batching_dims = {others}"
    numbers += f", inserted_window_dims = [{step.axis}], scatter_dims_to_operand_dims = [{step.axis}]"
    numbers += f", index_vector_dim = {indices.type.rank - 1}"
    text = [
        f'"stablehlo.scatter"({whole}, {indices}, {part}) ({{',
        f"^bb0(%old: {scalar}, %new: {scalar}):",
        f"  stablehlo.return %new : {scalar}",
        f"}}) {{scatter_dimension_numbers = #stablehlo.scatter<{numbers}>,",
        f"    unique_indices = true}} : ({whole.tensor}, {indices.tensor}, {part.tensor}) -> {whole.tensor}",
    ]
    return out.value("scatter", whole.type, "\n".join(text))
