"""An instruction's opcode and operands, as the functions of the table see them.

In their C, `oN` is the array of operand part N, with one 64-bit word for each lane. A reader takes the low bits.
"""

import re
from collections.abc import Callable, Collection, Sequence
from enum import IntEnum
from itertools import accumulate

from msgspec import Struct

from stridefuzz.backends.ptx.instructions.types import TYPES, Type
from stridefuzz.backends.ptx.routine import Role


class Misfit(Exception):
    """The form is none that is known."""


class Flow(IntEnum):
    """As in `core/warp.h`."""

    ONWARD, BRANCH, EXIT, MEETING, BARRIER = range(5)


class Effect(Struct, frozen=True):
    #: The body of its handler.
    code: str
    #: Its first operand is a result; and is read too.
    writes: bool = True
    accumulates: bool = False
    flow: Flow = Flow.ONWARD
    #: Its last operand is the mask of the lanes that meet.
    has_members: bool = False
    #: It can learn of another thread's progress.
    acquires: bool = False
    #: A card may differ in the last bits.
    is_approximate: bool = False
    #: Of a comparison: the bytes in each of the two operands that follow its results.
    compared: int = 0


class Part(Struct):
    """One operand."""

    role: Role
    arrays: list[str]

    def words(self, *counts: int) -> list[str]:
        """Those of the present lane. There must be one of `counts` many."""
        if self.role is Role.ADDRESS or len(self.arrays) not in counts:
            raise Misfit
        return [f"{array}[lane]" for array in self.arrays]

    @property
    def word(self) -> str:
        return self.words(1)[0]

    def address(self, space: str, coordinates: int = 0) -> str:
        """As a generic address."""
        if self.role is not Role.ADDRESS or len(self.arrays) != 2 + coordinates:
            raise Misfit
        return generic(f"({self.arrays[0]}[lane] + {self.arrays[1]}[lane])", space)


def generic(address: str, space: str) -> str:
    if space == "const":
        return f"constant_address({address})"
    return f"({space.upper()}_WINDOW + (u32){address})" if space in ("shared", "local") else address


class Form:
    """A function takes the modifiers that it understands. Any that is left makes the form unsupported."""

    def __init__(self, opcode: str, shape: Sequence[tuple[Role, int]]) -> None:
        self.name, *self.modifiers = opcode.split(".")
        ends = accumulate(count for _, count in shape)
        self._operands = [
            Part(role, [f"o{at}" for at in range(end - count, end)])
            for (role, count), end in zip(shape, ends, strict=True)
        ]
        self.operand_count, self.has_given_operands = len(shape), not shape

    def take(self, *names: str) -> str:
        """The first modifier among these, or an empty string."""
        found = next((modifier for modifier in self.modifiers if modifier in names), "")
        if found:
            self.modifiers.remove(found)
        return found

    def need(self, *names: str) -> str:
        if not (found := self.take(*names)):
            raise Misfit
        return found

    def match(self, pattern: str) -> tuple[int, ...]:
        """The numbers in the first modifier that matches."""
        found = next(filter(None, (re.fullmatch(pattern, modifier, re.ASCII) for modifier in self.modifiers)), None)
        if not found:
            raise Misfit
        self.modifiers.remove(found[0])
        return tuple(map(int, found.groups()))

    def type(self, allowed: Collection[str] = TYPES) -> Type:
        """The first that is left."""
        if (name := self.need(*TYPES)) not in allowed:
            raise Misfit
        return TYPES[name]

    def space(self, *allowed: str) -> str:
        """Empty for a generic address. A cluster has one block, so its shared memory is that block's."""
        spellings = [
            each for name in allowed for each in (name, *[f"{name}::cta", f"{name}::cluster"] * (name == "shared"))
        ]
        return self.take(*spellings).partition(":")[0]

    def operands(self, *counts: int) -> list[Part]:
        if self.operand_count not in counts:
            raise Misfit
        self.has_given_operands = True
        return list(self._operands)

    def drop_cache_hints(self) -> None:
        """They change no value."""
        if self.take("L2::cache_hint") and self._operands:
            self._operands.pop()
            self.operand_count -= 1
        hints = re.compile(r"L[12]::(evict_(normal|unchanged|first|last)|no_allocate|(64|128|256)B)")
        self.modifiers = [modifier for modifier in self.modifiers if not hints.fullmatch(modifier)]


TABLE: dict[str, Callable[[Form], Effect]] = {}


def defines(*names: str) -> Callable[[Callable[[Form], Effect]], Callable[[Form], Effect]]:
    def register(function: Callable[[Form], Effect]) -> Callable[[Form], Effect]:
        TABLE.update(dict.fromkeys(names, function))
        return function

    return register


def each_lane(code: str) -> str:
    return f"FOR_LANES(lane, lanes) {{ {code} }}"


def lanewise(code: str) -> str:
    """For code that only computes. A whole warp then runs on the host's vectors."""
    return f"if (lanes == ~0u) {{ FOR_ALL_LANES(lane) {{ {code} }} }} else {each_lane(code)}"


def assign(targets: Sequence[str], values: Sequence[str]) -> str:
    """All values are read first, since a register may be on both sides."""
    read = "".join(f"u64 result{at} = {value}; " for at, value in enumerate(values))
    return read + " ".join(f"{target} = result{at};" for at, target in enumerate(targets))
