"""The changes to a failure's choices that are worth a try. Each is a source that makes the changed choices."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, pairwise

from stridefuzz.draw.sources import Address, RecordingDraw, replay, replay_by_address

_Indices = dict[Address, int]

# A choice with no more options than this is tried at every lower one.
_FEW_OPTIONS = 20
# Pairs are tried only among this many choices that are not yet at their lowest.
_MOST_PAIRED = 8
_LONGEST_PART = 32


def to_lowest(index: int) -> list[int]:
    return [0]


def by_half(index: int) -> list[int]:
    return [1, index // 2]


def by_any_step(index: int) -> Iterable[int]:
    """Hypothesis takes failure to be monotonic in a number, and so stalls on remainders like n % 8 == 1."""
    return range(index) if index <= _FEW_OPTIONS else [index - step for step in _powers_of_two(index)]


def of_one(best: RecordingDraw, position: int, lowering: Callable[[int], Iterable[int]]) -> Iterator[RecordingDraw]:
    address, (index, _) = best.addresses[position], best.choices[position]
    return (replay_by_address(best.indices() | {address: lower}) for lower in lowering(index) if lower < index)


def without_span(best: RecordingDraw, span: Address) -> RecordingDraw:
    """Later spans of its name move up. If the generator still draws the last, its choices are all at their lowest."""
    depth, (name, dropped) = len(span) - 1, span[-1]
    kept = {}
    for address, index in best.indices().items():
        if address[:depth] != span[:depth] or address[depth][0] != name or address[depth][1] < dropped:
            kept[address] = index
        elif address[depth][1] > dropped:
            kept[(*span[:depth], (name, address[depth][1] - 1), *address[depth + 1 :])] = index
    return replay_by_address(kept)


def without_guessed_part(best: RecordingDraw, position: int) -> Iterator[RecordingDraw]:
    """A raised choice among few may bring in the choices after it. Either those go, or they replace earlier ones."""
    indices = [index for index, _ in best.choices]
    if position < len(indices) and indices[position] and best.choices[position][1] <= _FEW_OPTIONS:
        for dropped in (len(indices), *range(_LONGEST_PART)):
            yield replay([*indices[:position], 0, *indices[position + 1 + dropped :]])
        for start in range(max(position - _LONGEST_PART, 0), position):
            yield replay([*indices[:start], *indices[position + 1 :]])


def of_pairs(best: RecordingDraw) -> Iterator[RecordingDraw]:
    """A knob and a size can hold each other up, as when one trip of a wider loop takes more elements."""
    indices = best.indices()
    highest = {address: top for address, (_, top) in zip(best.addresses, best.choices, strict=True)}
    raised = [address for address, index in indices.items() if index]
    for first, second in combinations(raised if len(raised) <= _MOST_PAIRED else [], 2):
        yield from (replay_by_address(indices | move) for move in _together(indices, highest, first, second))
    for first in [address for address in raised if indices[address] > _FEW_OPTIONS][:_MOST_PAIRED]:
        for second in raised[raised.index(first) + 1 :]:
            if highest[second] > _FEW_OPTIONS:
                yield from (replay_by_address(indices | move) for move in _in_step(indices, first, second))


def _together(indices: _Indices, highest: _Indices, first: Address, second: Address) -> Iterator[_Indices]:
    """Lowers one choice, and with it lowers a later one or swaps that with a neighbour of its own range."""
    index = indices[second]
    neighbours = [pair for pair in pairwise(indices) if second in pair and first not in pair]
    for lowered in dict.fromkeys((0, indices[first] - 1)):
        for smaller in dict.fromkeys((0, min(1, index - 1), index // 2, index - 1)):
            yield {first: lowered, second: smaller}
        for left, right in neighbours:
            if highest[left] == highest[right] > 1:
                yield {first: lowered, left: indices[right], right: indices[left]}


def _in_step(indices: _Indices, first: Address, second: Address) -> Iterator[_Indices]:
    """Lowers one number, and keeps its difference, its ratio or its sum with a later one."""
    one, other = indices[first], indices[second]
    for step in _powers_of_two(one):
        for follower in dict.fromkeys((other - step, other * (one - step) // one, other + step)):
            yield {first: one - step, second: max(follower, 0)}


def _powers_of_two(most: int) -> list[int]:
    """The largest first."""
    return [1 << bit for bit in reversed(range(most.bit_length()))]
