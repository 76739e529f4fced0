"""Draws steps of the layout algebra that meet its divisibility conditions, by construction.

A layout is followed as a list of factors, with each of its modes a run of neighbouring ones. An inner layout
or a tile that takes whole factors then always composes with it, coalesced or not.
"""

from collections.abc import Sequence
from itertools import zip_longest
from math import prod
from typing import get_args

from msgspec import Struct

from stridefuzz.generators import layouts
from stridefuzz.oracles.case.algebra import (
    Arrangement,
    Coalesce,
    Complement,
    Compose,
    Derivation,
    Divide,
    Interleaving,
    Inverse,
    Product,
    Select,
    Step,
)
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.layout import Layout, Nested
from stridefuzz.oracles.meaning import algebra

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
    first = draw.choice(("whole", "by mode", "complement", "product", "inverse"), weights=(3, 4, 1, 3, 1))
    leaves = _draw_leaves(draw)
    factors = [factor for leaf in leaves for factor in leaf]
    recipe = Recipe(tuple(map(prod, leaves)), layouts.draw_groups(draw, len(leaves)), ())
    if first == "by mode":
        remaining = iter(leaves)
        modes = [[factor for _ in range(group) for factor in next(remaining)] for group in recipe.groups]
        kinds = (_draw_divide_by_mode, _draw_compose_by_mode, _draw_select)[: 3 if len(modes) > 1 else 2]
        step, factors = draw.choice(kinds, weights=(2, 1, 1)[: len(kinds)])(draw, modes)
        recipe.steps = (step,)
    elif first != "whole":
        tile, _, left = _draw_tile(draw, factors)
        if first == "complement":
            # A size that ends inside the last tile is rounded up.
            step, factors = Complement(prod(factors) - (draw.flag(0.3) and tile.size > 1)), left
        elif first == "product":
            step, factors = _draw_product(draw, tile, left or [1])
        else:
            step = Inverse(draw.choice(("right", "left")) if tile.reach()[1] == tile.size else "right")
            factors = list(algebra.derive(Derivation(tile, (step,))).sizes)
        recipe = Recipe(tile.sizes, (1,) * len(tile.sizes), (step,), tile.stride)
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


def _draw_product(draw: Draw, block: Layout, free: list[int]) -> tuple[Step, list[int]]:
    arrangement = draw.choice(get_args(Arrangement) + get_args(Interleaving), weights=(1, 1, 1, 1, 2, 2))
    tiler, _, _ = _draw_tile(draw, free)
    sides = (tiler.sizes, block.sizes) if arrangement == "raked" else (block.sizes, tiler.sizes)
    parts = zip_longest(*sides, fillvalue=1) if arrangement in get_args(Interleaving) else sides
    return Product(arrangement, tiler), [factor for part in parts for factor in part]


def _draw_select(draw: Draw, modes: list[list[int]]) -> tuple[Step, list[int]]:
    free = list(range(len(modes)))
    chosen = [free.pop(draw.integer(0, len(free) - 1)) for _ in range(draw.integer(1, len(modes)))]
    return Select(tuple(chosen)), [factor for at in chosen for factor in modes[at]]


def _draw_some_tiles(draw: Draw, modes: list[list[int]]) -> Sequence[tuple[Layout | None, list[int], list[int]]]:
    """A mode may get no tile, unless it is the only one, which older releases have no way to write."""
    return [(None, mode, []) if len(modes) > 1 and draw.flag(0.25) else _draw_tile(draw, mode) for mode in modes]


def _draw_compose_by_mode(draw: Draw, modes: list[list[int]]) -> tuple[Step, list[int]]:
    tiles, taken, _ = zip(*_draw_some_tiles(draw, modes), strict=True)
    return Compose(tiles), [factor for part in taken for factor in part]


def _draw_divide_by_mode(draw: Draw, modes: list[list[int]]) -> tuple[Step, list[int]]:
    arrangement = draw.choice(get_args(Arrangement))
    count = draw.integer(1, len(modes))
    tiled = modes[:count]
    drawn = _draw_some_tiles(draw, tiled) if arrangement == "logical" else [_draw_tile(draw, mode) for mode in tiled]
    tiles, taken, left = zip(*drawn, strict=True)
    pairs = [part for pair in zip(taken, left, strict=True) for part in pair]
    parts = (pairs if arrangement == "logical" else [*taken, *left]) + modes[count:]
    return Divide(arrangement, tiles), [factor for part in parts for factor in part]
