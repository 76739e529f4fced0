"""Spellings that go round a step in any dialect: casts to dynamic shapes and back, and a loop over slices."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from stridefuzz.backends.program.iree.moves import backwards, extract, insert, whole, window_of
from stridefuzz.backends.program.iree.writer import Value, Writer, tensor
from stridefuzz.backends.program.spelling import NoSpelling
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.sizes import Symbol, common_factor, most, of, smaller
from stridefuzz.oracles.case.program.types import Selection, Type

Write = Callable[[Writer, steps.AnyStep, Sequence[Value], Type], Value]


def with_erased_shapes(
    write: Write, out: Writer, step: steps.AnyStep, operands: Sequence[Value], result: Type
) -> Value:
    """Raises `NoSpelling` where the step needs the sizes that it has."""
    # These may mix what they know of one size.
    is_mixed = isinstance(step, steps.Concat) and not out.knobs.inserts
    types = [x.type if is_mixed and number else _erased(out, x.type) for number, x in enumerate(operands)]
    try:
        erased = result if is_mixed else step.result(*types)
    except BadInput:
        raise NoSpelling from None
    if any(isinstance(new, int) and new != old for new, old in zip(erased.shape, result.shape, strict=True)):
        raise NoSpelling
    casts = [_cast(out, x, value) for x, value in zip(operands, types, strict=True)]
    for x, cast in zip(operands, casts, strict=True):
        for axis, (old, new) in enumerate(zip(x.type.shape, cast.type.shape, strict=True)):
            if isinstance(old, int) and new != old:
                out.bound[_standing_for(old)] = out.once(
                    "size", f"tensor.dim {cast}, {out.index(axis)} : {cast.tensor}"
                )
    return _cast(out, write(out, step, casts, erased), result)


def _standing_for(size: int) -> Symbol:
    return Symbol(f"is{size}", size, size)


def _erased(out: Writer, value: Type) -> Type:
    return value.shaped(
        of(_standing_for(size)) if isinstance(size, int) and size and not out.knobs.static_axes >> axis & 1 else size
        for axis, size in enumerate(value.shape)
    )


def _cast(out: Writer, x: Value, value: Type) -> Value:
    if x.tensor == tensor(value):
        return Value(x.name, value)
    return out.value("cast", value, f"tensor.cast {x.typed} to {tensor(value)}")


def in_a_loop(write: Write, out: Writer, step: steps.AnyStep, operands: Sequence[Value], result: Type) -> Value:
    """Raises `NoSpelling` for a step that cannot be done slice by slice."""
    x = operands[0]
    part = operands[1].type if isinstance(step, steps.Insert) else result
    if not part.rank or 0 in part.shape:
        raise NoSpelling
    rows, row = part.shape[0], Symbol("row", 0, max(most(part.shape[0]) - 1, 0))
    stride = out.knobs.loop_step
    count = stride if common_factor(rows) % stride == 0 else smaller(stride, rows - of(row))

    def narrowed(axes: Sequence[Selection], axis: int | None = None) -> list[Selection]:
        along = [each.is_kept for each in axes].index(True) if axis is None else axis
        rows_of = replace(axes[along], lowest=axes[along].lowest + of(row) * axes[along].stride, count=count)
        return [*axes[:along], rows_of, *axes[along + 1 :]]

    placed = whole(result)
    if isinstance(step, steps.Slice | steps.Split | steps.Insert):
        window = window_of(step, x.type)
        if backwards(window):
            raise NoSpelling
        is_insert = isinstance(step, steps.Insert)
        placed, sources = (window, [(operands[1], whole(part))]) if is_insert else (placed, [(x, window)])
        pieces = [(source, narrowed(axes)) for source, axes in sources]
    elif isinstance(step, steps.Transpose):
        pieces = [(x, narrowed(whole(x.type), step.permutation[0]))]
    elif _keeps_rows(step):
        pieces = [(source, narrowed(whole(source.type))) for source in operands]
    else:
        raise NoSpelling
    start = x if isinstance(step, steps.Insert) else out.destination(result)
    head = f"scf.for %row = {out.index(0)} to {out.index(rows)} step {out.index(stride)}"
    with out.nested() as lines:
        out.bound[row] = "%row"
        parts = [extract(out, source, axes) for source, axes in pieces]
        is_copy = isinstance(step, steps.Slice | steps.Split | steps.Insert)
        piece = parts[0] if is_copy else write(out, step, parts, result.resized(0, count))
        lines.append(f"scf.yield {insert(out, piece, Value('%so_far', result), narrowed(placed)).typed}")
    text = [f"{head} iter_args(%so_far = {start}) -> ({tensor(result)}) {{", *(f"  {line}" for line in lines), "}"]
    return out.value("looped", result, "\n".join(text))


def _keeps_rows(step: steps.AnyStep) -> bool:
    """Whether each slice of the result along its first axis is made from the same slice of the operands."""
    if isinstance(step, steps.Reverse):
        return 0 not in step.axes
    return step.axis > 0 if isinstance(step, steps.Concat) else isinstance(step, steps.Cast | steps.Elementwise)
