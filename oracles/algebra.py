"""What the layout algebra means. It works on lists of offsets, where a compiler works on shapes and strides."""

from math import prod

from stridefuzz.oracles.case.algebra import MAX_ALGEBRA_ELEMENTS, Coalesce, Complement, Compose, Derivation, Divide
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
        match step:
            case Coalesce():
                modes = None
            case Complement(size):
                whole, modes = _complement(whole, size), None
            case Compose(inner):
                whole, modes = _compose(whole, table(inner)), None
            case Divide(_, Layout() as tiler):
                whole, modes = _combine(_divide(whole, tiler)), None
            case Divide(arrangement, tuple() as tilers):
                if modes is None or not 0 < len(tilers) <= len(modes):
                    raise BadInput(f"{derivation}: only a first step can divide by mode, with at most a tile for each")
                pairs = [_divide(mode, tiler) for mode, tiler in zip(modes, tilers, strict=False)]
                groups = pairs if arrangement == "logical" else zip(*pairs, strict=True)
                whole, modes = _combine([part for group in groups for part in group] + modes[len(tilers) :]), None
    return _layout(whole)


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
