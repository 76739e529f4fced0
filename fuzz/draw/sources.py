"""Sources of choices: biased random ones for campaigns, and recorded ones for replay."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from random import Random
from typing import TypeVar
from zlib import crc32

from stridefuzz.oracles.case.draw import Draw

T = TypeVar("T")

#: (index, highest index). The value is recorded and not the random bits, so smaller choices mean smaller cases.
Choice = tuple[int, int]
#: Of a choice or a span: the name and number of each span round it, and its own. A choice has no name.
Address = tuple[tuple[str, int], ...]

_FEATURE_OFF = 1 / 3
# The chance that a size is drawn in the way of its case's theme, if that has one. Many bugs need several things at
# once, such as three large sizes or no gap anywhere, which independent draws seldom give.
_FOLLOWS_THEME = 0.7


class Swarm:
    """The features that one batch goes without."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._enabled: dict[str, bool] = {}
        self._settings: dict[tuple[str, int], int] = {}

    def allows(self, feature: str) -> bool:
        if feature not in self._enabled:
            # Seeded by name, so that the answer does not depend on who asks first.
            self._enabled[feature] = Random(f"{self._seed} {feature}").random() >= _FEATURE_OFF
        return self._enabled[feature]

    def setting(self, name: str, count: int, weights: Sequence[float] | None) -> int:
        if weights is None and (name, count) in self._settings:
            return self._settings[name, count]
        index = RandomDraw(crc32(name.encode()) ^ self._seed, self).choice(range(count), weights)
        return index if weights else self._settings.setdefault((name, count), index)


