"""Splits a logical L2 buffer over memory tiles, and holds any splitter's pieces to what a split must be."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import gcd
from typing import NamedTuple

#: The cores that use one block, each as (row, column) in the grid.
Users = tuple[tuple[int, int], ...]


class L2Buffer(NamedTuple):
    """A buffer of equal blocks between the host and a grid of cores."""

    name: str
    is_output: bool
    rows: int
    columns: int
    block_bytes: int
    #: For each block in turn.
    users: tuple[Users, ...]


class Piece(NamedTuple):
    """Neighbouring blocks, in the memory tile of one column, which that column's shim tile serves."""

    column: int
    #: The number of the first block.
    start: int
    #: For each of its blocks in turn.
    users: Sequence[Users]


Splitter = Callable[[L2Buffer], Sequence[Piece]]


def split_evenly(buffer: L2Buffer) -> list[Piece]:
    """As many equal pieces as the columns allow."""
    pieces = gcd(len(buffer.users), buffer.columns)
    size = len(buffer.users) // pieces
    return [Piece(column, column * size, buffer.users[column * size : (column + 1) * size]) for column in range(pieces)]


def flaw(buffer: L2Buffer, pieces: Sequence[Piece]) -> str:
    """Why the pieces are no split of the buffer, or nothing. Whether each core gets the right block, a run shows."""
    blocks = [block for piece in pieces for block in range(piece.start, piece.start + len(piece.users))]
    if text := _uneven("block", blocks, range(len(buffer.users))):
        return f"the pieces do not partition the buffer: {text} of {buffer.name}"
    served = [core for piece in pieces for users in piece.users for core in users]
    if text := _uneven("the core", served, [core for users in buffer.users for core in users]):
        return f"the pieces do not serve each core once: {text} of {buffer.name}"
    if not all(piece.users and all(piece.users) for piece in pieces):
        return f"a piece or a block of {buffer.name} has no core"
    if buffer.is_output and any(len(users) > 1 for piece in pieces for users in piece.users):
        return f"several cores write one block of {buffer.name}"
    return ""


def _uneven(what: str, found: list, wanted: Sequence) -> str:
    if len(found) == len(wanted) and set(found) == set(wanted):
        return ""
    counts = Counter(found)
    for item in wanted:
        if counts[item] != 1:
            return f"{what} {item} is in {f'{counts[item]} pieces' if counts[item] else 'no piece'}"
    return f"{what} {min(set(found) - set(wanted))} does not exist, but is in a piece"
