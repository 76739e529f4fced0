"""Data with structure: runs, zero blocks, small alphabets, sorted stretches, repeats, sparse values and ties.

A data seed is a zone and a start within it. A zone is an endless stream of one kind of data, so a case keeps its data
when it shrinks, and many cases share the cost of making it. Stored cases rest on every bit, as in `data.py`.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.buffer import Between, Buffer
from stridefuzz.oracles.case.data import Style, mix
from stridefuzz.oracles.case.dtypes import DTYPES, DType

STARTS = 1 << 12
_BLOCK = 2 * STARTS
# A longer buffer repeats so many elements. A prime, so that no stride is a multiple of it.
_PERIOD = 32_749
_POSITIONS = np.arange(_BLOCK)
_ORDINARY = Between(-2.0, 6.0)

Domain = Between | str | None


def numbers_of(dtype: DType, patterns: np.ndarray) -> np.ndarray:
    """In a type that numpy can sort and compare."""
    return dtype.numbers(patterns) if dtype.is_float or dtype.is_signed else patterns


def patterns_of(dtype: DType, numbers: np.ndarray) -> np.ndarray:
    if dtype.is_float:
        return numbers.astype(dtype.numpy).view(dtype.pattern)
    return numbers.astype(np.int64).astype(dtype.pattern) & dtype.pattern.type((1 << dtype.bits) - 1)


def domain_of(buffer: Buffer, style: Style) -> Domain:
    """What the data of an input is held to."""
    is_ordinary = style == "ordinary" and DTYPES[buffer.dtype].is_float and not isinstance(buffer.domain, Between)
    return _ORDINARY if is_ordinary else buffer.domain


def are_in(domain: Domain, dtype: DType, patterns: np.ndarray) -> np.ndarray:
    if domain is None:
        return np.ones(patterns.shape, bool)
    numbers = numbers_of(dtype, patterns)
    if not isinstance(domain, Between):
        return np.isfinite(numbers)
    inside = (numbers >= domain.lo) & (numbers <= domain.hi)
    if domain.step > 1:
        inside &= (numbers.astype(np.uint64) - np.uint64(int(domain.lo) % (1 << 64))) % np.uint64(domain.step) == 0
    return inside


class _Block:
    """The blocks of one zone agree in each `trait`, and differ in their dice."""

    def __init__(self, buffer: Buffer, style: Style, zone: int, number: int) -> None:
        self._zone, self._key, self._rolls = zone, mix(zone, number), 0
        self.dtype, self._domain = DTYPES[buffer.dtype], domain_of(buffer, style)
        self.plain = data.input_elements(buffer, self._key, 0, style)
        if self._domain is None and self.trait(0, 2):
            # These are no longer among the few values that `data` has.
            self.plain = self.plain ^ self.dtype.pattern.type(self._key % (1 << self.dtype.bits))
        self.zero = self.held(np.zeros(1, self.dtype.pattern))[0]

    def trait(self, number: int, count: int) -> int:
        return mix(self._zone, number) % count

    def roll(self, sides: int) -> np.ndarray:
        """A die for each position, with up to 2**16 sides."""
        self._rolls += 1
        return data.dice(mix(self._key, self._rolls), _BLOCK) * np.uint32(sides) >> np.uint32(16)

    def stretches(self, bits: int) -> np.ndarray:
        """For each position, where its stretch starts. They are about 2**bits long."""
        is_edge = np.ones(_BLOCK + 1, bool)
        is_edge[1:-1] = self.roll(1 << bits)[1:] == 0
        (edges,) = is_edge.nonzero()
        return edges[:-1].repeat(edges[1:] - edges[:-1])

    def held(self, patterns: np.ndarray) -> np.ndarray:
        """Plain values stand in for those that the buffer may not hold."""
        if self._domain is None:
            return patterns
        return np.where(are_in(self._domain, self.dtype, patterns), patterns, self.plain[: patterns.size])

    def among(self, patterns: np.ndarray) -> np.ndarray:
        allowed = patterns[are_in(self._domain, self.dtype, patterns)]
        return allowed.take(self.roll(allowed.size)) if allowed.size else self.plain


def _any(block: _Block) -> np.ndarray:
    return block.plain


def _small(block: _Block) -> np.ndarray:
    count = 2 << block.trait(1, 8)
    return block.among(patterns_of(block.dtype, np.arange(count) - count // 2 * (block.trait(2, 3) == 0)))


def _ties(block: _Block) -> np.ndarray:
    """Halves, which rounding to an integer must break one way or the other."""
    return block.among(patterns_of(block.dtype, np.arange(-256, 256) / 2)) if block.dtype.is_float else _small(block)


def _special(block: _Block) -> np.ndarray:
    return block.among(data.special_values(block.dtype))


def _counting(block: _Block) -> np.ndarray:
    return block.held(patterns_of(block.dtype, _POSITIONS - block.stretches(4 + block.trait(1, 8))))


def _scattered(block: _Block, values: np.ndarray) -> np.ndarray:
    return values


def _runs(block: _Block, values: np.ndarray) -> np.ndarray:
    return values.take(block.stretches(1 + block.trait(3, 10)))


def _zero_blocks(block: _Block, values: np.ndarray) -> np.ndarray:
    return np.where(block.roll(2).take(block.stretches(2 + block.trait(3, 9))), values, block.zero)


def _sparse(block: _Block, values: np.ndarray) -> np.ndarray:
    return np.where(block.roll(2 << block.trait(3, 10)), block.zero, values)


def _alphabet(block: _Block, values: np.ndarray) -> np.ndarray:
    letters = (2, 2, 3, 4, 8, 16)[block.trait(3, 6)]
    return values.take(np.maximum(block.stretches(10) - block.roll(letters), 0))


def _sorted(block: _Block, values: np.ndarray) -> np.ndarray:
    width = min(16 << block.trait(3, 12), _BLOCK)
    rows = values.reshape(-1, width)
    order = np.argsort(numbers_of(block.dtype, rows), axis=1, kind="stable")
    return values.take((order if block.trait(4, 4) else order[:, ::-1]) + _POSITIONS[::width, None]).ravel()


def _repeats(block: _Block, values: np.ndarray) -> np.ndarray:
    """As a decompressor makes them: most stretches copy what lies some distance back."""
    starts = block.stretches(2 + block.trait(3, 9))
    distances = (1 + block.roll(2 << block.trait(4, 12))) * (block.roll(4) > 0)
    source = np.maximum(_POSITIONS - distances.take(starts), 0)
    while np.count_nonzero((further := source.take(source)) != source):
        source = further
    return values.take(source)


_VALUES = (_any, _any, _any, _any, _small, _ties, _special, _counting)
_ARRANGEMENTS: tuple[Callable[[_Block, np.ndarray], np.ndarray], ...] = (
    *(_scattered, _scattered, _runs, _zero_blocks),
    *(_sparse, _alphabet, _sorted, _repeats),
)
#: So many neighbouring zones have every arrangement.
KINDS = len(_ARRANGEMENTS)


@lru_cache(maxsize=512)
def _block(dtype: str, domain: Domain, style: Style, zone: int, number: int) -> np.ndarray:
    block = _Block(Buffer("", dtype, _BLOCK, "input", domain=domain), style, zone, number)  # type: ignore[arg-type]
    patterns = _ARRANGEMENTS[zone % KINDS](block, _VALUES[block.trait(5, len(_VALUES))](block))
    if block.trait(6, 4) == 0:
        other = _ARRANGEMENTS[block.trait(7, KINDS)](block, _VALUES[block.trait(8, len(_VALUES))](block))
        patterns = np.where(block.roll(2).take(block.stretches(3 + block.trait(9, 7))), patterns, other)
    patterns.flags.writeable = False
    return patterns


def structured(buffer: Buffer, zone: int, starts: range, slot: int, style: Style) -> np.ndarray:
    """The bit patterns of the input in position `slot`, as a read-only view with a row for each start.

    In one zone of eight all inputs of a dtype are equal, and in another they are parts of one stream.
    """
    kinship, length = mix(zone) % 8 if slot else 0, buffer.length
    key = buffer.dtype, buffer.domain, style if DTYPES[buffer.dtype].is_float else "patterns"
    stream = _block(*key, zone := mix(zone, slot) if kinship > 1 else zone, 0)
    if length > STARTS:
        blocks = [_block(*key, zone, number) for number in range(-(-min(STARTS + length, _PERIOD) // _BLOCK))]
        stream = np.resize(np.concatenate(blocks)[:_PERIOD], STARTS + length)
    rows = np.ndarray((STARTS, length), stream.dtype, stream, 0, stream.strides * 2)
    return (rows[::-1] if kinship == 1 and slot % 2 else rows)[starts.start : starts.stop : starts.step]


def structured_elements(buffer: Buffer, data_seed: int, slot: int, style: Style) -> np.ndarray:
    zone, start = divmod(data_seed, STARTS)
    return structured(buffer, zone, range(start, start + 1), slot, style)[0]
