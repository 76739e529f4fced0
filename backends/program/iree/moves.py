"""The plain moves of the `tensor` and `linalg` dialects, of which other steps are made."""

from collections.abc import Sequence

from stridefuzz.backends.mlir import element
from stridefuzz.backends.program.iree.writer import Value, Writer, tensor
from stridefuzz.backends.program.spelling import listed
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.sizes import Size, larger, product
from stridefuzz.oracles.case.program.types import Selection, Type, select


def whole(value: Type) -> list[Selection]:
    return [Selection(0, size) for size in value.shape]


def backwards(axes: Sequence[Selection]) -> list[int]:
    """The axes of a slice that run backwards."""
    return [position for position, axis in enumerate(axis for axis in axes if axis.is_kept) if axis.is_backwards]


def window_of(step: steps.Slice | steps.Insert | steps.Split, value: Type) -> list[Selection]:
    if not isinstance(step, steps.Split):
        return select(step.index, value)
    start, stop = step.span(value)
    return [Selection(start, stop - start) if axis == step.axis else each for axis, each in enumerate(whole(value))]


def _window(out: Writer, axes: Sequence[Selection], *, hidden: bool) -> str:
    """It runs backwards only with negative strides. Otherwise its caller reverses the part."""
    offsets: list[Size] = []
    strides = []
    for axis in axes:
        is_negative = axis.is_backwards and out.knobs.negative_strides
        offsets.append(0 if axis.count == 0 else larger(axis.highest, 0) if is_negative else axis.lowest)
        strides.append(-axis.stride if is_negative and axis.count != 0 else axis.stride)
    first = listed(map(out.hidden, offsets)) if hidden else out.mixed(offsets)
    return f"{first} {out.mixed(axis.count for axis in axes)} {listed(strides)}"


def extract(out: Writer, x: Value, axes: Sequence[Selection], *, hidden: bool = False) -> Value:
    result = x.type.shaped(axis.count for axis in axes if axis.is_kept)
    if 0 in x.type.shape:
        # The verifier takes any offset into an empty axis to be out of bounds.
        return out.empty(result)
    return out.value(
        "slice", result, f"tensor.extract_slice {x}{_window(out, axes, hidden=hidden)} : {x.tensor} to {tensor(result)}"
    )


def insert(out: Writer, part: Value, whole: Value, axes: Sequence[Selection], *, hidden: bool = False) -> Value:
    if 0 in whole.type.shape:
        return whole
    text = f"tensor.insert_slice {part} into {whole}{_window(out, axes, hidden=hidden)}"
    return out.value("updated", whole.type, f"{text} : {part.tensor} into {whole.tensor}")


def transpose(out: Writer, x: Value, permutation: Sequence[int]) -> Value:
    result = x.type.shaped(x.type.shape[axis] for axis in permutation)
    text = f"ins({x.typed}) outs({out.destination(result).typed}) permutation = {listed(permutation)}"
    return out.value("transposed", result, f"linalg.transpose {text}")


def fill(out: Writer, result: Type, pattern: int) -> Value:
    value = f"{out.scalar(result.dtype, pattern)} : {element(result.dtype)}"
    return out.value(
        "filled", result, f"linalg.fill ins({value}) outs({out.destination(result).typed}) -> {tensor(result)}"
    )


def reverse(out: Writer, x: Value, axes: Sequence[int]) -> Value:
    if not axes:
        return x
    if out.knobs.negative_strides:
        return extract(out, x, [Selection(0, size, 1, axis in axes) for axis, size in enumerate(x.type.shape)])
    lines = [f"%i{axis} = linalg.index {axis} : index" for axis in range(x.type.rank)]
    lines += [f"%j{axis} = arith.subi {out.index(x.type.shape[axis] - 1)}, %i{axis} : index" for axis in axes]
    position = listed(f"%{'j' if axis in axes else 'i'}{axis}" for axis in range(x.type.rank))
    return out.generic("reversed", x.type, (), lambda: [*lines, f"%r = tensor.extract {x}{position} : {x.tensor}"])


def reshape(out: Writer, x: Value, step: steps.Reshape, result: Type) -> Value:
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
