"""Each step in the `tensor`, `linalg` and `arith` dialects."""

import contextlib
from collections.abc import Callable, Sequence

from stridefuzz.backends.mlir import element
from stridefuzz.backends.program.iree import indexed, positions
from stridefuzz.backends.program.iree.moves import (
    backwards,
    extract,
    fill,
    insert,
    reshape,
    reverse,
    transpose,
    whole,
    window_of,
)
from stridefuzz.backends.program.iree.writer import Value, Writer, dense, tensor
from stridefuzz.backends.program.spelling import NoSpelling, listed
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.sizes import Size, larger
from stridefuzz.oracles.case.program.types import Selection, Type


def write_step(out: Writer, step: steps.AnyStep, operands: Sequence[Value], result: Type) -> Value:
    x = operands[0]
    for is_wanted, write in ((out.knobs.affine_maps, positions.by_map), (out.knobs.extracts, positions.by_extracts)):
        with contextlib.suppress(NoSpelling):
            if is_wanted:
                return write(out, step, x, result)
    match step:
        case steps.Slice() | steps.Insert():
            axes, hidden = window_of(step, x.type), step.hides_offsets
            flipped = [] if out.knobs.negative_strides else backwards(axes)
            if isinstance(step, steps.Slice):
                return reverse(out, extract(out, x, axes, hidden=hidden), flipped)
            return insert(out, reverse(out, operands[1], flipped), x, axes, hidden=hidden)
        case steps.Split():
            return extract(out, x, window_of(step, x.type))
        case steps.Transpose():
            return transpose(out, x, step.permutation)
        case steps.Reverse():
            return reverse(out, x, step.axes)
        # MLIR takes the product of an empty and a dynamic axis to be dynamic, where we know it to be 0.
        case steps.Reshape() if x.type.is_static or 0 not in x.type.shape:
            return reshape(out, x, step, result)
        case steps.Broadcast():
            return _broadcast(out, x, step, result)
        case steps.Pad(mode="constant"):
            return _pad(out, x, step, result)
        case steps.Pad():
            return positions.by_extracts(out, step, x, result)
        case steps.Concat() if out.knobs.inserts:
            return _concat_by_inserts(out, operands, step.axis, result)
        case steps.Concat():
            types = ", ".join(operand.tensor for operand in operands)
            text = f"tensor.concat dim({step.axis}) {', '.join(map(str, operands))} : ({types}) -> {tensor(result)}"
            return out.value("joined", result, text)
        case steps.Pack():
            padding = ""
            if step.padding is not None:
                padding = f" padding_value({out.scalar(result.dtype, step.padding)} : {element(result.dtype)})"
            return out.value("packed", result, f"linalg.pack {x}{padding} {_tiling(out, x, step, step.tiles, result)}")
        case steps.Unpack():
            tiles = x.type.shape[result.rank :]
            return out.value("unpacked", result, f"linalg.unpack {x} {_tiling(out, x, step, tiles, result)}")
        case steps.Gather():
            return indexed.gather(out, x, operands[1], step, result)
        case steps.Scatter():
            return indexed.scatter(out, step, x, operands[1], operands[2], write_step)
        case steps.Repeat():
            return repeat(out, step, x, write_step)
        case steps.Bitcast():
            return bitcast(out, x, result)
        case steps.Cast():
            return out.generic("cast", result, operands, lambda a: _conversion(a, x.type.dtype, result.dtype))
        case steps.Elementwise():
            operation = indexed.integer_operation(step.function, result.dtype)
            return out.generic(
                step.function, result, operands, lambda a, b: [f"%r = {operation} {a}, {b} : {element(result.dtype)}"]
            )
        case steps.Constant() if len(step.values) > 1:
            return out.value("constant", result, f"arith.constant {dense(result, step.values)}")
        case steps.Constant():
            return fill(out, result, step.values[0])
        case steps.Iota():
            lines = [
                f"%i = linalg.index {step.axis} : index",
                f"%r = arith.index_cast %i : index to {element(result.dtype)}",
            ]
            return out.generic("iota", result, (), lambda: lines)
    raise NoSpelling


def repeat(out: Writer, step: steps.Repeat, x: Value, write: Callable[..., Value]) -> Value:
    """No dialect has it, so front ends broadcast along a new axis and merge that with the old one."""
    if not (step.times or x.type.is_static):
        raise NoSpelling
    new = step.axis + (not step.tiles)
    axes = range(x.type.rank + 1)
    spread = steps.Broadcast(
        (), tuple(axis for axis in axes if axis != new), tuple(step.times if axis == new else -1 for axis in axes)
    )
    x = write(out, spread, [x], spread.rule(x.type))
    merge = steps.Reshape((), step.axis, step.axis + 2, (-1,))
    result = merge.rule(x.type)
    # This never merges an empty axis with a dynamic one, so it has a spelling where other reshapes have none.
    return write(out, merge, [x], result) if result.is_static else reshape(out, x, merge, result)


