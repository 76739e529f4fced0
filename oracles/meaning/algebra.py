"""What the layout algebra means. It works on lists of offsets, where a compiler works on shapes and strides."""

from itertools import takewhile, zip_longest
from math import prod

from stridefuzz.oracles.case.algebra import (
    MAX_ALGEBRA_ELEMENTS,
    Coalesce,
    Complement,
    Compose,
    Derivation,
    Divide,
    Inverse,
    Product,
    Select,
    Step,
)
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.layout import Layout

#: The offset of each element, first mode fastest.
Table = list[int]


def derive(derivation: Derivation) -> Layout:
    """The coalesced layout that a derivation ends at."""
    # Implementations nest a result in different ways, so modes are told apart only where all agree.
    modes: list[Table] | None = _modes(derivation.start)
    whole = table(derivation.start)
    for step in derivation.steps:
        parts = _step(whole, step)
        if parts is None:
            if modes is None:
                raise BadInput(f"{derivation}: only a first step can work by mode")
            parts = _step_by_mode(modes, step)
        if prod(map(len, parts)) > MAX_ALGEBRA_ELEMENTS:
            raise BadInput(f"{derivation} has more than {MAX_ALGEBRA_ELEMENTS:,} elements")
        whole, modes = _combine(parts), None
    return _layout(whole)


def _step(whole: Table, step: Step) -> list[Table] | None:
    """The parts of the result, first fastest, unless the step must tell modes apart."""
    match step:
        case Coalesce():
            return [whole]
        case Complement(size):
            return [_complement(whole, size)]
        case Compose(Layout() as inner):
            return [_compose(whole, table(inner))]
        case Divide(_, Layout() as tiler):
            return _divide(whole, tiler)
        case Product(arrangement, tiler) if arrangement not in ("blocked", "raked"):
            return [whole, *_places(whole, tiler)]
        case Inverse(side):
            position = {offset: at for at, offset in enumerate(whole)}
            inverse = [position[offset] for offset in takewhile(position.__contains__, range(len(whole)))]
            if len(position) < len(whole) or min(whole) < 0 or (side == "left" and len(inverse) < len(whole)):
                raise BadInput(f"a layout in a derivation has no one {side} inverse")
            return [inverse]
    return None


def _step_by_mode(modes: list[Table], step: Step) -> list[Table]:
    match step:
        case Compose(tuple() as inners) if len(inners) == len(modes):
            return [_compose(mode, table(inner)) if inner else mode for mode, inner in zip(modes, inners, strict=True)]
        # Implementations put a mode that has no tile in different places, unless they regroup nothing.
        case Divide(arrangement, tuple() as tilers) if 0 < len(tilers) <= len(modes) and (
            all(tilers) or arrangement == "logical"
        ):
            pairs = [_divide(mode, tiler) if tiler else [mode] for mode, tiler in zip(modes, tilers, strict=False)]
            groups = pairs if arrangement == "logical" else zip(*pairs, strict=True)
            return [part for group in groups for part in group] + modes[len(tilers) :]
        case Product(arrangement, tiler):
            places = _places(_combine(modes), tiler)
            sides = (modes, places) if arrangement == "blocked" else (places, modes)
            return [part for pair in zip_longest(*sides, fillvalue=[0]) for part in pair]
        case Select(chosen) if len(modes) > 1 and chosen and set(chosen) <= set(range(len(modes))):
            return [modes[at] for at in chosen]
    raise BadInput(f"{step.show('a layout')} does not suit a layout of {len(modes)} modes")


def table(layout: Layout) -> Table:
    modes = zip(layout.sizes, layout.strides, strict=True)
    return _combine([[step * stride for step in range(size)] for size, stride in modes])


def _modes(layout: Layout) -> list[Table]:
    if isinstance(layout.shape, int) or isinstance(layout.stride, int):
        return [table(layout)]
    return [table(Layout(*mode)) for mode in zip(layout.shape, layout.stride, strict=True)]


def _combine(modes: list[Table]) -> Table:
    whole = [0]
    for mode in modes:
        whole = [outer + inner for outer in mode for inner in whole]
    return whole


def _compose(outer: Table, inner: Table) -> Table:
    if min(inner) < 0 or max(inner) >= len(outer):
        raise BadInput(f"a step of a derivation reaches outside the {len(outer)} elements that it is applied to")
    return [outer[position] for position in inner]


def _complement(tile: Table, size: int) -> Table:
    """Lays the tile down at the lowest offset that is still free, until the tiles cover `size` with no holes."""
    shape, covered, places = set(tile), set[int](), list[int]()
    free = 0
    while free < size or free < len(covered):
        placed = {free + offset for offset in shape}
        if min(shape) < 0 or placed & covered or len(covered) > MAX_ALGEBRA_ELEMENTS:
            raise BadInput(f"a layout in a derivation has no complement within {MAX_ALGEBRA_ELEMENTS:,} elements")
        covered |= placed
        places.append(free)
        while free in covered:
            free += 1
    if not places:
        raise BadInput("the size of a complement must be positive")
    return places


def _divide(whole: Table, tiler: Layout) -> list[Table]:
    tile = table(tiler)
    places = _complement(tile, len(whole))
    if len(tile) * len(places) != len(whole):
        raise BadInput(f"the tile {tiler} does not divide {len(whole)} elements")
    return [_compose(whole, tile), _compose(whole, places)]


def _places(block: Table, tiler: Layout) -> list[Table]:
    """Where a product lays its block down, by mode of the tiler."""
    free = _complement(block, len(block) * tiler.reach()[1])
    places = [_compose(free, mode) for mode in _modes(tiler)]
    if _combine(places) != _compose(free, table(tiler)):
        raise BadInput(f"the tiler {tiler} of a product breaks the divisibility conditions of composition")
    return places


def _layout(whole: Table) -> Layout:
    sizes, strides, rest = [], [], whole
    while len(rest) > 1:
        size = next((at for at, offset in enumerate(rest) if offset != at * rest[1]), len(rest))
        sizes.append(size)
        strides.append(rest[1])
        rest = rest[::size]
    layout = Layout(tuple(sizes), tuple(strides)) if len(sizes) > 1 else Layout(prod(sizes), sum(strides))
    if table(layout) != whole:
        raise BadInput("a derivation breaks the divisibility conditions of composition, so no layout has its offsets")
    return layout
