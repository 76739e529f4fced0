"""Each step in the `tensor`, `linalg` and `arith` dialects."""

from collections.abc import Callable, Sequence

from stridefuzz.backends.mlir import element
from stridefuzz.backends.program.iree.writer import Value, Writer, dense, tensor
from stridefuzz.backends.program.spelling import NoSpelling, listed
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.sizes import Size, larger, product
from stridefuzz.oracles.case.program.types import Selection, Type, select


def write_step(out: Writer, step: steps.AnyStep, operands: Sequence[Value], result: Type) -> Value:
    x = operands[0]
    match step:
        case steps.Slice():
            axes = select(step.index, x.type)
            return _reverse(out, _extract(out, x, axes, hidden=step.hides_offsets), backwards(axes))
        case steps.Insert():
            axes = select(step.index, x.type)
            return _insert(out, _reverse(out, operands[1], backwards(axes)), x, axes, hidden=step.hides_offsets)
        case steps.Split():
            return _extract(out, x, part_of(step, x.type))
        case steps.Transpose():
            return _transpose(out, x, step.permutation)
        case steps.Reverse():
            return _reverse(out, x, step.axes)
        # MLIR takes the product of an empty and a dynamic axis to be dynamic, where we know it to be 0.
        case steps.Reshape() if x.type.is_static or 0 not in x.type.shape:
            return _reshape(out, x, step, result)
        case steps.Broadcast():
            return _broadcast(out, x, step, result)
        case steps.Pad(mode="constant"):
            return _pad(out, x, step, result)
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
        case steps.Gather(wraps=False):
            return _gather(out, x, operands[1], step, result)
        case steps.Scatter(per_element=False):
            return _scatter(out, step.axis, *operands)
        case steps.Repeat():
            return repeat(out, step, x, write_step)
        case steps.Bitcast():
            return bitcast(out, x, result)
        case steps.Cast():
            return out.generic("cast", result, operands, lambda a: _conversion(a, x.type.dtype, result.dtype))
        case steps.Elementwise():
            sign = result.dtype[0].replace("i", "s") if step.function in ("min", "max") else ""
            operation = f"arith.{step.function}{sign}i"
            return out.generic(
                step.function, result, operands, lambda a, b: [f"%r = {operation} {a}, {b} : {element(result.dtype)}"]
            )
        case steps.Constant() if len(step.values) > 1:
            return out.value("constant", result, f"arith.constant {dense(result, step.values)}")
        case steps.Constant():
            return _fill(out, result, step.values[0])
        case steps.Iota():
            lines = [
                f"%i = linalg.index {step.axis} : index",
                f"%r = arith.index_cast %i : index to {element(result.dtype)}",
            ]
            return out.generic("iota", result, (), lambda: lines)
    raise NoSpelling


def backwards(axes: Sequence[Selection]) -> list[int]:
    """The axes of a slice that run backwards. No dialect has negative strides, so these are reversed apart."""
    return [position for position, axis in enumerate(axis for axis in axes if axis.is_kept) if axis.is_backwards]


def part_of(split: steps.Split, value: Type) -> list[Selection]:
    start, stop = split.span(value)
    return [
        Selection(start, stop - start) if axis == split.axis else Selection(0, size)
        for axis, size in enumerate(value.shape)
    ]


def repeat(out: Writer, step: steps.Repeat, x: Value, write: Callable[..., Value]) -> Value:
    """No dialect has it, so front ends broadcast along a new axis and merge that with the old one."""
    new = step.axis + (not step.tiles)
    axes = range(x.type.rank + 1)
    spread = steps.Broadcast(
        (), tuple(axis for axis in axes if axis != new), tuple(step.times if axis == new else -1 for axis in axes)
    )
    x = write(out, spread, [x], spread.rule(x.type))
    merge = steps.Reshape((), step.axis, step.axis + 2, (-1,))
    result = merge.rule(x.type)
    # This never merges an empty axis with a dynamic one, so it has a spelling where other reshapes have none.
    return write(out, merge, [x], result) if result.is_static else _reshape(out, x, merge, result)


