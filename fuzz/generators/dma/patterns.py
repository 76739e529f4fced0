"""Draws the address patterns of the dma family. A `width` is that of an element, in bytes."""

from functools import lru_cache
from math import isqrt, prod

from stridefuzz.backends.aie.hardware import MOST_PADDING, WORD, TileKind
from stridefuzz.oracles.case.dma import Dims, Padding, pattern_length
from stridefuzz.oracles.case.draw import Draw


def grain(width: int) -> int:
    """The fewest elements that fill whole words."""
    return max(WORD // width, 1)


@lru_cache(maxsize=4096)
def _divisors(number: int, most: int) -> list[int]:
    low = [divisor for divisor in range(1, isqrt(number) + 1) if number % divisor == 0]
    return sorted({divisor for each in low for divisor in (each, number // each) if divisor <= most})


def draw_sizes(draw: Draw, length: int, width: int, rank: int, kind: TileKind) -> list[int]:
    """At least `rank` sizes that multiply to `length` and fit the wraps of a tile, the outermost first."""
    unit, sizes = grain(width), list[int]()
    left, most = length // unit, kind.wrap * WORD // (unit * width)
    while len(sizes) < rank - 1 or (left > most and len(sizes) < kind.dims - 1):
        # The largest comes first, so that a shrink ends with one long row.
        sizes.append(draw.choice(_divisors(left, most)[::-1]))
        left, most = left // sizes[-1], kind.wrap
    sizes.append(left)
    sizes[0] *= unit
    return sizes[::-1]


def draw_divisor(draw: Draw, number: int) -> int:
    return draw.choice(_divisors(number, number))


def draw_rows(draw: Draw, length: int, width: int) -> list[int]:
    """A block on the host, as one row or as several."""
    rows = draw.choice(_divisors(length // grain(width), length)) if draw.flag() else 1
    return [rows, length // rows] if rows > 1 else [length]


def draw_strides(draw: Draw, sizes: list[int], width: int, most_gap: int = 0) -> Dims:
    """Lays the dimensions out in any order, without overlap. Only words can leave the innermost place."""
    unit, waiting = grain(width), list(range(len(sizes)))[::-1]
    strides, reach = [0] * len(sizes), 1
    if most_gap and width == WORD and draw.feature("steps between words", 0.25):
        reach = draw.integer(2, 4)
    while waiting:
        is_free = len(waiting) > 1 and (width == WORD or waiting[0] != len(sizes) - 1)
        level = waiting.pop(draw.integer(0, len(waiting) - 1) if is_free and draw.feature("transposes", 0.4) else 0)
        strides[level] = reach
        reach *= sizes[level]
        if most_gap and waiting and draw.feature("gaps", 0.5):
            reach += draw.size(1, most_gap) * unit
    return tuple(zip(sizes, strides, strict=True))


def draw_permutation(draw: Draw, length: int, width: int, kind: TileKind) -> Dims:
    """A pattern that visits each of `length` elements once."""
    return draw_strides(draw, draw_sizes(draw, length, width, draw.integer(1, kind.dims), kind), width)


def draw_overlap(draw: Draw, dims: Dims, width: int) -> Dims:
    """Shortens one outer stride, so that some elements are read twice."""
    if len(dims) == 1:
        return dims
    level, unit = draw.integer(0, len(dims) - 2), grain(width)
    size, stride = dims[level]
    return (*dims[:level], (size, draw.size(unit, stride, unit)), *dims[level + 1 :])


def draw_padding(draw: Draw, dims: Dims, width: int, most_length: int) -> Padding:
    """Padding within the hardware's fields, that keeps an object to `most_length` elements."""
    frame, padding = [size for size, _ in dims], [(0, 0)] * len(dims)
    for level, most in zip(range(len(dims) - 1, -1, -1), MOST_PADDING, strict=False):
        unit = grain(width) if level == len(dims) - 1 else 1
        most = most * WORD // width if level == len(dims) - 1 else most
        sides = []
        for _ in range(2):
            room = most_length // (prod(frame) // frame[level]) - frame[level]
            sides.append(draw.size(0, max(min(most, room), 0), unit) if draw.flag(0.6) else 0)
            frame[level] += sides[-1]
        padding[level] = (sides[0], sides[1])
    return tuple(padding)


def spoil_padding(draw: Draw, padding: Padding, width: int) -> Padding:
    """Takes one count just beyond its field, or moves an element from one side to the other."""
    level, pairs = draw.integer(0, len(padding) - 1), list(padding[::-1])
    before, after = pairs[level]
    if level == 0 and width < WORD and draw.flag():
        pairs[0] = (before + 1, after + grain(width) - 1)
    else:
        beyond = (*MOST_PADDING, 0)[level] + 1
        beyond = beyond if level else beyond * WORD // width
        pairs[level] = (beyond, after) if draw.flag() else (before, beyond)
    return tuple(pairs[::-1])


def spoil(draw: Draw, dims: Dims, width: int, kind: TileKind) -> Dims:
    """A pattern of the same length that strains one rule. Whether it breaks it is for the oracle to say."""
    *outer, (size, _) = dims
    unit, length = grain(width), pattern_length(dims)
    ways: list[Dims] = [
        (*[(1, unit)] * (kind.dims + 1 - len(dims)), *dims),
        ((dims[0][0], 0), *dims[1:]),
        ((length, 1),),
        ((1, kind.step * WORD // width + unit), *dims),
    ]
    if width != WORD:
        ways.append((*outer, (size, 2)))
    if width < WORD:
        ways += [((dims[0][0], dims[0][1] + 1), *dims[1:]), ((length, 1), (1, 1))]
    return draw.choice(ways)
