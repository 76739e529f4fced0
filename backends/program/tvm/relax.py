"""Each step as a Python expression that builds it in Relax."""

from collections.abc import Sequence

import numpy as np

from stridefuzz.backends.program.spelling import NoSpelling, listed
from stridefuzz.backends.program.tvm import indexed, literals
from stridefuzz.backends.program.tvm.knobs import TvmKnobs
from stridefuzz.backends.program.tvm.literals import dtype_name
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.sizes import least, most, smaller
from stridefuzz.oracles.case.program.types import Index, Range, Type, select

_FUNCTIONS = {"sub": "subtract", "mul": "multiply", "min": "minimum", "max": "maximum", "add": "add"}
_PAD_MODES = {"constant": "constant", "edge": "replicate", "reflect": "reflect", "wrap": "circular"}


def expression(
    step: steps.AnyStep, names: Sequence[str], operands: Sequence[Type], result: Type, knobs: TvmKnobs
) -> str:
    x, value = names[0], operands[0]
    # TVM's own formulas stand for dynamic sizes: it could not always prove ours equal to them.
    sizes = [str(size) if isinstance(size, int) else f"{x}.ty.shape[{axis}]" for axis, size in enumerate(value.shape)]
    # What an axis of the operand is called.
    axes = range(-value.rank, 0) if knobs.negative_axes else range(value.rank)
    # Relax takes a size of 0 in a reshape to mean "as before".
    can_reshape = 0 not in result.shape
    match step:
        case steps.Slice():
            part = value.shaped(axis.count for axis in select(step.index, value))
            text = _slice(x, step.index, sizes, axes)
            if knobs.dynamic_slices:
                known = f'relax.TensorType({list(part.shape)}, "{dtype_name(part.dtype)}")'
                text = _dynamic_slice(
                    x, step.index, value, known if part.is_static else f"builder.normalize({text}).ty"
                )
            text = text if knobs.dynamic_slices and part.is_static else _pinned(text, value, part)
            dropped = [axis for axis, entry in zip(axes, step.index, strict=True) if isinstance(entry, int)]
            return f"op.squeeze({text}, {dropped})" if dropped else text
        case steps.Insert():
            return _insert(step, names, operands, axes, knobs)
        case steps.Transpose():
            return f"op.permute_dims({x}, {[axes[axis] for axis in step.permutation]})"
        case steps.Reverse() if knobs.negative_strides:
            return _slice(x, [Range(step=-1 if axis in step.axes else 1) for axis in range(value.rank)], sizes, axes)
        case steps.Reverse():
            return "op.flip(" * len(step.axes) + x + "".join(f", {axes[axis]})" for axis in step.axes)
        case steps.Reshape() if can_reshape:
            return _reshape(x, step, sizes, result, axes)
        case steps.Broadcast():
            if list(step.axes) != sorted(step.axes):
                x = f"op.permute_dims({x}, {np.argsort(step.axes).tolist()})"
            new = [axis for axis in range(result.rank) if axis not in step.axes]
            shape = [sizes[step.axes.index(axis)] if size < 0 else size for axis, size in enumerate(step.sizes)]
            leads = new == list(range(len(new)))
            return f"op.broadcast_to({x if leads else f'op.expand_dims({x}, {new})'}, {listed(shape)})"
        case steps.Pad() if not any(step.interior):
            widths = [amount for pair in zip(step.low, step.high, strict=True) for amount in pair]
            return f'op.nn.pad({x}, {widths}, "{_PAD_MODES[step.mode]}", {literals.double(value.dtype, step.value)})'
        case steps.Concat() if knobs.stacks and len(set(operands)) == 1 and value.is_static and can_reshape:
            # Parts of one size are stacked, and the new axis is merged with the old one.
            return f"op.reshape(op.stack({listed(names)}, {step.axis}), {list(result.shape)})"
        case steps.Concat():
            return f"op.concat({listed(names)}, {axes[step.axis]})"
        case steps.Split() if step.cuts not in (1, ()):
            cuts = step.cuts if isinstance(step.cuts, int) else list(step.cuts)
            return _pinned(f"relax.TupleGetItem(op.split({x}, {cuts}, {axes[step.axis]}), {step.part})", value, result)
        case steps.Pack() if abs(literals.number(value.dtype, step.padding or 0)) < 1 << 31:
            tiles = dict(zip(step.axes, step.tiles, strict=True))
            outer = [f"i{axis} // {tiles[axis]}" if axis in tiles else f"i{axis}" for axis in step.outer]
            mapping = _index_map(value.rank, [*outer, *(f"i{axis} % {tile}" for axis, tile in tiles.items())])
            padding = "" if step.padding is None else f", {literals.padding(value.dtype, step.padding)}"
            return f"op.layout_transform({x}, {mapping}{padding})"
        case steps.Unpack() if can_reshape:
            return _unpack(x, step, sizes, result)
        case steps.Repeat() if step.tiles:
            return f"op.tile({x}, {[step.times, *[1] * (value.rank - step.axis - 1)]})"
        case steps.Repeat():
            return f"op.repeat({x}, {step.times}, {axes[step.axis]})"
        case steps.Gather():
            return indexed.gather(step, names, operands, axes[step.axis], knobs)
        case steps.Scatter():
            return indexed.scatter(step, names, operands, axes[step.axis], knobs)
        case steps.Bitcast():
            sizes = [*sizes, *map(str, result.shape[value.rank :])][: result.rank]
            return f'op.memory.view({x}, {listed(sizes)}, "{dtype_name(step.dtype)}")'
        case steps.Cast():
            return f'op.astype({x}, "{dtype_name(step.dtype)}")'
        # As in C, signed arithmetic of 32 bits or more may not overflow.
        case steps.Elementwise() if step.function not in ("add", "sub", "mul") or value.dtype not in ("i32", "i64"):
            return f"op.{_FUNCTIONS.get(step.function, f'bitwise_{step.function}')}({x}, {names[1]})"
        case steps.Constant() if len(step.values) > 1:
            return literals.constant(value.dtype, step.values, value.shape)
        case steps.Constant():
            return f"op.full_like({x}, {literals.constant(value.dtype, step.values, ())})"
        case steps.Iota() if can_reshape:
            line = f'op.astype(op.arange(0, {sizes[step.axis]}, 1, "int64"), "{dtype_name(value.dtype)}")'
            shape = [size if axis == step.axis else 1 for axis, size in enumerate(sizes)]
            return f"op.broadcast_to(op.reshape({line}, {listed(shape)}), {listed(sizes)})"
    raise NoSpelling