def _transpose(out: Writer, x: Value, permutation: Sequence[int]) -> Value:
    result = x.type.shaped(x.type.shape[axis] for axis in permutation)
    text = f"ins({x.typed}) outs({out.empty(result).typed}) permutation = {listed(permutation)}"
    return out.value("transposed", result, f"linalg.transpose {text}")


def _window(out: Writer, axes: Sequence[Selection], *, hidden: bool) -> str:
    offsets = [0 if axis.count == 0 else axis.lowest for axis in axes]
    first = listed(map(out.hidden, offsets)) if hidden else out.mixed(offsets)
    return f"{first} {out.mixed(axis.count for axis in axes)} {listed(axis.stride for axis in axes)}"


def _extract(out: Writer, x: Value, axes: Sequence[Selection], *, hidden: bool = False) -> Value:
    result = x.type.shaped(axis.count for axis in axes if axis.is_kept)
    if 0 in x.type.shape:
        # The verifier takes any offset into an empty axis to be out of bounds.
        return out.empty(result)
    return out.value(
        "slice", result, f"tensor.extract_slice {x}{_window(out, axes, hidden=hidden)} : {x.tensor} to {tensor(result)}"
    )


def _insert(out: Writer, part: Value, whole: Value, axes: Sequence[Selection], *, hidden: bool = False) -> Value:
    if 0 in whole.type.shape:
        return whole
    text = f"tensor.insert_slice {part} into {whole}{_window(out, axes, hidden=hidden)}"
    return out.value("updated", whole.type, f"{text} : {part.tensor} into {whole.tensor}")


def _fill(out: Writer, result: Type, pattern: int) -> Value:
    value = f"{out.scalar(result.dtype, pattern)} : {element(result.dtype)}"
    return out.value("filled", result, f"linalg.fill ins({value}) outs({out.empty(result).typed}) -> {tensor(result)}")


def _reverse(out: Writer, x: Value, axes: Sequence[int]) -> Value:
    if not axes:
        return x
    lines = [f"%i{axis} = linalg.index {axis} : index" for axis in range(x.type.rank)]
    lines += [f"%j{axis} = arith.subi {out.index(x.type.shape[axis] - 1)}, %i{axis} : index" for axis in axes]
    position = listed(f"%{'j' if axis in axes else 'i'}{axis}" for axis in range(x.type.rank))
    return out.generic("reversed", x.type, (), lambda: [*lines, f"%r = tensor.extract {x}{position} : {x.tensor}"])


def _gather(out: Writer, table: Value, indices: Value, step: steps.Gather, result: Type) -> Value:
    taken = range(step.axis, step.axis + (1 if step.per_element else indices.type.rank))
    lines = [f"%i{axis} = linalg.index {axis} : index" for axis in range(result.rank) if axis not in taken]
    lines.append(f"%given = arith.index_cast %a : {element(indices.type.dtype)} to index")
    if step.clamps:
        lines.append(f"%above = arith.maxsi %given, {out.index(0)} : index")
        lines.append(f"%within = arith.minsi %above, {out.index(table.type.shape[step.axis] - 1)} : index")
    position = [f"%i{axis}" for axis in range(result.rank) if axis not in taken]
    position.insert(step.axis, "%within" if step.clamps else "%given")
    lines.append(f"%r = tensor.extract {table}{listed(position)} : {table.tensor}")
    return out.generic("gathered", result, [indices], lambda _: lines, [] if step.per_element else [taken])


