"""What a built kernel's debugging information says of its type."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from stridefuzz.backends.call.c.signature import BOOL, FLOAT, POINTER, SIGNED, UNSIGNED, VOID, CType, Signature
from stridefuzz.oracles.case.errors import BadInput

#: The variable that holds the kernel's address. Its type is how the signature is known.
KERNEL_VARIABLE = "sf_kernel"

# DW_ATE_ encodings, from the DWARF standard.
_FORMS = {2: BOOL, 4: FLOAT, 5: SIGNED, 6: SIGNED, 7: UNSIGNED, 8: UNSIGNED, 16: UNSIGNED}
_TRANSPARENT = {f"DW_TAG_{tag}" for tag in ("typedef", "const_type", "volatile_type", "restrict_type", "atomic_type")}
_POINTERS = {"DW_TAG_pointer_type", "DW_TAG_reference_type"}
_RECORDS = {"DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type"}
_SUFFIXES = {
    "DW_TAG_pointer_type": "*",
    "DW_TAG_reference_type": "&",
    "DW_TAG_const_type": "const",
    "DW_TAG_volatile_type": "volatile",
}


def _attribute(die: Any, name: str) -> Any:
    found = die.attributes.get(f"DW_AT_{name}")
    return found and found.value


def _target(die: Any) -> Any:
    return die.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in die.attributes else None


def _bare(die: Any) -> Any:
    while die and die.tag in _TRANSPARENT:
        die = _target(die)
    return die


def _name(die: Any) -> str:
    if die is None:
        return "void"
    if name := _attribute(die, "name"):
        return name.decode(errors="replace")
    if die.tag in _POINTERS:
        return f"{_name(_target(die))} *"
    return _name(_target(die)) if die.tag in _TRANSPARENT else "an unnamed type"


def _scalar(die: Any) -> tuple[str, int] | None:
    """The form and size of a number, an enum, or a struct that only wraps one, as bfloat16 does."""
    die = _bare(die)
    if die is None:
        return VOID, 0
    size = _attribute(die, "byte_size") or 0
    if die.tag == "DW_TAG_base_type" and _attribute(die, "encoding") in _FORMS and size <= 8:
        return _FORMS[_attribute(die, "encoding")], size
    if die.tag == "DW_TAG_enumeration_type":
        return SIGNED, size
    if die.tag in _RECORDS:
        members = [each for each in die.iter_children() if each.tag == "DW_TAG_member"]
        members = [each for each in members if not _attribute(each, "declaration")]
        if len(members) == 1 and (inner := _scalar(_target(members[0]))) and inner[1] == size:
            return inner
    return None


def _ctype(die: Any, symbol: str) -> CType:
    bare = _bare(die)
    if bare and bare.tag in _POINTERS:
        return CType(POINTER, (_scalar(_target(bare)) or (VOID, 0))[1], _name(die))
    if scalar := _scalar(die):
        return CType(*scalar, _name(die))
    raise BadInput(f"{symbol} takes or returns {_name(die)} by value; wrap it in a function of pointers and numbers")


def read_signature(library: Path, symbol: str) -> Signature:
    with library.open("rb") as file:
        for unit in ELFFile(file).get_dwarf_info().iter_CUs():
            for die in unit.get_top_DIE().iter_children():
                if die.tag == "DW_TAG_variable" and _attribute(die, "name") == KERNEL_VARIABLE.encode():
                    function = _bare(_target(_bare(_target(die))))
                    if function is None or function.tag != "DW_TAG_subroutine_type":
                        raise BadInput(f"{symbol} is not a function")
                    children = list(function.iter_children())
                    if any(each.tag != "DW_TAG_formal_parameter" for each in children) and len(children) > 1:
                        raise BadInput(f"{symbol} is variadic; wrap it in a function with fixed parameters")
                    declared = [each for each in children if each.tag == "DW_TAG_formal_parameter"]
                    parameters = tuple(_ctype(_target(each), symbol) for each in declared)
                    return Signature(symbol, _ctype(_target(function), symbol), parameters)
    raise BadInput(f"the build of {symbol} has no debugging information; take flags such as -s out")


def plain_overloads(compiled: Path, symbol: str) -> list[str]:
    """The functions of that name which are no templates, each as the type of its address in C++."""
    with compiled.open("rb") as file:
        units = ELFFile(file).get_dwarf_info().iter_CUs()
        functions = [each for unit in units for each in _functions(unit.get_top_DIE(), symbol.split("::"))]
        return list(dict.fromkeys(map(_address_type, functions)))


def _functions(scope: Any, path: list[str]) -> Iterator[Any]:
    """An instance of a template has its arguments in its name, and so is not among them."""
    for die in scope.iter_children():
        name = _attribute(die, "name")
        if name is None and die.tag == "DW_TAG_namespace":
            yield from _functions(die, path)
        elif name == path[0].encode() and path[1:]:
            yield from _functions(die, path[1:])
        elif name == path[0].encode() and die.tag == "DW_TAG_subprogram":
            yield die


def _address_type(function: Any) -> str:
    parameters = (each for each in function.iter_children() if each.tag == "DW_TAG_formal_parameter")
    return f"{_spelling(_target(function))} (*)({', '.join(_spelling(_target(each)) for each in parameters)})"


def _spelling(die: Any) -> str:
    """A type as it is written outside any namespace."""
    if die is None:
        return "void"
    if not _attribute(die, "name"):
        return f"{_spelling(_target(die))} {_SUFFIXES.get(die.tag, '')}".rstrip()
    scopes = []
    while die.tag != "DW_TAG_compile_unit":
        scopes += [_name(die)] if _attribute(die, "name") else []
        die = die.get_parent()
    return "::".join(reversed(scopes))
