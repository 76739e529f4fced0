"""Lays out structs, strings and tuples as the types that a kernel declares for them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from stridefuzz.backends.call.c.declared import ARRAY, DeclaredType, name_of
from stridefuzz.backends.call.c.signature import FLOAT, POINTER, STRUCT, VOID, CType
from stridefuzz.oracles.case.arguments import Argument, Items, Pointer, Real, Record, Scalar
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput, unknown
from stridefuzz.oracles.case.layout import View
from stridefuzz.oracles.case.structs import StructType

# CUDA's narrow floats are structs round an integer.
_WRAPPED_FLOATS = ("__half", "__nv_bfloat16")


@dataclass(eq=False)
class Block:
    """A parameter's own bytes, or something that they point to."""

    name: str
    content: bytearray
    align: int = 8
    is_const: bool = True
    #: Which of its 64-bit words hold the address of a view or of another block.
    pointers: dict[int, "View | Block"] = field(default_factory=dict)

    def words(self, filler: bytes = b"\0") -> list[int]:
        return [
            int.from_bytes(self.content[at : at + 8].ljust(8, filler), "little")
            for at in range(0, len(self.content), 8)
        ]

    def as_c(self, address: Callable[["View | Block"], str]) -> str:
        """An array of its words, given an expression for each address."""
        words = [
            f"(uintptr_t)({address(self.pointers[at])})" if at in self.pointers else f"{word:#x}"
            for at, word in enumerate(self.words())
        ]
        return f"(uint64_t[]){{{', '.join(words or '0')}}}"

    def reached(self) -> Iterator["Block"]:
        """The blocks that it leads to, each after those that it points to."""
        for target in self.pointers.values():
            if isinstance(target, Block):
                yield from (*target.reached(), target)


def needs_types(call: Call) -> bool:
    """Whether it takes more than the `Signature` to make this call."""
    if call.keywords or any(contract.struct for contract in call.contracts):
        return True
    return any(map(is_compound, call.arguments))


def is_compound(argument: Argument) -> bool:
    return (
        isinstance(argument.value, (str, tuple)) if type(argument) is Scalar else isinstance(argument, (Record, Items))
    )


