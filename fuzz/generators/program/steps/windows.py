"""Draws the steps that take or fill a window of a tensor."""

from typing import get_args

from stridefuzz.generators.program.draft import VECTOR, Draft
from stridefuzz.generators.program.operands import Companion, draw_divisor, draw_index, draw_pattern
from stridefuzz.generators.program.steps.base import draws
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.case.program.sizes import Size, common_factor, least, most
from stridefuzz.oracles.case.program.steps.windows import PadMode
from stridefuzz.oracles.case.program.types import Range


@draws(steps.Slice, 4)
def _slice(draw: Draw, draft: Draft, x: int) -> steps.Slice:
    hides_offsets = draw.feature("hidden offsets", 0.15)
    return steps.Slice((x,), draw_index(draw, draft, draft.types[x]), hides_offsets)


@draws(steps.Insert, 3)
def _insert(draw: Draw, draft: Draft, x: int) -> steps.Insert:
    value, hides_offsets = draft.types[x], draw.feature("hidden offsets", 0.15)
    if draw.flag(0.4):
        return _insert_into_other(draw, draft, x, hides_offsets=hides_offsets)
    source = Companion.draw(draw)
    index = draw_index(draw, draft, value)
    part = steps.Slice((x,), index)
    if not part.result(value).is_plain:
        draft.add_step(part)
    return steps.Insert((x, source.make(draft, part.result(value))), index, hides_offsets)


def _insert_into_other(draw: Draw, draft: Draft, x: int, *, hides_offsets: bool) -> steps.Insert:
    value, source = draft.types[x], Companion.draw(draw)
    hosts = [
        other
        for other, host in enumerate(draft.types)
        if (host.dtype, host.rank) == (value.dtype, value.rank) and other != x and other not in draft.indices
        if all(least(room - size) >= 0 for room, size in zip(host.shape, value.shape, strict=True))
    ]
    host = draw.choice([None, *hosts], [1] + [3] * len(hosts))
    is_strided, index = draw.feature("strides", 0.3), []
    shape: list[Size] = []
    for axis, size in enumerate(value.shape):
        if not isinstance(size, int):
            index.append(Range())
            shape.append(size)
            continue
        step = draw.choice((1, 2, 3), (2, is_strided * (host is None), is_strided * (host is None) / 2))
        span = max(size - 1, 0) * step + min(size, 1)
        room = span + draw.choice((0, 1, 2, 5)) if host is None else least(draft.types[host].shape[axis])
        start = draw.integer(0, max(room - span, 0))
        index.append(Range(start, start + span, step))
        shape.append(room)
    if host is None:
        host = source.make(draft, value.shaped(shape))
    return steps.Insert((host, x), tuple(index), hides_offsets)


@draws(steps.Pad, 2.5)
def _pad(draw: Draw, draft: Draft, x: int) -> steps.Pad:
    value = draft.types[x]
    modes = get_args(PadMode)
    spelled = [draft.domain.has(steps.Pad((0,), (1,), (1,), (0,), mode), VECTOR) for mode in modes[1:]]
    mode = draw.choice(modes, [3.5, *(each * draw.allows("pad modes") for each in spelled)])
    is_constant = mode == "constant"
    pattern = draw_pattern(draw, value.dtype) * is_constant
    cuts, gaps = (draw.feature(name, 0.4) and is_constant for name in ("cutting pads", "interior pads"))
    hides_amounts = draw.feature("hidden offsets", 0.15) and is_constant
    is_long = draw.feature("pads longer than the axis", 0.7)
    low: list[int] = []
    high: list[int] = []
    interior = []
    for size in value.shape:
        for amounts in (low, high):
            whole = least(size)
            options = (0, 1, 2, 3, 5, 8, -1, -2, whole, 2 * whole + 1, -whole, -whole - 1)
            amount = draw.choice(options, (8, 3, 2, 1, 1, 1, 5 * cuts, 2 * cuts, 0.7, 0.3, 0.5 * cuts, 0.5 * cuts))
            amounts.append(amount if is_constant or is_long else min(amount, whole - 1))
        # One end may cut what the other adds.
        missing = draft.smallest - (least(size) + low[-1] + high[-1])
        (high if low[-1] <= high[-1] else low)[-1] += max(missing, 0)
        interior.append(draw.choice((0, 1, 2), (2, 2 * gaps, gaps)))
    return steps.Pad((x,), tuple(low), tuple(high), tuple(interior), mode, pattern, hides_amounts)


@draws(steps.Concat, 2.5)
def _concat(draw: Draw, draft: Draft, x: int) -> steps.Concat:
    value = draft.types[x]
    axis, operands = draw.integer(0, value.rank - 1), [x]
    for _ in range(draw.choice((1, 2, 3, 0, 8), (12, 4, 2, 1, 0.5))):
        kin = [other for other in draft.types if other.rank == value.rank and other != value]
        sizes = [other.shape[axis] for other in kin if other.resized(axis, 0) == value.resized(axis, 0)]
        size = draw.choice([draw.size(draft.smallest, 9), value.shape[axis], *sizes])
        other = Companion.draw(draw).make(draft, value.resized(axis, size))
        operands.insert(draw.integer(0, len(operands)), other)
    return steps.Concat(tuple(operands), axis)


@draws(steps.Split, 1)
def _split(draw: Draw, draft: Draft, x: int) -> steps.Split:
    value = draft.types[x]
    # Other parts of an earlier split are what makes one worth having.
    earlier = [step for step in draft.steps.values() if isinstance(step, steps.Split)]
    if earlier and draw.flag(0.7):
        step = earlier[-1]
        parts = step.cuts if isinstance(step.cuts, int) else len(step.cuts) + 1
        return steps.Split(step.operands, step.axis, step.cuts, (step.part + draw.integer(1, parts)) % parts)
    axis = draw.integer(0, value.rank - 1)
    size = value.shape[axis]
    form = draw.choice(("even", "uneven", "cuts", "any cuts", "past the end"), (2, 2, 2, 1, 2 * isinstance(size, int)))
    if form in ("even", "uneven") or least(size) < 2:
        parts = draw.integer(2, 4) if form == "uneven" else draw_divisor(draw, common_factor(size), 4)
        return _draw_part(draw, draft, x, axis, max(parts, 2))
    if form == "any cuts":
        cuts = sorted(draw.size(0, least(size)) for _ in range(draw.integer(1, 3)))
    else:
        cuts = sorted({draw.integer(1, least(size) - 1) for _ in range(draw.integer(1, 3))})
    if form == "past the end":
        cuts[-1] += most(size)
    return _draw_part(draw, draft, x, axis, tuple(cuts))


def _draw_part(draw: Draw, draft: Draft, x: int, axis: int, cuts: tuple[int, ...] | int) -> steps.Split:
    """One that is long enough for the graph, if there is any."""
    parts = [steps.Split((x,), axis, cuts, part) for part in range(cuts if isinstance(cuts, int) else len(cuts) + 1)]
    lengths = [least(part.rule(draft.types[x]).shape[axis]) for part in parts]
    return draw.choice(parts, [(length >= draft.smallest) + 1e-6 for length in lengths])
