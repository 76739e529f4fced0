"""What a built kernel's debugging information says of its type."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from stridefuzz.backends.call.c.declared import ARRAY, DeclaredType, Parameters, attribute, name_of, target_of
from stridefuzz.backends.call.c.signature import POINTER, STRUCT, CType, Signature
from stridefuzz.oracles.case.errors import BadInput

#: The variable that holds the kernel's address. Its type is how the signature is known.
KERNEL_VARIABLE = "sf_kernel"

_SUFFIXES = {
    "DW_TAG_pointer_type": "*",
    "DW_TAG_reference_type": "&",
    "DW_TAG_const_type": "const",
    "DW_TAG_volatile_type": "volatile",
}


def _ctype(type: DeclaredType, symbol: str) -> CType:
    if type.form == POINTER:
        return CType(POINTER, type.target.number.size if type.target.number else 0, type.name)
    if type.number:
        return type.number
    if type.form in (STRUCT, ARRAY):
        return CType(STRUCT, type.size, type.name, type.mirror())
    raise BadInput(f"{symbol} takes or returns {type.name} by value; wrap it in a function of pointers and numbers")


def read_signature(library: Path, symbol: str) -> Signature:
    function = _kernel_type(library, symbol)
    if (returns := _ctype(DeclaredType(target_of(function)), symbol)).form == STRUCT:
        raise BadInput(f"{symbol} returns {returns.name} by value; wrap it in a function that stores it in a buffer")
    return Signature(
        symbol, returns, tuple(_ctype(DeclaredType(target_of(each)), symbol) for each in _parameters(function))
    )


def read_parameters(compiled: Path, symbol: str) -> Parameters:
    """Only a definition says what its parameters are called."""
    function, name = _kernel_type(compiled, symbol), symbol.partition("<")[0].rpartition(":")[2].encode()
    types = [DeclaredType(target_of(each)) for each in _parameters(function)]
    for unit in function.dwarfinfo.iter_CUs():
        for die in _definitions(unit.get_top_DIE(), name):
            names = [(attribute(each, "name") or b"").decode(errors="replace") for each in _parameters(die)]
            if [name_of(target_of(each)) for each in _parameters(die)] == [each.name for each in types] and all(names):
                return Parameters(types, names)
    return Parameters(types, [])


def _definitions(scope: Any, name: bytes) -> Iterator[Any]:
    for die in scope.iter_children():
        if die.tag == "DW_TAG_namespace":
            yield from _definitions(die, name)
        elif die.tag == "DW_TAG_subprogram":
            # C++ declares a function in its namespace, and defines it outside.
            declared = die.get_DIE_from_attribute("DW_AT_specification") if attribute(die, "specification") else die
            if (attribute(declared, "name") or b"").partition(b"<")[0] == name:
                yield die


def _parameters(function: Any) -> list[Any]:
    return [each for each in function.iter_children() if each.tag == "DW_TAG_formal_parameter"]


def _kernel_type(compiled: Path, symbol: str) -> Any:
    for unit in ELFFile(io.BytesIO(compiled.read_bytes())).get_dwarf_info().iter_CUs():
        for die in unit.get_top_DIE().iter_children():
            if die.tag == "DW_TAG_variable" and attribute(die, "name") == KERNEL_VARIABLE.encode():
                function = DeclaredType(target_of(die)).target.die
                if function is None or function.tag != "DW_TAG_subroutine_type":
                    raise BadInput(f"{symbol} is not a function")
                if len(list(function.iter_children())) > max(len(_parameters(function)), 1):
                    raise BadInput(f"{symbol} is variadic; wrap it in a function with fixed parameters")
                return function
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
        name = attribute(die, "name")
        if name is None and die.tag == "DW_TAG_namespace":
            yield from _functions(die, path)
        elif name == path[0].encode() and path[1:]:
            yield from _functions(die, path[1:])
        elif name == path[0].encode() and die.tag == "DW_TAG_subprogram":
            yield die


def _address_type(function: Any) -> str:
    parameters = _parameters(function)
    return f"{_spelling(target_of(function))} (*)({', '.join(_spelling(target_of(each)) for each in parameters)})"


def _spelling(die: Any) -> str:
    """A type as it is written outside any namespace."""
    if die is None:
        return "void"
    if not attribute(die, "name"):
        return f"{_spelling(target_of(die))} {_SUFFIXES.get(die.tag, '')}".rstrip()
    scopes = []
    while die.tag != "DW_TAG_compile_unit":
        scopes += [name_of(die)] if attribute(die, "name") else []
        die = die.get_parent()
    return "::".join(reversed(scopes))
