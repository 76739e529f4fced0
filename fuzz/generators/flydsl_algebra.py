"""Draws steps of the layout algebra that meet its divisibility conditions, by construction.

A layout is followed as a list of factors, with each of its modes a run of neighbouring ones. An inner layout
or a tile that takes whole factors then always composes with it, coalesced or not.
"""

from math import prod
from typing import get_args

from msgspec import Struct

from stridefuzz.generators import layouts
from stridefuzz.oracles.case.algebra import Arrangement, Coalesce, Complement, Compose, Divide, Step
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.layout import Layout, Nested

_MOST_ELEMENTS = 96


class Recipe(Struct):
    """A derivation, less the strides of its start unless its first step fixes them."""

    sizes: tuple[int, ...]
    groups: tuple[int, ...]
    steps: tuple[Step, ...]
    stride: Nested | None = None

    @property
    def shape(self) -> Nested:
        return layouts.nest(self.sizes, self.groups)


def draw_recipe(draw: Draw) -> Recipe:
    first = draw.choice(("whole", "by mode", "complement"), weights=(3, 2, 1))
    leaves = _draw_leaves(draw)
    factors = [factor for leaf in leaves for factor in leaf]
    recipe = Recipe(tuple(map(prod, leaves)), layouts.draw_groups(draw, len(leaves)), ())
    if first == "complement":
        tile, _, factors = _draw_tile(draw, factors)
        # A size that ends inside the last tile is rounded up.
        size = prod(recipe.sizes) - (draw.flag(0.3) and tile.size > 1)
        recipe = Recipe(tile.sizes, (1,) * len(tile.sizes), (Complement(size),), tile.stride)
    elif first == "by mode":
        step, factors = _draw_divide_by_mode(draw, leaves, recipe.groups)
        recipe.steps = (step,)
    for _ in range(draw.integer(0, 1) + (not recipe.steps)):
        step, factors = _draw_step(draw, factors or [1])
        recipe.steps += (step,)
    return recipe


def _draw_leaves(draw: Draw) -> list[list[int]]:
    leaves: list[list[int]] = [[]]
    room = _MOST_ELEMENTS
    for _ in range(draw.integer(1, 5)):
        if leaves[-1] and draw.flag(0.6):
            leaves.append([])
        leaves[-1].append(min(draw.choice((1, 2, 3, 4, 5), weights=(2, 5, 3, 2, 1)), room))
        room //= leaves[-1][-1]
    return leaves


def _draw_tile(draw: Draw, factors: list[int]) -> tuple[Layout, list[int], list[int]]:
    """A layout that takes some runs of the factors in any order, with the factors that it takes and leaves."""
    free = list(range(len(factors)))
    sizes: list[int] = []
    strides, taken = [], []
    while free and (not sizes or draw.flag()):
        at = free.pop(draw.integer(0, len(free) - 1))
        run = [factors[at]]
        while at + len(run) in free and draw.flag(0.4):
            free.remove(at + len(run))
            run.append(factors[at + len(run)])
        sizes.append(prod(run))
        strides.append(prod(factors[:at]))
        taken += run
    groups = (1,) * len(sizes)
    return Layout(layouts.nest(sizes, groups), layouts.nest(strides, groups)), taken, [factors[at] for at in free]


def _draw_step(draw: Draw, factors: list[int]) -> tuple[Step, list[int]]:
    kind = draw.choice((Coalesce, Compose, Divide), weights=(1, 2, 2))
    if kind is Coalesce:
        return Coalesce(), factors
    tile, taken, left = _draw_tile(draw, factors)
    if kind is Compose:
        return Compose(tile), taken
    return Divide(draw.choice(get_args(Arrangement)), tile), taken + left


def _draw_divide_by_mode(draw: Draw, leaves: list[list[int]], groups: tuple[int, ...]) -> tuple[Step, list[int]]:
    arrangement = draw.choice(get_args(Arrangement))
    remaining = iter(leaves)
    modes = [[factor for _ in range(group) for factor in next(remaining)] for group in groups]
    count = draw.integer(1, len(modes))
    tiles, taken, left = zip(*(_draw_tile(draw, mode) for mode in modes[:count]), strict=True)
    pairs = [part for pair in zip(taken, left, strict=True) for part in pair]
    parts = (pairs if arrangement == "logical" else [*taken, *left]) + modes[count:]
    return Divide(arrangement, tiles), [factor for part in parts for factor in part]
