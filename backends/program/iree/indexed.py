"""Gathers and scatters in the `linalg` dialect and IREE's extension of it."""

from collections.abc import Callable

from stridefuzz.backends.mlir import element
from stridefuzz.backends.program.iree.moves import reshape, transpose
from stridefuzz.backends.program.iree.writer import Value, Writer
from stridefuzz.backends.program.spelling import NoSpelling, listed
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.types import Type


def integer_operation(function: str, dtype: str) -> str:
    sign = dtype[0].replace("i", "s") if function in ("min", "max") else ""
    return f"arith.{function}{sign}i"


def gather(out: Writer, table: Value, indices: Value, step: steps.Gather, result: Type) -> Value:
    if step.outside not in ("none", "from end"):
        raise NoSpelling
    taken = range(step.axis, step.axis + (1 if step.per_element else len(step.batch(indices.type))))
    # Coordinates are extracted, since one operand can give a loop only one element.
    is_read = not step.depth
    loops = [f"%i{axis}" for axis in range(result.rank)]
    lines = [
        f"%i{axis} = linalg.index {axis} : index" for axis in range(result.rank) if not (is_read and axis in taken)
    ]
    places = []
    for number, axis in enumerate(step.axes):
        given, at = "%a" if is_read else f"%coordinate{number}", f"%at{number}"
        if not is_read:
            position = listed([*loops[taken.start : taken.stop], out.index(number)])
            lines.append(f"{given} = tensor.extract {indices}{position} : {indices.tensor}")
        lines.append(f"{at} = arith.index_cast{'ui' * step.unsigned} {given} : {element(indices.type.dtype)} to index")
        size = table.type.shape[axis]
        if step.clamps:
            lines.append(f"{at}_above = arith.maxsi {at}, {out.index(0)} : index")
            lines.append(f"{at}_within = arith.minsi {at}_above, {out.index(size - max(step.window, 1))} : index")
        elif step.wraps or step.outside == "from end":
            rest = f"{at}_rest" if step.wraps else at
            lines += [f"{rest} = arith.remsi {at}, {out.index(size)} : index"] if step.wraps else []
            lines.append(f"{at}_is_negative = arith.cmpi slt, {rest}, {out.index(0)} : index")
            lines.append(f"{at}_round = arith.addi {rest}, {out.index(size)} : index")
            lines.append(f"{at}_within = arith.select {at}_is_negative, {at}_round, {rest} : index")
        if step.window:
            lines.append(f"{at}_slice = arith.addi {lines[-1].split()[0]}, {loops[taken.stop]} : index")
        places.append(lines[-1].split()[0])
    position = listed([*loops[: step.axis], *places, *loops[taken.stop + bool(step.window) :]])
    lines.append(f"%r = tensor.extract {table}{position} : {table.tensor}")
    reads = [] if step.per_element or not is_read else [[f"d{axis}" for axis in taken]]
    return out.generic("gathered", result, [indices] if is_read else [], lambda *_: lines, reads)


def scatter(
    out: Writer, step: steps.Scatter, table: Value, indices: Value, updates: Value, write: Callable[..., Value]
) -> Value:
    """Upstream MLIR has no scatter that IREE compiles, and IREE's own takes a list of places in the first axes."""
    if step.outside != "none" or step.window:
        raise NoSpelling

    def apply(other: steps.AnyStep, *operands: Value) -> Value:
        return write(out, other, operands, other.result(*(each.type for each in operands)))

    batch, axes = len(step.batch(indices.type)), list(step.axes)
    if step.unsigned:
        indices = apply(steps.Cast((), "i64"), indices)
    if step.per_element:
        # As torch-mlir does, every element gets all its coordinates.
        axes = list(range(batch))
        if indices.type.bits < 32:
            indices = apply(steps.Cast((), "i32"), indices)
        columns = [indices if axis == step.axis else apply(steps.Iota((), axis), indices) for axis in axes]
        indices = apply(steps.Concat((), batch), *(_regrouped(out, each, batch, batch, 1) for each in columns))
    elif not step.depth:
        indices = _regrouped(out, indices, batch, batch, 1)
    order = [*axes, *(other for other in range(table.type.rank) if other not in axes)]
    if axes[0]:
        leading = range(step.axis, step.axis + batch)
        table = transpose(out, table, order)
        updates = transpose(
            out, updates, [*leading, *(each for each in range(updates.type.rank) if each not in leading)]
        )
    if batch != 1:
        indices, updates = (_regrouped(out, each, 0, batch, -1) for each in (indices, updates))
    scalar, is_unique = element(table.type.dtype), step.combine == "none"
    body = [f"  iree_linalg_ext.yield %new : {scalar}"]
    if step.combine not in ("none", "any"):
        operation = integer_operation(step.combine, table.type.dtype)
        body = [f"  %r = {operation} %old, %new : {scalar}", f"  iree_linalg_ext.yield %r : {scalar}"]
    text = [
        f"iree_linalg_ext.scatter dimension_map = {listed(range(len(axes)))} unique_indices({str(is_unique).lower()})",
        f"    ins({updates}, {indices} : {updates.tensor}, {indices.tensor}) outs({table.typed}) {{",
        f"^bb0(%new: {scalar}, %old: {scalar}):",
        *body,
        f"}} -> {table.tensor}",
    ]
    table = out.value("scattered", table.type, "\n".join(text))
    return transpose(out, table, [order.index(other) for other in range(len(order))]) if axes[0] else table


def _regrouped(out: Writer, x: Value, start: int, stop: int, size: int) -> Value:
    if 0 in x.type.shape[start:stop] and not x.type.is_static:
        raise NoSpelling
    step = steps.Reshape((), start, stop, (size,))
    return reshape(out, x, step, step.rule(x.type))
