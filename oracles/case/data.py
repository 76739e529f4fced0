"""Data, poison and prefill, as pure functions of a case's seed.

Stored cases rest on every bit that these give. They belong to the case format and never change within it.
"""

from functools import cache
from typing import Literal

import ml_dtypes
import numpy as np

from stridefuzz.oracles.case.buffer import Between, Buffer
from stridefuzz.oracles.case.dtypes import DTYPES, DType

#: What float inputs hold: any bit pattern, or ordinary numbers, on which arithmetic gives no NaN to hide behind.
Style = Literal["patterns", "ordinary"]

# Each stream is endless and made in blocks. A seed picks a start below _STARTS, and the first block is
# kept, which makes the data of a small case one slice.
_STARTS = 1 << 16
_BLOCK = 1 << 17
# One element in this many is a special value, by flavour; 0 is none.
_SPECIAL_EVERY = (0, 16, 16, 2)
_MASK = (1 << 64) - 1


def mix(*numbers: int) -> int:
    """A 63-bit hash of some integers."""
    state = 0
    for number in numbers:
        state = (state + number + 0x9E3779B97F4A7C15) * 0xBF58476D1CE4E5B9 & _MASK
        state ^= state >> 31
    return (state * 0x94D049BB133111EB & _MASK) >> 1


