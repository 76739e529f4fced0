"""Draws the contents of index buffers: which elements or rows a kernel is to take."""

from itertools import accumulate

import numpy as np

from stridefuzz.generators.call.numbers import NumberDraw
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput

_ORDERS = ("ascending", "scattered", "scattered", "scattered", "sorted", "descending", "clustered")
_SENTINELS = ("no sentinel", "some", "some", "at the end", "at the start", "all")
_SEEDS = 1 << 16


def draw_indices(draw: NumberDraw, count: int, bound: int, sentinel: int | None, *, distinct: bool) -> np.ndarray:
    """`count` numbers below `bound`, some of which the sentinel may replace."""
    if bound < 0 or bound >= 1 << 63 or (sentinel is None and bound < (count if distinct else min(count, 1))):
        raise BadInput(f"there are no {count:,} {'distinct ' * distinct}indices below {bound:,}")
    order, seed = _ORDERS[draw.evenly(0, len(_ORDERS) - 1)], draw.evenly(0, _SEEDS - 1)
    # Unlike numpy's generators, these dice stay the same in every release.
    dice, shuffle, blanks = (
        (data.elements(DTYPES["u64"], seed, slot, count) >> np.uint64(1)).astype(np.int64) for slot in range(3)
    )
    real = min(count, bound) if distinct or not bound else count
    indices = _indices(order, dice[:real], shuffle[:real], max(bound, 1), distinct=distinct)
    if sentinel is None:
        return indices
    indices = np.concatenate([indices, np.full(count - real, sentinel, np.int64)])
    way, some = _SENTINELS[draw.evenly(0, len(_SENTINELS) - 1)], 1 + seed % max(count, 1)
    where = {"some": blanks % 4 == 0, "at the end": slice(-some, None), "at the start": slice(some), "all": ...}
    indices[where.get(way, slice(0))] = sentinel
    return indices


def _indices(order: str, dice: np.ndarray, shuffle: np.ndarray, bound: int, *, distinct: bool) -> np.ndarray:
    counting = np.arange(dice.size, dtype=np.int64)
    if order in ("ascending", "descending"):
        return counting % bound if order == "ascending" else bound - 1 - counting % bound
    # Distinct numbers are sorted ones that may repeat, each moved up by its place among them.
    options = bound - max(dice.size - 1, 0) * distinct
    if order == "clustered":
        dice = dice[:1] + dice % 3
    ends = (shuffle >> 8) % 16
    picked = np.sort(np.where(ends < 2, ends * (options - 1), dice % options)) + counting * distinct
    return picked if order == "sorted" else picked[np.argsort(shuffle, kind="stable")]


def draw_offsets(draw: NumberDraw, rows: int, lo: int, hi: int, multiple_of: int) -> np.ndarray:
    if rows < 0 or lo < 0:
        raise BadInput("draw.offsets takes a number of rows and bounds on their lengths, none of them negative")
    with draw.part("offsets"):
        return np.array(list(accumulate([draw.size(lo, hi, multiple_of) for _ in range(rows)], initial=0)))
