"""What the names in a kernel stand for, and where its variables in shared and local memory lie."""

from collections.abc import Callable

from msgspec import Struct

from stridefuzz.backends.ptx.errors import Unsupported
from stridefuzz.backends.ptx.routine import Mark, Routine, Variable
from stridefuzz.backends.ptx.syntax import Declaration, Source

# Between two variables, so that an index which is far off lands in none. `wgmma` can address only 256 KiB in all.
_WIDE_GAP, _NARROW_GAP = 256 << 10, 1 << 10
_MOST_LOCAL = 512 << 10
_DYNAMIC = -1
_CALL_PARAMETERS = "the parameters of a call"


class Registers(Struct):
    """One, or those of a vector."""

    numbers: list[int]
    is_predicate: bool


class Address(Struct):
    space: str
    address: int


class Table(Struct):
    labels: list[str]


Named = Registers | Address | Mark | Table | Declaration


class Names:
    """The scopes of one running function."""

    def __init__(self, routine: Routine) -> None:
        self._routine = routine
        self.scopes: list[dict[str, Named]] = [{}]

    def declare(self, declaration: Declaration) -> None:
        """It gets its registers or its address when it is first used."""
        self.scopes[-1][declaration.name + "<>" * (declaration.numbered is not None)] = declaration

    def find(self, name: str) -> Named | None:
        for scope in reversed(self.scopes):
            found = scope.get(name)
            if found is None:
                found = _numbered(scope, name)
            if isinstance(found, Declaration) and found.space == "reg":
                if found.width > 8:
                    raise Unsupported("registers of 128 bits")
                registers = [self._routine.register() for _ in range(found.vector)]
                found = scope[name] = Registers(registers, found.type == "pred")
            if found is not None:
                return found
        return None


def _numbered(scope: dict[str, Named], name: str) -> Declaration | None:
    for split in range(max(len(name.rstrip("0123456789")), len(name) - 9), len(name)):
        family = scope.get(f"{name[:split]}<>")
        if isinstance(family, Declaration) and int(name[split:]) < (family.numbered or 0):
            return family
    return None


class Storage:
    """Gives variables their addresses. `in_module` does that for those in global and constant memory."""

    def __init__(self, source: Source, routine: Routine, in_module: Callable[[Declaration], int]) -> None:
        self._routine, self._in_module = routine, in_module
        self._gap = _NARROW_GAP if "wgmma" in source.text else _WIDE_GAP
        self._placed: dict[tuple[int, str], Address] = {}
        self._ends = {"shared": 0, "local": _MOST_LOCAL}
        self._call_parameters = Variable(_CALL_PARAMETERS, "local", 0, 0)
        #: They are a stack: the end of a scope gives its own back.
        self.call_parameter_bytes = 0
        self._dynamic = Variable("the dynamic shared memory", "shared", 0, 0)

    def address_of(self, declaration: Declaration) -> Address:
        key, space = (declaration.position, declaration.name), declaration.space
        if space in ("global", "const"):
            return Address(space, self._in_module(declaration))
        if key not in self._placed:
            if space not in self._ends or not 0 < declaration.size <= _MOST_LOCAL:
                raise Unsupported(f"{declaration.size:,} bytes of {space} memory in {declaration.name}")
            start = self._next_start(space, declaration.align)
            self._ends[space] = start + declaration.size
            self._routine.variables.append(Variable(declaration.name, space, start, declaration.size))
            self._placed[key] = Address(space, start)
        return self._placed[key]

    def call_parameter(self, declaration: Declaration) -> Address:
        start = -(-self.call_parameter_bytes // declaration.align) * declaration.align
        self.call_parameter_bytes = start + declaration.size
        if self.call_parameter_bytes > _MOST_LOCAL:
            raise Unsupported(f"over {_MOST_LOCAL:,} bytes in {_CALL_PARAMETERS}")
        self._call_parameters.size = max(self._call_parameters.size, self.call_parameter_bytes)
        return Address("local", start)

    def dynamic_shared(self) -> int:
        """The constant for its address, which lies after all static variables and so is known last."""
        return self._routine.constant(_DYNAMIC)

    def finish(self) -> None:
        routine = self._routine
        if self._call_parameters.size:
            routine.variables.append(self._call_parameters)
        if _DYNAMIC in routine.constants:
            self._dynamic.start = self._next_start("shared", 1)
            routine.variables.append(self._dynamic)
        if sum(each.size for each in routine.variables if each.space == "local") > _MOST_LOCAL:
            raise Unsupported(f"over {_MOST_LOCAL:,} bytes of local memory")

    def constant_values(self) -> list[int]:
        return [self._dynamic.start if bits == _DYNAMIC else bits for bits in self._routine.constants]

    def _next_start(self, space: str, align: int) -> int:
        unit = max(align, _NARROW_GAP)
        return -(-(self._ends[space] + self._gap) // unit) * unit
