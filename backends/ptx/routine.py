"""A kernel as one list of steps, with its calls inlined and its names resolved."""

from enum import Enum, auto

from msgspec import Struct

from stridefuzz.backends.ptx.syntax import Origin


class Role(Enum):
    VALUES = auto()
    PREDICATE = auto()
    #: A base and an offset, and after them any coordinates in a tensor.
    ADDRESS = auto()
    #: A result that nothing reads.
    DROPPED = auto()


class Operand(Struct):
    role: Role
    #: A register's number, or the complement of a constant's.
    parts: list[int]


class Mark(Struct):
    """A place to branch to."""

    step: int = -1


class Step(Struct):
    opcode: str
    operands: list[Operand]
    guard: int | None
    is_negated: bool
    target: Mark | None
    #: In the text of the PTX, and in the source: its own line, and then those of the calls that it is in.
    position: int
    origins: tuple[Origin | None, ...]


class Variable(Struct):
    """In shared or local memory. Dynamic shared memory has no size."""

    name: str
    space: str
    start: int
    size: int


class Routine(Struct):
    steps: list[Step] = []
    constants: dict[int, int] = {}
    variables: list[Variable] = []
    register_count: int = 0

    def register(self) -> int:
        self.register_count += 1
        return self.register_count - 1

    def constant(self, bits: int) -> int:
        return ~self.constants.setdefault(bits, len(self.constants))
