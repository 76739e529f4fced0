"""The steps that cut a tensor into tiles, and undo that."""

from stridefuzz.oracles.case.program.sizes import ceil_divide, common_factor, least
from stridefuzz.oracles.case.program.steps.axes import Transpose
from stridefuzz.oracles.case.program.steps.base import Unary
from stridefuzz.oracles.case.program.types import Type, are_axes, is_pattern, require


class Pack(Unary, frozen=True):
    """Cuts `axes` into tiles, which become the last axes, and permutes the outer ones, as `linalg.pack` does."""

    axes: tuple[int, ...]
    tiles: tuple[int, ...]
    outer: tuple[int, ...]
    #: The bit pattern that fills partial tiles. With none, there may be none.
    padding: int | None = None

    def rule(self, operand: Type) -> Type:
        require(0 < len(self.axes) == len(self.tiles) and are_axes(self.axes, operand.rank), "each tile needs an axis")
        require(is_pattern(self.padding or 0, operand.dtype), "the padding is no bit pattern of the type")
        for axis, tile in zip(self.axes, self.tiles, strict=True):
            size = operand.shape[axis]
            require(tile > 0 and (self.padding is not None or common_factor(size) % tile == 0), "a tile does not fit")
            operand = operand.resized(axis, ceil_divide(size, tile))
        return operand.shaped([*Transpose((), self.outer).rule(operand).shape, *self.tiles])


class Unpack(Unary, frozen=True):
    """Undoes a pack, and drops `trims[i]` elements of padding from the end of `axes[i]`."""

    axes: tuple[int, ...]
    trims: tuple[int, ...]
    outer: tuple[int, ...]

    def rule(self, operand: Type) -> Type:
        rank = operand.rank - len(self.axes)
        require(0 < len(self.axes) == len(self.trims) and are_axes(self.axes, rank), "each tile needs an axis")
        require(sorted(self.outer) == list(range(rank)), "that is no permutation of the outer axes")
        shape = [operand.shape[self.outer.index(axis)] for axis in range(rank)]
        for axis, tile, trim in zip(self.axes, operand.shape[rank:], self.trims, strict=True):
            require(isinstance(tile, int) and 0 <= trim < tile, "a tile must be static, and larger than its trim")
            shape[axis] = shape[axis] * tile - trim
            require(least(shape[axis]) >= 0, "there is no tile to trim")
        return operand.shaped(shape)