def _concat_by_inserts(out: Writer, operands: Sequence[Value], axis: int, result: Type) -> Value:
    joined, start = out.destination(result), 0
    for x in operands:
        axes = whole(x.type)
        axes[axis] = Selection(start, x.type.shape[axis])
        joined = insert(out, x, joined, axes) if axes[axis].count != 0 else joined
        start += x.type.shape[axis]  # type: ignore[assignment]
    return joined


def _broadcast(out: Writer, x: Value, step: steps.Broadcast, result: Type) -> Value:
    reads = [f"d{axis}" if step.sizes[axis] < 0 else "0" for axis in step.axes]
    if reads != [f"d{axis}" for axis in sorted(step.axes)] or result.rank == x.type.rank:
        return out.generic("broadcast", result, [x], lambda _: [], [reads])
    new = listed(axis for axis in range(result.rank) if axis not in step.axes)
    return out.value(
        "broadcast", result, f"linalg.broadcast ins({x.typed}) outs({out.destination(result).typed}) dimensions = {new}"
    )


def _pad(out: Writer, x: Value, step: steps.Pad, result: Type) -> Value:
    if any(step.interior):
        axes = [Selection(0, size, gap + 1) for size, gap in zip(x.type.shape, step.interior, strict=True)]
        spread = result.shaped(axis.count + larger(axis.count - 1, 0) * (axis.stride - 1) for axis in axes)
        x = insert(out, x, fill(out, spread, step.value), axes)
    low, high = ([max(amount, 0) for amount in amounts] for amounts in (step.low, step.high))
    padded = result.shaped(size + before + after for size, before, after in zip(x.type.shape, low, high, strict=True))
    is_hidden = step.hides_amounts and not out.knobs.inserts
    amounts = [listed(out.hidden(each) if is_hidden and each else each for each in end) for end in (low, high)]
    text = [
        f"tensor.pad {x} low{amounts[0]} high{amounts[1]} {{",
        f"^bb0({', '.join(f'%i{axis}: index' for axis in range(result.rank))}):",
        f"  tensor.yield {out.scalar(result.dtype, step.value)} : {element(result.dtype)}",
        f"}} : {x.tensor} to {tensor(padded)}",
    ]
    if out.knobs.inserts:
        inside = [Selection(before, size) for before, size in zip(low, x.type.shape, strict=True)]
        filled = fill(out, padded, step.value)
        x = filled if 0 in x.type.shape else insert(out, x, filled, inside, hidden=step.hides_amounts)
    else:
        x = out.value("padded", padded, "\n".join(text))
    kept = [Selection(max(-before, 0), size) for before, size in zip(step.low, result.shape, strict=True)]
    return x if padded == result else extract(out, x, kept)


def _tiling(out: Writer, x: Value, step: steps.Pack | steps.Unpack, tiles: Sequence[Size], result: Type) -> str:
    outer = "" if list(step.outer) == sorted(step.outer) else f"outer_dims_perm = {listed(step.outer)} "
    inner = f"inner_dims_pos = {listed(step.axes)} inner_tiles = {listed(tiles)}"
    return f"{outer}{inner} into {out.destination(result)} : {x.tensor} -> {tensor(result)}"


def bitcast(out: Writer, x: Value, result: Type) -> Value:
    if x.tensor == tensor(result):
        return Value(x.name, result)
    if x.type.bits == result.bits:
        return out.value("bits", result, f"tensor.bitcast {x.typed} to {tensor(result)}")
    # Upstream MLIR cannot change the width, so front ends use IREE's own operation.
    sizes = f"{{{', '.join(out.dynamic_sizes(result))}}}" if not result.is_static else ""
    return out.value("bits", result, f"flow.tensor.bitcast {x.typed}{sizes} -> {tensor(result)}{sizes}")


def _conversion(name: str, source: str, target: str) -> list[str]:
    old, new = DTYPES[source], DTYPES[target]
    if old.is_float and new.is_float:
        if old.bits == new.bits:
            # There is no such operation, but f32 holds every value of both.
            return [f"%wide = arith.extf {name} : {element(source)} to f32", *_conversion("%wide", "f32", target)]
        operation = "extf" if new.bits > old.bits else "truncf"
    elif old.is_float:
        operation = "fptoui" if target[0] == "u" else "fptosi"
    elif new.is_float:
        operation = "uitofp" if source[0] == "u" else "sitofp"
    elif old.bits == new.bits:
        return []
    else:
        operation = "trunci" if new.bits < old.bits else "extui" if source[0] == "u" else "extsi"
    return [f"%r = arith.{operation} {name} : {element(source)} to {element(target)}"]