class Packer:
    def __init__(self, call: Call) -> None:
        self._structs = {contract.view.buffer: contract.struct for contract in call.contracts if contract.struct}
        #: What the draw function has left out.
        self.notes: list[str] = []

    def block(self, name: str, argument: Argument, type: DeclaredType) -> Block:
        """`name` is what messages call the argument."""
        block = Block(name, bytearray(type.size), type.align, type.is_const)
        self._put(block, 0, name, argument, type)
        return block

    def _put(self, block: Block, at: int, name: str, argument: Argument, type: DeclaredType) -> None:
        items = _items(argument)
        if type.form == POINTER:
            if (target := self._target(name, argument, type)) and at % 8:
                raise BadInput(f"{name} is a pointer that is not aligned, in a packed struct; it can only be None")
            block.pointers |= {at // 8: target} if target else {}
        elif type.form == STRUCT and isinstance(argument, Record):
            self._put_fields(block, at, name, argument.fields, type)
        elif type.form == STRUCT and items is not None and [each.type.form for each in type.members] == [ARRAY]:
            self._put(block, at, name, argument, type.members[0].type)
        elif type.form == STRUCT and isinstance(argument, Scalar | Items) and items and len(items) <= len(type.fields):
            self._put_fields(block, at, name, list(zip(type.fields, items, strict=False)), type)
        elif type.form == ARRAY and items is not None and len(items) <= type.count:
            for position, item in enumerate(items):
                self._put(block, at + position * type.target.size, f"{name}[{position}]", item, type.target)
        else:
            block.content[at : at + type.size] = _number(name, argument, type).to_bytes(8, "little")[: type.size]

    def _put_fields(
        self, block: Block, at: int, name: str, fields: Sequence[tuple[str, Argument]], type: DeclaredType
    ) -> None:
        given = []
        for own, argument in fields:
            if (member := type.fields.get(own)) is None:
                raise BadInput(f"{name} is {type.name}: {unknown('field', own, type.fields)}")
            given.append(range(member.offset, member.offset + (member.bits or 8 * member.type.size)))
            if not member.bits:
                self._put(block, at + member.offset // 8, f"{name}.{own}", argument, member.type)
                continue
            bits = _number(f"{name}.{own}", argument, member.type) % (1 << member.bits) << member.offset % 8
            for byte, part in enumerate(bits.to_bytes((bits.bit_length() + 7) // 8, "little"), at + member.offset // 8):
                block.content[byte] |= part
        # The other members of a union have been given too.
        left = [own for own, member in type.fields.items() if not any(member.offset in each for each in given)]
        if left:
            self.notes.append(f"the draw function leaves these fields of {name} zero: {', '.join(left)}")

    def _target(self, name: str, argument: Argument, pointer: DeclaredType) -> "View | Block | None":
        type = pointer.target
        if isinstance(argument, Pointer):
            if (struct := self._structs.get(argument.view.buffer)) and type.form == STRUCT:
                _compare(argument.view.buffer, struct, type)
            return argument.view
        if argument == Scalar(None):
            return None
        if isinstance(argument, Record) and type.form == STRUCT:
            return self.block(name, argument, type)
        is_text = isinstance(argument, Scalar) and isinstance(argument.value, str)
        if is_text and (type.form == VOID or type.size == 1):
            return Block(name, bytearray(_text(argument)), 1, type.is_const)
        if (items := _items(argument)) is None or is_text or not type.size:
            advice = "; draw it as a buffer, such as an array of one struct" if is_compound(argument) else ""
            raise _misfit(name, argument, pointer, advice)
        block = Block(name, bytearray(len(items) * type.size), type.align, type.is_const)
        for position, item in enumerate(items):
            self._put(block, position * type.size, f"{name}[{position}]", item, type)
        return block


def _text(argument: Argument) -> bytes:
    assert isinstance(argument, Scalar)
    return str(argument.value).encode(errors="replace") + b"\0"


def _items(argument: Argument) -> Sequence[Argument] | None:
    if isinstance(argument, Scalar) and isinstance(argument.value, str | tuple):
        return list(map(Scalar, _text(argument) if isinstance(argument.value, str) else argument.value))
    return argument.items if isinstance(argument, Items) else None


def _number(name: str, argument: Argument, type: DeclaredType) -> int:
    number = CType(FLOAT, 2, name_of(type.die)) if name_of(type.die) in _WRAPPED_FLOATS else type.number
    if number and number.size and isinstance(argument, Scalar | Real):
        # As 'N' is in C.
        if isinstance(argument.value, str) and len(_text(argument)) == 2 and number.size == 1:
            return _text(argument)[0]
        if isinstance(argument.value, int | float):
            return number.word(argument)
    if type.form == ARRAY:
        raise _misfit(name, argument, type, f" where it has room for {type.count}")
    raise _misfit(name, argument, type, "; give it draw.struct(name=value)" * (type.form == STRUCT))


def _misfit(name: str, argument: Argument, type: DeclaredType, advice: str) -> BadInput:
    given = "a buffer" if isinstance(argument, Pointer) else argument
    return BadInput(f"{name} is {type.name}, but the draw function gives {given}{advice}")


def _compare(buffer: str, drawn: StructType, declared: DeclaredType) -> None:
    """An array of structs is laid out before there is a build, so the compiler has the last word only here."""
    for own in drawn.fields:
        if (member := declared.fields.get(own.name)) is None:
            raise BadInput(
                f"the elements of {buffer} are {declared.name}: {unknown('field', own.name, declared.fields)}"
            )
        size, inner = drawn.numpy[own.name].itemsize, member.type
        if (8 * own.offset, size, 0) != (member.offset, inner.size, member.bits):
            raise BadInput(
                f"{buffer} is drawn with {size} bytes of {own.name} from byte {own.offset} on, "
                f"but {declared.name} has {inner.size} from byte {member.offset // 8} on"
            )
        while inner.form == ARRAY:
            inner = inner.target
        if isinstance(own.dtype, StructType) and inner.form == STRUCT:
            _compare(buffer, own.dtype, inner)
        elif (
            isinstance(own.dtype, str) and inner.size > 1 and inner.number and 8 * inner.size != DTYPES[own.dtype].bits
        ):
            raise BadInput(f"{buffer} is drawn with {own.name} of {own.dtype}, but {declared.name} has {inner.name}")
    if drawn.size != declared.size:
        raise BadInput(f"{buffer} is drawn with structs of {drawn.size} bytes, but {declared.name} has {declared.size}")
