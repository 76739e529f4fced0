"""What a case of the tile family means. Every array here has an axis for the blocks before those of the tile."""

from collections.abc import Callable
from typing import assert_never

import numpy as np

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.tile import index as ix
from stridefuzz.oracles.case.tile import steps
from stridefuzz.oracles.case.tile.operation import Tile
from stridefuzz.oracles.case.tile.steps import Addressing, Shape
from stridefuzz.oracles.meaning.base import Meaning
from stridefuzz.oracles.meaning.images import Images

_OPERATIONS: dict[ix.Operator | ix.Relation, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "//": lambda left, right: (left - np.fmod(left, right)) // right,
    "%": np.fmod,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "<<": np.left_shift,
    ">>": np.right_shift,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


class Lanes:
    """Works out expressions for every lane of every block, in a tile of one shape."""

    def __init__(self, case: Case[Tile], shape: Shape) -> None:
        self._case, self._shape = case, (case.op.blocks, *shape)
        self._blocks, *self._ranges = np.indices(self._shape, np.int64, sparse=True)

    def values(self, index: ix.Index) -> np.ndarray:
        return np.broadcast_to(self._value(index), self._shape)

    def offsets(self, addressing: Addressing) -> np.ndarray:
        return sum(map(self._value, addressing.offsets), np.zeros(self._shape, np.int64))

    def enabled(self, addressing: Addressing) -> np.ndarray:
        if not addressing.mask:
            return np.ones(self._shape, bool)
        truths = [np.broadcast_to(self._truth(each), self._shape) for each in addressing.mask]
        return np.asarray(np.any(truths, axis=0) if addressing.either else np.all(truths, axis=0))

    def _truth(self, comparison: ix.Comparison) -> np.ndarray:
        return _OPERATIONS[comparison.relation](self._value(comparison.left), self._value(comparison.right))

    def _value(self, index: ix.Index) -> np.ndarray:
        match index:
            case int():
                return np.array(index, np.int64)
            case ix.Range(axis, start):
                return np.asarray(self._ranges[axis] + start)
            case ix.Block():
                return np.asarray(self._blocks)
            case ix.Scalar(number):
                return self._value(self._case.op.scalars[number])
            case ix.Negate(operand):
                return -self._value(operand)
            case ix.Widen(operand):
                return self._value(operand)
            case ix.Lookup(operand):
                return np.asarray(self._case.input_elements(2)[self._value(operand)], np.int64)
            case ix.Binary(left, operator, right):
                return _OPERATIONS[operator](self._value(left), self._value(right))
            case ix.Where(condition, then, otherwise):
                return np.where(self._truth(condition), self._value(then), self._value(otherwise))
        assert_never(index)


class TileMeaning(Meaning):
    def expect(self, case: Case[Tile], prefill: int = 0) -> Expectation:
        op = case.op
        tile = _loaded(case, op.load, op.shape)
        for step, shape in zip(op.steps, op.shapes[1:], strict=True):
            tile = _after(case, step, tile, shape)
        lanes = Lanes(case, tile.shape[1:])
        targets = op.dst_origin + lanes.offsets(op.store)
        if op.store.mask:
            enabled = lanes.enabled(op.store)
            targets, tile = targets[enabled], tile[enabled]
        if np.bincount(targets.ravel()).max(initial=0) > 1:
            raise BadInput("two lanes store to one element, so the result would depend on the order")
        memory = Images(case, prefill)
        memory.write("dst", targets, tile)
        return memory.expectation


def _loaded(case: Case[Tile], load: Addressing, shape: Shape) -> np.ndarray:
    lanes, dtype = Lanes(case, shape), DTYPES[case.buffers[0].dtype]
    elements = case.input_elements(0)[case.op.src_origin + lanes.offsets(load)]
    return np.where(lanes.enabled(load), elements, np.array(load.other).astype(dtype.numpy).view(dtype.pattern))


def _after(case: Case[Tile], step: steps.AnyStep, tile: np.ndarray, shape: Shape) -> np.ndarray:
    """`shape` is that of the result."""
    match step:
        case steps.Reshape():
            return tile.reshape(-1, *shape)
        case steps.Permute(axes):
            return tile.transpose(0, *(axis + 1 for axis in axes))
        case steps.Flip(axis):
            return np.flip(tile, axis + 1)
        case steps.Broadcast(axis, size):
            return np.expand_dims(tile, axis + 1).repeat(size, axis + 1)
        case steps.Gather(axis, _, index):
            return np.take_along_axis(tile, Lanes(case, shape).values(index), axis + 1)
        case steps.Join(load):
            return np.stack([tile, _loaded(case, load, shape[:-1])], axis=-1)
        case steps.Split(half):
            return tile[..., half]
    assert_never(step)
