"""Draws the cases near a given one, by changing one or two of its choices."""

from collections.abc import Sequence
from random import Random

from stridefuzz.draw.generator import Generator
from stridefuzz.draw.sequence import draw_case
from stridefuzz.draw.sources import RandomDraw, Swarm, replay
from stridefuzz.oracles.case.model import Case

# The shares of cases that are drawn afresh, that change their data alone, and that change two choices in step.
_FRESH, _SAME, _IN_STEP = 0.15, 0.1, 0.3


def neighbour(generator: Generator, parents: Sequence[list[int]], dice: Random) -> tuple[Case, list[int], int]:
    """A case, its choices, and the position of its parent, or -1 if it is more than one change from any."""
    seed = dice.getrandbits(48)
    if not parents or dice.random() < _FRESH:
        fresh = RandomDraw(seed, Swarm(seed))
        return draw_case(generator, fresh, seed), [index for index, _ in fresh.choices], -1
    parent = dice.randrange(len(parents))
    original = replay(parents[parent])
    buffers = len(draw_case(generator, original, seed).placements)
    indices = [index for index, _ in original.choices]
    # Most bugs depend on sizes and few on addresses, which are the last choices.
    weights = [
        highest.bit_length() / (4 if at >= len(indices) - buffers else 1)
        for at, (_, highest) in enumerate(original.choices)
    ]
    if any(weights) and dice.random() >= _SAME:
        (at,) = dice.choices(range(len(indices)), weights)
        other = dice.choice(parents)
        was, (follower,) = indices[at], dice.choices(range(len(indices)), weights)
        indices[at] = now = _changed(*original.choices[at], other[at] if at < len(other) else 0, dice)
        if follower != at and dice.random() < _IN_STEP:
            # A bug may need two sizes to keep their difference, their sum or their ratio.
            kept = indices[follower]
            indices[follower] = max(dice.choice((kept + now - was, kept - now + was, kept * now // max(was, 1))), 0)
            parent = -1
    draw = replay(indices)
    return draw_case(generator, draw, seed), [index for index, _ in draw.choices], parent


def _changed(index: int, highest: int, other: int, dice: Random) -> int:
    """Steps find the edges of a bug, and powers of two and its distance from another failure find its period."""
    sign, way = dice.choice((-1, 1)), dice.randrange(8)
    if way < 4:
        steps = (
            dice.randint(1, 4),
            1 << dice.randrange(highest.bit_length()),
            1 << dice.randrange(highest.bit_length()),
            index - other,
        )
        if steps[way] and 0 <= (stepped := index + sign * steps[way]) <= highest:
            return stepped
    return dice.randint(0, highest if way % 2 else min(highest, 1 << dice.randint(0, highest.bit_length())))
