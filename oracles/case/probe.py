"""What a backend that builds the kernel itself tells of the kernel's code."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct


class Probe(Struct):
    """A case as the native call `entry(arguments)`, which checks each access and traces what it reaches."""

    entry: int
    arguments: bytes
    #: Where the stored bytes of each buffer lie.
    addresses: Sequence[int]
    #: The address of a word that is not 0 after a call with a stray access.
    strays: int
    #: Of the traced code.
    base: int
    #: About how many nanoseconds a call takes, and each step that it traces.
    call_cost: float
    step_cost: float
    #: All that those addresses point to.
    owners: object = None


class Point(NamedTuple):
    """A line of a user's kernel, or one way out of a branch on it."""

    file: str
    line: int
    #: 0 for the line itself. The two ways out of its first branch are 1 and 2, and so on.
    way: int = 0
