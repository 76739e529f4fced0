"""Sources of choices: biased dice for campaigns, and a list for replaying what they chose."""

from collections.abc import Callable, Sequence
from random import Random
from typing import TypeVar
from zlib import crc32

from stridefuzz.oracles.case.buffer import PAGE, Placement
from stridefuzz.oracles.case.draw import Draw

T = TypeVar("T")

#: (index, highest index). The value is recorded and not the dice, so smaller choices mean smaller cases.
Choice = tuple[int, int]

_FEATURE_OFF = 1 / 3


class Swarm:
    """The features that one batch goes without, and the ways in which it draws sizes."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._enabled: dict[str, bool] = {}
        kept = [way for way in _SIZE_WAYS if self.allows(way.__name__)]
        self.size_ways = kept or list(_SIZE_WAYS)

    def allows(self, feature: str) -> bool:
        if feature not in self._enabled:
            # Seeded by name, so that the answer does not depend on who asks first.
            self._enabled[feature] = Random(f"{self._seed} {feature}").random() >= _FEATURE_OFF
        return self._enabled[feature]

    def setting(self, name: str, count: int, weights: Sequence[float] | None) -> int:
        return RandomDraw(crc32(name.encode()) ^ self._seed, self).choice(range(count), weights)


class RandomDraw(Draw):
    """Uses nothing of `Random` but `random` and `getrandbits`, which give the same on every Python."""

    def __init__(self, seed: int, swarm: Swarm) -> None:
        dice = Random(seed)
        self.random, self.bits = dice.random, dice.getrandbits
        self.choices: list[Choice] = []
        self.sizes: list[int] = []
        self._swarm = swarm

    def below(self, bound: int) -> int:
        """Dice that are not recorded."""
        return int(self.random() * bound) if bound < 1 << 32 else self.bits(bound.bit_length() + 32) % bound

    def integer(self, lo: int, hi: int) -> int:
        index = self.below(hi - lo + 1)
        self.choices.append((index, hi - lo))
        return lo + index

    def size(self, lo: int, hi: int, multiple_of: int = 1) -> int:
        lo, hi = -(-lo // multiple_of), hi // multiple_of
        ways = self._swarm.size_ways
        value = ways[int(self.random() * len(ways))](self, lo, hi, multiple_of)
        if not lo <= value <= hi:
            value = _any_magnitude(self, lo, hi, multiple_of)
        self.choices.append((value - lo, hi - lo))
        self.sizes.append(value * multiple_of)
        return value * multiple_of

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

    def setting(self, name: str, options: Sequence[T], weights: Sequence[float] | None = None) -> T:
        index = self._swarm.setting(name, len(options), weights)
        self.choices.append((index, len(options) - 1))
        return options[index]

    def placement(self, align: int) -> Placement:
        dice, end = self.random(), PAGE // align
        if dice < 0.25:
            index = end
        elif dice < 0.40:
            index = 0
        elif dice < 0.50:
            index = 1
        elif dice < 0.60:
            index = min(1 << int(self.random() * 8), end)
        elif dice < 0.95:
            index = int(self.random() * min(max(128 // align, 8), end))
        else:
            index = int(self.random() * end)
        self.choices.append((index, end))
        return "end" if index == end else index * align


# Each way proposes a size in units of `step`. One outside the range is drawn again by magnitude.
def _any_magnitude(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    bits = draw.below((hi - lo).bit_length() + 1)
    return lo + draw.below(min(1 << bits, hi - lo + 1))


def _few(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    return max(lo, 0) + int(draw.random() * 10)


def _an_end(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    return (lo, lo, lo + 1, hi - 1, hi, 0, 1, -1)[int(draw.random() * 8)]


def _near_power_of_two(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    power = 1 << draw.below(max(hi * step, 1).bit_length())
    return power // step + (0, 0, -1, 1)[int(draw.random() * 4)]


def _near_round_number(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    unit = 2 << int(draw.random() * 7)
    return (1 + int(draw.random() * 12)) * unit // step + (0, 0, -1, 1)[int(draw.random() * 4)]


def _related(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    if not draw.sizes:
        return _any_magnitude(draw, lo, hi, step)
    size = draw.sizes[int(draw.random() * len(draw.sizes))]
    related = (size, size, size, size + step, size - step, 2 * size, 3 * size, size // 2)
    return related[int(draw.random() * 8)] // step


def _uniform(draw: RandomDraw, lo: int, hi: int, step: int) -> int:
    return lo + draw.below(hi - lo + 1)


_SIZE_WAYS = (_any_magnitude, _few, _an_end, _near_power_of_two, _near_round_number, _related, _uniform)


class RecordingDraw(Draw):
    """Takes each choice from `pick`, which is given the highest index and returns one up to it."""

    def __init__(self, pick: Callable[[int], int]) -> None:
        self._pick = pick
        self.choices: list[Choice] = []

    def integer(self, lo: int, hi: int) -> int:
        index = self._pick(hi - lo)
        self.choices.append((index, hi - lo))
        return lo + index


def replay(indices: Sequence[int]) -> RecordingDraw:
    """Makes the given choices as far as they fit, and then the simplest ones."""
    remaining = iter(indices)
    return RecordingDraw(lambda highest: min(next(remaining, 0), highest))
