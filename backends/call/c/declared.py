"""The types that a kernel declares, as its compiler has laid them out, read from debugging information on demand."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from stridefuzz.backends.call.c.signature import BOOL, FLOAT, POINTER, SIGNED, STRUCT, UNSIGNED, VOID, CType
from stridefuzz.oracles.case.errors import BadInput

ARRAY, OTHER = "array", "other"

# DW_ATE_ encodings, from the DWARF standard.
_FORMS = {2: BOOL, 4: FLOAT, 5: SIGNED, 6: SIGNED, 7: UNSIGNED, 8: UNSIGNED, 16: UNSIGNED}
_COMPLEX, _PASSED_BY_REFERENCE = 3, 4
_TRANSPARENT = {f"DW_TAG_{tag}" for tag in ("typedef", "const_type", "volatile_type", "restrict_type", "atomic_type")}
_POINTERS = {"DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type"}
_RECORDS = {"DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type"}
# No calling convention looks at the fields of a larger struct.
_MOST_IN_REGISTERS = 64
# How a wider one is passed depends on the flags of the build.
_WIDEST_VECTOR = 16


def attribute(die: Any, name: str) -> Any:
    found = die.attributes.get(f"DW_AT_{name}")
    return found and found.value


def target_of(die: Any) -> Any:
    return die.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in die.attributes else None


def name_of(die: Any) -> str:
    if die is None:
        return "void"
    if name := attribute(die, "name"):
        return name.decode(errors="replace")
    if die.tag in _POINTERS:
        return f"{name_of(target_of(die))} *"
    if die.tag == "DW_TAG_array_type":
        return f"an array of {name_of(target_of(die))}"
    return name_of(target_of(die)) if die.tag in _TRANSPARENT else "an unnamed type"


class Member(NamedTuple):
    #: Empty for a base class, and for a struct or union whose fields count as those of the one round it.
    name: str
    type: "DeclaredType"
    #: In bits.
    offset: int
    #: Of a bit-field.
    bits: int = 0


class Parameters(NamedTuple):
    types: list["DeclaredType"]
    #: Empty where they are not known.
    names: list[str]


class DeclaredType:
    def __init__(self, die: Any, axis: int = 0) -> None:
        """`axis` drops so many of an array's."""
        self.name, self.is_const, self._axis, self._asked_align = name_of(die), False, axis, 0
        while die:
            self._asked_align = max(self._asked_align, attribute(die, "alignment") or 0)
            if die.tag not in _TRANSPARENT:
                break
            self.is_const |= die.tag == "DW_TAG_const_type"
            die = target_of(die)
        self.die = die

    @cached_property
    def form(self) -> str:
        if (die := self.die) is None:
            return VOID
        if die.tag == "DW_TAG_base_type":
            encoding = attribute(die, "encoding")
            return ARRAY if encoding == _COMPLEX else _FORMS.get(encoding, OTHER) if self.size <= 8 else OTHER
        if die.tag in _RECORDS:
            return OTHER if attribute(die, "declaration") else STRUCT
        named = {"DW_TAG_enumeration_type": SIGNED, "DW_TAG_array_type": ARRAY}
        return POINTER if die.tag in _POINTERS else named.get(die.tag, OTHER)

    @cached_property
    def size(self) -> int:
        if self.die and self.die.tag == "DW_TAG_array_type":
            return self.count * self.target.size
        return 8 if self.die and self.die.tag in _POINTERS else (self.die and attribute(self.die, "byte_size")) or 0

    @cached_property
    def align(self) -> int:
        """That of a packed struct is not recorded, so it may be less."""
        if self.form == STRUCT:
            own = max((member.type.align for member in self.members), default=1)
        else:
            own = self.target.align if self.form == ARRAY and not self._is_vector else self.size
        return max(own, self._asked_align, 1)

    @cached_property
    def target(self) -> "DeclaredType":
        """What a pointer points to, or the element of an array."""
        if self.die.tag == "DW_TAG_base_type":
            part = DeclaredType(self.die)
            part.form, part.size = FLOAT if self.size <= 16 else OTHER, self.size // 2
            return part
        if self.form == ARRAY and self._axis + 1 < len(self._counts):
            return DeclaredType(self.die, self._axis + 1)
        return DeclaredType(target_of(self.die))

    @property
    def count(self) -> int:
        """Of an array's elements; 0 for a flexible one."""
        return self._counts[self._axis] if self.die.tag == "DW_TAG_array_type" else 2

    @cached_property
    def members(self) -> list[Member]:
        members = []
        for die in self.die.iter_children():
            is_static = attribute(die, "declaration") or attribute(die, "external")
            if die.tag not in ("DW_TAG_member", "DW_TAG_inheritance") or is_static:
                continue
            own, bits, byte = (
                DeclaredType(target_of(die)),
                attribute(die, "bit_size"),
                attribute(die, "data_member_location"),
            )
            # The place of a virtual base is known only at run time, and an empty one has none.
            if isinstance(byte, list) or (die.tag == "DW_TAG_inheritance" and own.form == STRUCT and not own.members):
                continue
            own._asked_align = max(own._asked_align, attribute(die, "alignment") or 0)
            offset = 8 * (byte or 0) + (attribute(die, "data_bit_offset") or 0)
            if "DW_AT_bit_offset" in die.attributes:
                # The older form counts from the top of the storage unit, and may be negative.
                above = (attribute(die, "bit_offset") + (1 << 63)) % (1 << 64) - (1 << 63)
                offset += 8 * (attribute(die, "byte_size") or own.size) - above - bits
            members.append(Member((attribute(die, "name") or b"").decode(errors="replace"), own, offset, bits or 0))
        return members

    @cached_property
    def fields(self) -> dict[str, Member]:
        """By name, with those of bases and of unnamed structs and unions."""
        return {member.name: member for member in self._named_members(0)}

    @cached_property
    def number(self) -> CType | None:
        """Of a number, an enum, or a struct that only wraps one, as bfloat16 does."""
        if self.form in (VOID, BOOL, FLOAT, SIGNED, UNSIGNED):
            return CType(self.form, self.size, self.name)
        if self.form == STRUCT and len(self.members) == 1 and (inner := self.members[0].type.number):
            return CType(inner.form, inner.size, self.name) if inner.size == self.size else None
        return None

    def mirror(self) -> str:
        """A type, in C or C++, that is passed by value just as this one is."""
        if self._needs_constructor():
            raise BadInput(f"{self.name} is no plain struct; wrap the kernel in a function that makes one")
        if self.size > _MOST_IN_REGISTERS:
            return f"struct __attribute__((aligned({self._real_align}))) {{ char bytes[{self.size}]; }}"
        return f"struct {{ {self._declaring('whole')}; }}"

    def _declaring(self, name: str) -> str:
        if self.form == ARRAY and self._is_vector:
            if self.size > _WIDEST_VECTOR:
                raise BadInput(f"{self.name} cannot be passed by value, nor in a small struct; pass a pointer to it")
            return f"{self.target._declaring(name)} __attribute__((vector_size({self.size})))"
        if self.form == ARRAY:
            return self.target._declaring(f"{name}[{self.count}]")
        if self.form == OTHER:
            if self.die.tag != "DW_TAG_base_type":
                raise BadInput(f"a struct that holds {self.name} cannot be passed by value; pass a pointer to it")
            return f"{'long double' if 'double' in self.name else '__int128'} {name}"
        if self.form != STRUCT:
            return f"{CType(self.form, self.size, self.name).spelling} {name}"
        fields, end = [], 0
        for at, (_, own, offset, bits) in enumerate(self.members):
            if own.form != STRUCT or own.members:
                aligned = f" __attribute__((aligned({own._asked_align})))" * bool(own._asked_align)
                fields += _padding(end, offset, 1 if bits else 8 if self._is_packed else 8 * own._real_align)
                fields.append(own._declaring(f"field{at}") + (f" : {bits}" if bits else aligned) + ";")
                end = max(end, offset + (bits or 8 * own.size))
        fields += _padding(end, 8 * self.size, 8 * self._real_align) if fields else []
        kind = "union" if self.die.tag == "DW_TAG_union_type" else "struct"
        attributes = f"{'packed, ' * self._is_packed}aligned({self._real_align})"
        return f"{kind} __attribute__(({attributes})) {{ {' '.join(fields) or 'char empty;'} }} {name}"

    @property
    def _is_packed(self) -> bool:
        misplaced = (member.offset % (8 * member.type._real_align) for member in self.members if not member.bits)
        return any(misplaced) or any(self.size % member.type._real_align for member in self.members)

    @property
    def _real_align(self) -> int:
        if self.form == ARRAY and not self._is_vector:
            return max(self.target._real_align, self._asked_align)
        if self.form != STRUCT:
            return self.align
        own = [] if self._is_packed else [member.type._real_align for member in self.members]
        return max(*own, self._asked_align, 1)

    def _needs_constructor(self) -> bool:
        """C++ then passes it by its address, and expects it to have been made by its own code."""
        if self.form != STRUCT:
            return self.form == ARRAY and self.target._needs_constructor()
        own = name_of(self.die).partition("<")[0]
        for die in self.die.iter_children():
            if attribute(die, "virtuality"):
                return True
            if die.tag == "DW_TAG_subprogram" and not (attribute(die, "artificial") or attribute(die, "defaulted")):
                taken = [
                    DeclaredType(target_of(each)) for each in die.iter_children() if not attribute(each, "artificial")
                ]
                copies = len(taken) == 1 and taken[0].form == POINTER and taken[0].target.die is self.die
                if name_of(die) == f"~{own}" or (name_of(die) == own and copies):
                    return attribute(self.die, "calling_convention") in (None, _PASSED_BY_REFERENCE)
        return any(member.type._needs_constructor() for member in self.members)

    def _named_members(self, offset: int) -> Iterator[Member]:
        for member in self.members:
            if member.name:
                yield member._replace(offset=offset + member.offset)
            elif member.type.form == STRUCT:
                yield from member.type._named_members(offset + member.offset)

    @property
    def _is_vector(self) -> bool:
        return bool(attribute(self.die, "GNU_vector"))

    @cached_property
    def _counts(self) -> list[int]:
        bounds = [(attribute(each, "count"), attribute(each, "upper_bound")) for each in self.die.iter_children()]
        return [count or (last + 1 if isinstance(last, int) and last < 1 << 32 else 0) for count, last in bounds]


def _padding(start: int, stop: int, align: int) -> list[str]:
    """Bit-fields without a name are not recorded, but leave a wider gap than the alignment, in bits, would."""
    if -(-start // align) * align >= stop:
        return []
    edges = [start, *range(start + 8 - start % 8, stop, 8), stop]
    return [f"char : {high - low};" for low, high in pairwise(edges)]
