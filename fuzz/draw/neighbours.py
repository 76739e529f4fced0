"""Draws the cases near a given one, by changing one or two of its choices."""

from collections.abc import Sequence
from random import Random

from msgspec.structs import replace

from stridefuzz.draw.generator import Generator
from stridefuzz.draw.placements import placement_choice
from stridefuzz.draw.sequence import ORDINARY_SHARE, draw_case
from stridefuzz.draw.sources import RandomDraw, Swarm, replay
from stridefuzz.draw.steering import changed
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.model import Case

# The shares of cases that are drawn afresh, that change their data alone, and that change two choices in step.
_FRESH, _SAME, _IN_STEP = 0.15, 0.1, 0.3
# The weight of the choice between bit patterns and ordinary numbers, against that of all others.
_OTHER_DATA = 0.15


def neighbour(generator: Generator, parents: Sequence[list[int]], dice: Random) -> tuple[Case, list[int], int]:
    """A case, its choices, and the position of its parent, or -1 if it is more than one change from any."""
    seed = dice.getrandbits(48)
    if not parents or dice.random() < _FRESH:
        fresh = RandomDraw(seed, Swarm(seed))
        return _draw(generator, fresh, seed), [index for index, _ in fresh.choices], -1
    parent = dice.randrange(len(parents))
    original = replay(parents[parent])
    case = _draw(generator, original, seed)
    indices = [index for index, _ in original.choices]
    weights = [float(highest.bit_length()) for _, highest in original.choices]
    # Most bugs depend on sizes, and few on addresses.
    for at in range(len(weights) - case.has_float_inputs)[::-1][: len(case.placements)]:
        weights[at] /= 4
    if case.has_float_inputs:
        weights[-1] = max(sum(weights) * _OTHER_DATA, 1)
    if any(weights) and dice.random() >= _SAME:
        (at,) = dice.choices(range(len(indices)), weights)
        other = dice.choice(parents)
        was, (follower,) = indices[at], dice.choices(range(len(indices)), weights)
        indices[at] = now = changed(*original.choices[at], other[at] if at < len(other) else 0, dice)
        if follower != at and dice.random() < _IN_STEP:
            # A bug may need two sizes to keep their difference, their sum or their ratio.
            kept = indices[follower]
            indices[follower] = max(dice.choice((kept + now - was, kept - now + was, kept * now // max(was, 1))), 0)
            parent = -1
    draw = replay(indices)
    return _draw(generator, draw, seed), [index for index, _ in draw.choices], parent


def last_choices(case: Case) -> list[int]:
    """Those that follow the generator's own, in the choices of a parent."""
    placements = [placement_choice(at, buffer.align)[0] for buffer, at in case.placed()] if case.placements else []
    return [*placements, 1] if case.data == "ordinary" else placements


def _draw(generator: Generator, draw: Draw, seed: int) -> Case:
    case = draw_case(generator, draw, seed)
    return replace(case, data="ordinary") if case.has_float_inputs and draw.flag(ORDINARY_SHARE) else case