def _scatter(out: Writer, axis: int, table: Value, indices: Value, updates: Value) -> Value:
    """Upstream MLIR has no scatter that IREE compiles, and IREE's own works on the first axis."""
    order = [axis, *(other for other in range(table.type.rank) if other != axis)]
    if axis:
        table, updates = _transpose(out, table, order), _transpose(out, updates, order)
    indices = _reshape(out, indices, steps.Reshape((), 1, 1, (1,)), indices.type.shaped([*indices.type.shape, 1]))
    scalar = element(table.type.dtype)
    text = [
        "iree_linalg_ext.scatter dimension_map = [0] unique_indices(true)",
        f"    ins({updates}, {indices} : {updates.tensor}, {indices.tensor}) outs({table.typed}) {{",
        f"^bb0(%new: {scalar}, %old: {scalar}):",
        f"  iree_linalg_ext.yield %new : {scalar}",
        f"}} -> {table.tensor}",
    ]
    table = out.value("scattered", table.type, "\n".join(text))
    return _transpose(out, table, [order.index(other) for other in range(len(order))]) if axis else table


def _reshape(out: Writer, x: Value, step: steps.Reshape, result: Type) -> Value:
    start, old, new = step.start, step.stop - step.start, len(step.sizes)
    if not (old and new) and x.type.rank > old:
        # Unit axes come and go only as part of a neighbour.
        start, old, new = max(start - 1, 0), old + 1, new + 1

    def groups(length: int, rank: int) -> str:
        axes = [[axis] for axis in range(rank)]
        return str([*axes[:start], list(range(start, start + length)), *axes[start + length :]] if old and new else [])

    shape = x.type.shape
    middle = [product(shape[start : start + old])] if old and new else []
    flat = result.shaped([*shape[:start], *middle, *shape[start + old :]])
    if old > len(middle):
        x = out.value(
            "collapsed", flat, f"tensor.collapse_shape {x} {groups(old, len(shape))} : {x.tensor} into {tensor(flat)}"
        )
    if new > len(middle):
        text = f"tensor.expand_shape {x} {groups(new, result.rank)} output_shape {out.mixed(result.shape)}"
        x = out.value("expanded", result, f"{text} : {x.tensor} into {tensor(result)}")
    return x


def _broadcast(out: Writer, x: Value, step: steps.Broadcast, result: Type) -> Value:
    reads = [axis if step.sizes[axis] < 0 else None for axis in step.axes]
    if reads != sorted(step.axes) or result.rank == x.type.rank:
        return out.generic("broadcast", result, [x], lambda _: [], [reads])
    new = listed(axis for axis in range(result.rank) if axis not in step.axes)
    return out.value(
        "broadcast", result, f"linalg.broadcast ins({x.typed}) outs({out.empty(result).typed}) dimensions = {new}"
    )


def _pad(out: Writer, x: Value, step: steps.Pad, result: Type) -> Value:
    if any(step.interior):
        axes = [Selection(0, size, gap + 1) for size, gap in zip(x.type.shape, step.interior, strict=True)]
        spread = result.shaped(axis.count + larger(axis.count - 1, 0) * (axis.stride - 1) for axis in axes)
        x = _insert(out, x, _fill(out, spread, step.value), axes)
    low, high = ([max(amount, 0) for amount in amounts] for amounts in (step.low, step.high))
    padded = result.shaped(size + before + after for size, before, after in zip(x.type.shape, low, high, strict=True))
    text = [
        f"tensor.pad {x} low{listed(low)} high{listed(high)} {{",
        f"^bb0({', '.join(f'%i{axis}: index' for axis in range(result.rank))}):",
        f"  tensor.yield {out.scalar(result.dtype, step.value)} : {element(result.dtype)}",
        f"}} : {x.tensor} to {tensor(padded)}",
    ]
    x = out.value("padded", padded, "\n".join(text))
    kept = [Selection(max(-before, 0), size) for before, size in zip(step.low, result.shape, strict=True)]
    return x if padded == result else _extract(out, x, kept)


def _tiling(out: Writer, x: Value, step: steps.Pack | steps.Unpack, tiles: Sequence[Size], result: Type) -> str:
    outer = "" if list(step.outer) == sorted(step.outer) else f"outer_dims_perm = {listed(step.outer)} "
    inner = f"inner_dims_pos = {listed(step.axes)} inner_tiles = {listed(tiles)}"
    return f"{outer}{inner} into {out.empty(result)} : {x.tensor} -> {tensor(result)}"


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