def is_unspecified(step: steps.AnyStep, operand: Type, knobs: TvmKnobs) -> bool:
    """Whether Relax's documents are silent on one of a step's constants, so that any error is a refusal."""
    match step:
        case steps.Pad():
            return step.reflects_twice(operand) or min(step.low + step.high) < 0
        case steps.Split(cuts=tuple()):
            edges = [0, *step.cuts, least(operand.shape[step.axis])]  # type: ignore[misc]
            return edges != sorted(set(edges))
        case steps.Gather() | steps.Scatter():
            return step.outside == "unspecified"
        case steps.Slice():
            return any(map(_is_crossed, step.index))
        case steps.Insert():
            return knobs.loose_ends or any(map(_is_crossed, step.index))
        case steps.Repeat():
            return step.times == 0
    return False


def _is_crossed(entry: Index) -> bool:
    if not isinstance(entry, Range) or entry.start is None or entry.stop is None:
        return False
    return min(entry.start, entry.stop) >= 0 > (entry.stop - entry.start) * entry.step


def _index_map(rank: int, results: Sequence[str]) -> str:
    return f"lambda {', '.join(f'i{axis}' for axis in range(rank))}: {listed(results)}"


def _bounds(entry: Index, size: object) -> tuple[str, str, int]:
    """Relax has Python's rules for bounds, so they go through as they were drawn."""
    entry = Range(entry, entry + 1 or None) if isinstance(entry, int) else entry
    begin, end = ("0", str(size)) if entry.step > 0 else ("-1", f"-{size} - 1")
    return (
        begin if entry.start is None else str(entry.start),
        end if entry.stop is None else str(entry.stop),
        entry.step,
    )


def _slice(x: str, index: Sequence[Index], sizes: Sequence[str], axes: Sequence[int]) -> str:
    cuts = [
        (axis, *_bounds(entry, size)) for axis, entry, size in zip(axes, index, sizes, strict=True) if entry != Range()
    ]
    return f"op.strided_slice({x}, {', '.join(map(listed, zip(*cuts, strict=True)))})" if cuts else x


def _dynamic_slice(x: str, index: Sequence[Index], operand: Type, like: str) -> str:
    """Relax knows no size of the result, and is told that they are those of `like`."""
    columns = zip(*map(_bounds, index, map(most, operand.shape)), strict=True)
    tensors = ", ".join(f'relax.const({listed(column)}, "int64")' for column in columns)
    return f"builder.match_cast(builder.emit(op.dynamic_strided_slice({x}, {tensors})), {like})"