class RandomDraw(Draw):
    """Uses nothing of `Random` but `random` and `getrandbits`, which give the same on every Python."""

    def __init__(self, seed: int, swarm: Swarm) -> None:
        dice = Random(seed)
        self.random, self.bits = dice.random, dice.getrandbits
        self.choices: list[Choice] = []
        self.sizes: list[int] = []
        #: The campaign's seed and the number of the kernel, if that is what is drawn.
        self.turn: tuple[int, int] | None = None
        self._swarm = swarm
        self._theme = _THEMES[int(self.random() * len(_THEMES))]

    def below(self, bound: int) -> int:
        """A random number that is not recorded."""
        return int(self.random() * bound) if bound < 1 << 32 else self.bits(bound.bit_length() + 32) % bound

    def integer(self, lo: int, hi: int) -> int:
        index = self.below(hi - lo + 1)
        self.choices.append((index, hi - lo))
        return lo + index

    def size(self, lo: int, hi: int, multiple_of: int = 1) -> int:
        lo, hi = -(-lo // multiple_of), hi // multiple_of
        way = self._theme
        if way is None or self.random() >= _FOLLOWS_THEME:
            way = _SIZE_WAYS[int(self.random() * len(_SIZE_WAYS))]
        value = way(self, lo, hi, multiple_of)
        if lo < 0 and lo <= -value <= hi and self.random() < 0.4:
            value = -value
        if not lo <= value <= hi:
            value = _any_magnitude(self, lo, hi, multiple_of)
        self.choices.append((value - lo, hi - lo))
        self.sizes.append(value * multiple_of)
        return value * multiple_of

    def favouring(self, lo: int, hi: int, favourites: int) -> int:
        index = self.below(favourites if self.random() < 0.5 else hi - lo + 1)
        self.choices.append((index, hi - lo))
        return lo + index

    def choice(self, options: Sequence[T], weights: Sequence[float] | None = None) -> T:
        if weights is None:
            return options[self.integer(0, len(options) - 1)]
        index, left = 0, self.random() * sum(weights)
        while index < len(options) - 1 and (left := left - weights[index]) >= 0:
            index += 1
        self.choices.append((index, len(options) - 1))
        return options[index]

    def flag(self, chance: float = 0.5) -> bool:
        chosen = self.random() < chance
        self.choices.append((1, 1) if chosen else (0, 1))
        return chosen

    def feature(self, name: str, chance: float = 0.5) -> bool:
        chosen = self.random() < chance and self._swarm.allows(name)
        self.choices.append((1, 1) if chosen else (0, 1))
        return chosen

    def allows(self, feature: str) -> bool:
        return self._swarm.allows(feature)

    def due(self, options: Sequence[T], every: int = 1) -> T | None:
        if self.turn is None:
            return None
        seed, number = self.turn
        return options[_order(seed, len(options))[number // every % len(options)]]

    def setting(self, name: str, options: Sequence[T], weights: Sequence[float] | None = None) -> T:
        index = self._swarm.setting(name, len(options), weights)
        self.choices.append((index, len(options) - 1))
        return options[index]


@lru_cache(maxsize=16)
def _order(seed: int, count: int) -> list[int]:
    dice = Random(seed)
    return sorted(range(count), key=lambda _: dice.random())


# Each way proposes a size in units of `step`. One outside the range is drawn again by magnitude.
def _any_magnitude(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    lo = 0 if lo < 0 < hi and draw.random() < 0.75 else lo
    bits = draw.below((hi - lo).bit_length() + 1)
    return lo + draw.below(min(1 << bits, hi - lo + 1))


def _few(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    return max(lo, 0) + int(draw.random() * 10)


def _an_end(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    return (lo, lo, lo + 1, hi - 1, hi, 0, 1, -1)[int(draw.random() * 8)]


def _nudge(draw: RandomDraw) -> int:
    """Most often nothing or one; now and then a short tail."""
    dice = int(draw.random() * 80)
    return (0, 0, -1, 1)[dice % 4] if dice < 64 else dice - 70


def _near_power_of_two(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    least = max(lo * step - 1, 1).bit_length() - 1
    power = 1 << least + draw.below(max(hi * step + 1, 1).bit_length() - least)
    return power // step + _nudge(draw)


def _near_round_number(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    """A few whole vectors, tiles or pages, of any width that fits."""
    most = max(hi * step, 2)
    unit = 2 << draw.below(max(most.bit_length() - 2, 1))
    first = max(-(-lo * step // unit), 1)
    return (first + draw.below(max(min(most // unit - first + 1, 12), 1))) * unit // step + _nudge(draw)


def _related(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    sizes = draw.sizes
    if not sizes:
        return _uniform(draw, lo, hi, step) if draw.random() < 0.5 else _any_magnitude(draw, lo, hi, step)
    at = int(draw.random() * len(sizes))
    size = sizes[at]
    if len(sizes) > 1 and draw.random() < 0.4:
        # Where one range ends just as another does: an offset and a length against a capacity.
        other = sizes[at - 1 - int(draw.random() * (len(sizes) - 1))]
        related = (size + other, size + other, abs(size - other), abs(size - other), size * other)
        return related[int(draw.random() * 5)] // step + int(draw.random() * 3) - 1
    factor = (2, 2, 3, 4, 8)[int(draw.random() * 5)]
    kin = (size, size, size, size + step, size - step, size * factor, size * factor, size // factor)
    return kin[int(draw.random() * 8)] // step


def _uniform(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    return lo + draw.below(hi - lo + 1)


def _large(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    return hi - draw.below((hi - lo) // 4 + 1)


_SIZE_WAYS = (_any_magnitude, _few, _near_power_of_two, _uniform, *[_an_end, _near_round_number, _related] * 2)
_THEMES = (*[None, _uniform] * 4, _large, _few, _an_end, _near_round_number, _related)


class RecordingDraw(Draw):
    """Takes each choice from `pick`, which is given the highest index and returns one up to it."""

    def __init__(self, pick: Callable[[int], int]) -> None:
        self._pick = pick
        self.choices: list[Choice] = []
        self.addresses: list[Address] = []
        #: In the order in which they ended.
        self.spans: list[Address] = []
        self._inside: Address = ()
        self._counts = Counter[tuple[Address, str]]()

    def indices(self) -> dict[Address, int]:
        return {address: index for address, (index, _) in zip(self.addresses, self.choices, strict=True)}

    def integer(self, lo: int, hi: int) -> int:
        self.addresses.append(self._next(""))
        index = self._pick(hi - lo)
        self.choices.append((index, hi - lo))
        return lo + index

    @contextmanager
    def span(self, name: str) -> Iterator[None]:
        self._inside = self._next(name)
        try:
            yield
        finally:
            self.spans.append(self._inside)
            self._inside = self._inside[:-1]

    def _next(self, name: str) -> Address:
        self._counts[self._inside, name] += 1
        return (*self._inside, (name, self._counts[self._inside, name] - 1))


def replay(indices: Sequence[int]) -> RecordingDraw:
    """Makes the given choices as far as they fit, and then the simplest ones."""
    remaining = iter(indices)
    return RecordingDraw(lambda highest: min(next(remaining, 0), highest))


def replay_by_address(indices: Mapping[Address, int]) -> RecordingDraw:
    """As `replay`, but a span that now takes more or fewer choices leaves those after it as they were."""
    draw: RecordingDraw = RecordingDraw(lambda highest: min(indices.get(draw.addresses[-1], 0), highest))
    return draw