def _scramble(values: np.ndarray, bits: int, key: np.ndarray | np.uint64) -> np.ndarray:
    """A bijection on the low `bits` bits of `values`, different for each key."""
    mask, half = np.uint64((1 << bits) - 1), np.uint64(bits // 2)
    # In place, since each new array of this size has its pages faulted in.
    values, shifted = values.copy(), np.empty_like(values)
    for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        values += key
        values *= np.uint64(multiplier)
        values &= mask
        values ^= np.right_shift(values, half, out=shifted)
        key = key >> np.uint64(16)
    return values


def _noise(positions: np.ndarray, stream: int) -> np.ndarray:
    return _scramble(positions, 64, np.uint64(mix(stream)))


@cache
def special_values(dtype: DType) -> np.ndarray:
    """Bit patterns of zeros, subnormals, infinities, NaNs, rounding ties and extremes."""
    sign = 1 << dtype.bits - 1
    if dtype.is_float:
        fraction = ml_dtypes.finfo(dtype.numpy).nmant
        normal = 1 << fraction
        infinity = sign - normal
        one = int(np.ones((), dtype.numpy).view(dtype.pattern))
        ties = [one | odd << fraction - kept - 1 for kept in (2, 3, 7, 10, 23) if kept < fraction for odd in (1, 3)]
        halves = [one - normal, one | normal >> 1, one + normal | normal >> 2]
        # Where there is no infinity, the patterns above it are numbers, and the last but one may be the largest.
        has_infinity = np.isinf(np.array(infinity, dtype.pattern).view(dtype.numpy))
        nans = [infinity | 1 if has_infinity else sign - 2, infinity | normal >> 1, sign - 1]
        positive = [0, 1, normal - 1, normal, one, infinity - 1, infinity, *nans, *halves, *ties]
        patterns = [0, sign, *positive, *(pattern | sign for pattern in positive)]
    else:
        edges = [(1 << bits) + step for bits in (7, 8, 15, 16, 31, 32) if bits < dtype.bits - 1 for step in (-1, 0)]
        patterns = [0, 0, 1, 2, sign - 1, sign, sign + 1, 2 * sign - 2, 2 * sign - 1, *edges]
    return np.array(patterns, dtype.pattern)


def _dice(stream: int) -> np.ndarray:
    """32 random bits for each position of a block."""
    return (_noise(np.arange(_BLOCK, dtype=np.uint64), stream) >> np.uint64(32)).astype(np.uint32)


@cache
def _short_dice() -> tuple[np.ndarray, np.ndarray]:
    stream = _noise(np.arange(_STARTS // 2, dtype=np.uint64), 10).astype(np.uint32) >> np.uint32(16)
    return stream, stream[::-1].copy()


def dice(key: int, count: int) -> np.ndarray:
    """16 random bits for each of up to 2**14 positions."""
    (stream, backwards), (one, other) = _short_dice(), divmod(key % (1 << 28), 1 << 14)
    return stream[one : one + count] ^ backwards[other : other + count]


@cache
def _distinct(dtype: DType) -> np.ndarray:
    # Each run of 2**bits positions is another permutation of all bit patterns.
    positions = np.arange(_BLOCK, dtype=np.uint64)
    runs = positions.reshape(-1, min(1 << dtype.bits, _BLOCK))
    keys = _noise(positions[: len(runs), None], 1)
    return _scramble(runs, dtype.bits, keys).astype(dtype.pattern).ravel()


@cache
def _specials(flavour: int) -> tuple[np.ndarray, np.ndarray]:
    """Which positions of a block hold a special value, and dice for which one."""
    dice, every = _dice(2 + flavour), _SPECIAL_EVERY[flavour]
    positions = np.flatnonzero(dice % every == 0)
    return positions, dice[positions] // every


def _elements(dtype: DType, flavour: int, block: int) -> np.ndarray:
    patterns = _distinct(dtype) ^ dtype.pattern.type(mix(block) % (1 << dtype.bits))
    if flavour:
        (positions, dice), special = _specials(flavour), special_values(dtype)
        patterns[positions] = special[dice % special.size]
    return patterns


def _ordinary(dtype: DType, block: int) -> np.ndarray:
    # Multiples of 1/32 from -2 to 6. Long sums of them are exact in f32, so the order of summing raises no alarm.
    steps = (_dice(9) >> np.uint32(block % 24)) % np.uint32(256)
    numbers = (np.arange(256) + (-64 if dtype.is_signed else 1)) / 32
    return numbers.astype(dtype.numpy).view(dtype.pattern)[steps]


@cache
def _residues(variant: int) -> np.ndarray:
    # The two variants differ at every position.
    dice = _dice(7)
    return ((dice % 254 + variant * (1 + dice // 254 % 253)) % 254).astype(np.uint8)


def _poison(variant: int, block: int) -> np.ndarray:
    # Never 0x00 or 0xff, which stray writes favour.
    residues, turn = _residues(variant), block % 254
    # A byte wraps at 256, so a sum that passes 254 takes two more.
    return residues + np.uint8(turn + 1) + (residues >= 254 - turn).view(np.uint8) * np.uint8(2)


@cache
def _flip_block(variant: int) -> np.ndarray:
    # Neither half of a byte is zero, and both differ between the two variants.
    dice = _dice(8)
    low, high = ((half % 15 + variant * (1 + half // 15 % 14)) % 15 + 1 for half in (dice, dice >> 16))
    return (high << 4 | low).astype(np.uint8)


def _flips(variant: int, block: int) -> np.ndarray:
    return _flip_block(variant)


@cache
def _first_block(stream: tuple) -> np.ndarray:
    block = stream[0](*stream[1:], 0)
    block.flags.writeable = False
    return block


def _window(stream: tuple, start: int, count: int) -> np.ndarray:
    """Part of a stream, which is a function of the block's number with its leading arguments."""
    stop = start + count
    if stop <= _BLOCK:
        return _first_block(stream)[start:stop]
    blocks = np.empty((-(-stop // _BLOCK), _BLOCK), _first_block(stream).dtype)
    for block in range(len(blocks)):
        blocks[block] = stream[0](*stream[1:], block) if block else _first_block(stream)
    return blocks.ravel()[start:stop]


def _start(seed: int, slot: int) -> int:
    # The odd step keeps the windows of one case's buffers well apart.
    return (seed + slot * 25_033) % _STARTS


def plain_seed(number: int) -> int:
    """A seed whose data has no special values mixed in."""
    return number % _STARTS


def elements(dtype: DType, seed: int, slot: int, count: int) -> np.ndarray:
    """Read-only bit patterns for the input in position `slot` of a case.

    They are as distinct as the type allows; three seeds in four mix in special values.
    """
    start = _start(seed, slot)
    if dtype.bits <= 8:
        start -= start % (1 << dtype.bits)
    return _window((_elements, dtype, seed // _STARTS % 4), start, count)


def input_elements(buffer: Buffer, seed: int, slot: int, style: Style = "patterns") -> np.ndarray:
    """The bit patterns that an input starts with: its explicit values, or else those of the seed."""
    dtype = DTYPES[buffer.dtype]
    if buffer.values:
        return np.resize(np.array(buffer.values, dtype.pattern), buffer.length)
    if style == "ordinary" and dtype.is_float and not isinstance(buffer.domain, Between):
        return _window((_ordinary, dtype), _start(seed, slot), buffer.length)
    patterns = elements(dtype, seed, slot, buffer.length)
    if buffer.domain is None:
        return patterns
    if isinstance(buffer.domain, Between):
        return _between(dtype, buffer.domain, patterns, elements(DTYPES["u64"], plain_seed(seed), slot, buffer.length))
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(patterns.view(dtype.numpy)), patterns, patterns >> 2)


def _between(dtype: DType, domain: Between, patterns: np.ndarray, dice: np.ndarray) -> np.ndarray:
    """Values spread evenly over the domain. One in eight is an end, and as many are `patterns` that fit."""
    lo, hi, way = domain.lo, domain.hi, dice >> np.uint64(60)
    if dtype.is_float:
        share = np.where(way < 2, way, (dice & np.uint64((1 << 52) - 1)) / (1 << 52))
        spread = np.clip(lo * (1 - share) + hi * share, lo, hi).astype(dtype.numpy).view(dtype.pattern)
        with np.errstate(invalid="ignore"):
            values = patterns.view(dtype.numpy).astype(np.float64)
        return np.where((way >= 14) & (values >= lo) & (values <= hi), patterns, spread)
    last = np.uint64((hi - lo) // domain.step)
    steps = np.where(way < 2, way * last, dice % (last + np.uint64(1)) if last < _MASK else dice)
    wrapped = steps * np.uint64(domain.step) + np.uint64(int(lo) & _MASK)
    return (wrapped & np.uint64((1 << dtype.bits) - 1)).astype(dtype.pattern)


def poison(seed: int, slot: int, count: int, variant: int = 0) -> np.ndarray:
    """Read-only bytes for memory that nothing should read or write. Each `slot` gets other bytes."""
    return _window((_poison, variant), _start(seed, slot), count)


def flips(seed: int, slot: int, count: int, variant: int = 0) -> np.ndarray:
    """Read-only bytes that change both halves of any byte that they are XORed onto."""
    return _window((_flips, variant), _start(seed, slot), count)


def repeating(elements: np.ndarray, period: int) -> np.ndarray:
    """As many elements, made of the first `period`."""
    return np.tile(elements[:period], -(-elements.size // period))[: elements.size]
