"""Draws graphs, with a span for each step, which a shrink can drop."""

import contextlib
from itertools import pairwise, product

from stridefuzz.generators.program.draft import MOST_ELEMENTS, Domain, Draft, Drawing
from stridefuzz.generators.program.steps import KINDS
from stridefuzz.generators.program.steps.base import StepKind
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.program.sizes import Size, most
from stridefuzz.oracles.case.program.steps import Cast
from stridefuzz.oracles.case.program.types import Type, require

# A step that becomes an input keeps the type that later steps saw. Only a shrink chooses that.
_ENDS, _BECOMES_INPUT, _KEPT = _FATES = range(3)
_DYNAMIC = ("none", "some", "all")
# The chance of a further step, by the number so far.
_GOES_ON = (1, 0.95, 0.75, 0.7, 0.65, 0.6, 0.6, 0.6)
# Weights alone would bring two rare kinds together once in a thousand programs.
_PAIRS = list(product(KINDS, repeat=2))
_WHEN_DUE, _WHEN_AFFECTED = 1000, 4
# Quantising casts there and back, which a compiler is tempted to fold.
_CAST_AFTER_CAST = 10


def draw_graph(draw: Draw, domain: Domain) -> Drawing:
    returns_all, returns_extra = draw.flag(0.9), draw.feature("extra results", 0.25)
    # Unit and empty axes have code, and bugs, of their own. A shrink that brought them in would slip onto those.
    smallest = draw.choice((2, 1, 0), (5, 6, draw.allows("empty axes")))
    # Exporters make some axes dynamic, or all.
    dynamic = draw.choice(_DYNAMIC, (5, 3, 2))
    draft = Draft(domain, smallest, has_split_bytes=draw.feature("split bytes", 0.2))
    with draw.span("input"):
        values = [draft.add_input(_draw_input(draw, draft, dynamic))]
    used: set[int] = set()
    due = list(draw.due(_PAIRS) or ())
    for chance in _GOES_ON:
        with draw.span("step"):
            fate = draw.choice(_FATES, (0, 0, 1) if due and len(values) < 5 else (1 - chance, 0, chance))
            if fate == _ENDS:
                break
            branch = (len(due) != 1) * draw.allows("branches") * 0.3 / max(len(values) - 1, 1)
            value = draw.choice(values[::-1], [1] + [branch] * (len(values) - 1))
            # A step that is not valid passes its operand on.
            with contextlib.suppress(BadInput):
                value = _draw_step(draw, draft, value, due)
                used.update(draft.steps[value].operands)
                if fate == _BECOMES_INPUT:
                    value = draft.add_input(draft.types[value])
            values.append(value)
    loose = [value for value in dict.fromkeys(values[:-1]) if value not in used and value != values[-1]]
    extra = draw.choice(values[::-1], [(value != earlier) + 0.02 for value, earlier in pairwise([None, *values])][::-1])
    return draft.finish([values[-1], *(loose if returns_all else ()), *([extra] if returns_extra else ())])


def _draw_step(draw: Draw, draft: Draft, operand: int, due: list[StepKind]) -> int:
    """Takes the first of `due` off it, if that is what is drawn."""
    value = draft.types[operand]

    def weight(kind: StepKind) -> float:
        usual = kind.weight * (_WHEN_AFFECTED if kind.name in draft.domain.affected else draw.allows(kind.name) + 0.01)
        if kind.name == "cast" and isinstance(draft.steps.get(operand), Cast):
            usual = kind.weight * _CAST_AFTER_CAST
        return _WHEN_DUE if kind in due[:1] else usual

    kind = draw.choice(KINDS, [kind.applies(value) * weight(kind) for kind in KINDS])
    require(kind.applies(value), "the step does not apply")
    result = draft.add_step(kind.draw(draw, draft, operand))
    if kind in due[:1]:
        del due[0]
    return result


def _draw_input(draw: Draw, draft: Draft, dynamic: str) -> Type:
    dtype = draft.domain.draw_dtype(draw, (12, 5, 1, 1.5 * draw.allows("4-bit types")))
    rank = draw.choice(range(6), (0.2, 3, 7, 7, 3, 1))
    longest = draw.choice((6, 12, 40, 300), (4, 4, 3, 1))
    needs_pairs = DTYPES[dtype].bits == 4 and not draft.has_split_bytes
    room = MOST_ELEMENTS // 8
    shape: list[Size] = []
    for axis in range(max(rank, needs_pairs)):
        is_smallest = draw.choice((True, False), (1, 5))
        length = draw.size(2, max(min(longest, room // 2 ** (rank - axis - 1)), 2))
        size: Size = draft.smallest if is_smallest else length
        lowest = draw.choice((None, length, 1, 0), (3 * (dynamic != "all"), 3, 2, 4 * (draft.smallest == 0)))
        if needs_pairs and axis >= rank - 1:
            size = length + length % 2
        elif dynamic != "none" and lowest is not None and room > 4 * length:
            size = draft.symbol(max(min(lowest, (length + 1) // 2 + 1), draft.smallest), 2 * length + 2)
        shape.append(size)
        room //= max(most(size), 1)
    return Type(dtype, tuple(shape))