def _pinned(text: str, operand: Type, result: Type) -> str:
    """Relax does not know the ranges of our symbols, so it is told where they make the size of a part static."""
    pairs = zip(result.shape, operand.shape, strict=True)
    if not any(isinstance(new, int) and not isinstance(old, int) for new, old in pairs):
        return text
    sizes = [size if isinstance(size, int) else f"part.ty.shape[{axis}]" for axis, size in enumerate(result.shape)]
    wanted = f'relax.TensorType({listed(sizes)}, "{dtype_name(result.dtype)}")'
    return f"builder.match_cast(part := builder.emit({text}), {wanted})"


def _insert(step: steps.Insert, names: Sequence[str], operands: Sequence[Type], axes: range, knobs: TvmKnobs) -> str:
    (x, part), index, value = names, step.index, operands[0]
    narrowed = [(axis, entry) for axis, entry in enumerate(select(index, value)) if index[axis] != Range()]
    if len(narrowed) == 1 and narrowed[0][1].is_kept:
        ((axis, entry),) = narrowed
        size = value.shape[axis]
        if not entry.is_backwards and isinstance(size, int):
            end = smaller(entry.lowest + entry.count * entry.stride, size)
            end += entry.stride * (knobs.loose_ends and end == size)
            return f"op.slice_scatter({x}, {part}, {entry.lowest}, {end}, {entry.stride}, {axes[axis]})"
        if not value.is_static and isinstance(entry.count, int):
            length = f"{x}.ty.shape[{axis}]"
            places = _slice(f'op.arange(0, {length}, 1, "int64")', [index[axis]], [length], [0])
            names = x, _pinned(places, Type("i64", (size,)), Type("i64", (entry.count,))), part
            types = value, Type("i64", (entry.count,)), operands[1]
            return indexed.scatter(steps.Scatter((), axis), names, types, axis, knobs)
    if not value.is_static:
        return _insert_by_axes(step, names, operands, axes, knobs)
    positions = f"np.moveaxis(np.indices({list(value.shape)}), 0, -1)[{', '.join(map(repr, index))}]"
    return f"op.scatter_nd({x}, relax.const(np.ascontiguousarray({positions})), {part})"


def _insert_by_axes(
    step: steps.Insert, names: Sequence[str], operands: Sequence[Type], axes: range, knobs: TvmKnobs
) -> str:
    """As torch exports it: the slice of the first axis is taken out, updated along the others, and put back."""
    (x, part), (whole, new), index = names, operands, step.index
    narrowed = [axis for axis, entry in enumerate(index) if entry != Range()]
    if not narrowed:
        return part
    axis, entry = narrowed[0], index[narrowed[0]]

    def insert(index: Sequence[Index], names: Sequence[str], *operands: Type) -> str:
        return _insert(steps.Insert((), tuple(index)), names, operands, axes, knobs)

    if isinstance(entry, int):
        kept, wider = Range(entry, entry + 1 or None), new.shaped([*new.shape[:axis], 1, *new.shape[axis:]])
        return insert([*index[:axis], kept, *index[axis + 1 :]], (x, f"op.expand_dims({part}, {axis})"), whole, wider)
    if len(narrowed) == 1:
        raise NoSpelling
    outer = steps.Slice((), tuple(entry if other == axis else Range() for other in range(whole.rank)))
    rows, name = outer.result(whole), f"rows{axis}"
    updated = insert([*index[:axis], Range(), *index[axis + 1 :]], (name, part), rows, new)
    taken = expression(outer, [x], [whole], rows, knobs)
    return f"(lambda {name}: {insert(outer.index, (x, updated), whole, rows)})(builder.emit({taken}))"


def _reshape(x: str, step: steps.Reshape, sizes: Sequence[str], result: Type, axes: Sequence[int]) -> str:
    if not step.sizes and step.stop > step.start:
        return f"op.squeeze({x}, {list(axes[step.start : step.stop])})"
    if step.start == step.stop and step.sizes:
        return f"op.expand_dims({x}, {list(range(step.start, step.start + len(step.sizes)))})"
    new = [size if isinstance(size, int) else -1 for size in result.shape[step.start : step.start + len(step.sizes)]]
    return f"op.reshape({x}, {listed([*sizes[: step.start], *new, *sizes[step.stop :]])})"


def _unpack(x: str, step: steps.Unpack, sizes: Sequence[str], result: Type) -> str:
    order, shape = [], []
    for axis in range(result.rank):
        merged = [step.outer.index(axis), *([result.rank + step.axes.index(axis)] if axis in step.axes else [])]
        order += merged
        shape.append(" * ".join(sizes[source] for source in merged))
    trims = dict(zip(step.axes, step.trims, strict=True))
    index = [Range(None, -trims.get(axis, 0) or None) for axis in range(result.rank)]
    return _slice(f"op.reshape(op.permute_dims({x}, {order}), {listed(shape)})", index, shape, range(result.rank))
