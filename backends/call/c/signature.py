"""A C function's declared types, and how arguments arrive as them."""

import math
import zlib
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from stridefuzz.backends.call.c.convention import convention_source
from stridefuzz.oracles.case.call import Argument, Pointer, Real, Scalar
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput

POINTER, SIGNED, UNSIGNED, BOOL, FLOAT, VOID = "pointer", "signed", "unsigned", "bool", "float", "void"
STRUCT = "struct"
_FLOATS = {"double": "f64", "float": "f32", "_Float16": "f16", "__bf16": "bf16"}
_WORD = (1 << 64) - 1


class CType(Struct, frozen=True):
    #: One of the constants above.
    form: str
    #: In bytes; for a pointer, of what it points to, and 0 if that is not a plain number.
    size: int
    #: As the source has it.
    name: str
    #: Of a struct that is passed by value: a type that is passed in the same way, and needs no header.
    mirror: str = ""

    @property
    def spelling(self) -> str:
        """A built-in type that is passed in the same way."""
        if self.form == STRUCT:
            return f"sf_struct_{zlib.crc32(self.mirror.encode()):x}"
        if self.form == FLOAT:
            return {8: "double", 4: "float"}.get(self.size) or ("__bf16" if "bf" in self.name else "_Float16")
        integer = f"__{'' if self.form == SIGNED else 'U'}INT{8 * self.size}_TYPE__"
        return {POINTER: "void *", VOID: "void"}.get(self.form, integer)

    @property
    def is_narrow(self) -> bool:
        """Whether it leaves the upper half of its register unused."""
        return self.form in (SIGNED, UNSIGNED, BOOL) and self.size <= 4

    def passed(self, value: str) -> str:
        """An expression of this type, as the argument of a `kernel_function`."""
        return f"SF_NARROW({value})" if self.is_narrow else value

    def word(self, argument: Argument) -> int:
        """The bits of a scalar argument, converted as a call in C would convert it."""
        assert isinstance(argument, (Scalar, Real))
        value = argument.value or 0 if self.form == POINTER else argument.value
        assert isinstance(value, (int, float))
        if self.form == BOOL:
            return int(bool(value))
        # C has no type for most narrow floats, so a kernel takes their bits as an integer of the same size.
        as_bits = isinstance(argument, Real) and argument.dtype and DTYPES[argument.dtype].bits == 8 * self.size < 32
        if self.form == FLOAT or as_bits:
            dtype = DTYPES[_FLOATS[self.spelling] if self.form == FLOAT else argument.dtype]
            with np.errstate(over="ignore"):
                return int(np.array(float(value)).astype(dtype.numpy).view(dtype.pattern))
        return int(value) & _WORD if math.isfinite(value) else 0

    def value(self, word: bytes) -> int | np.generic | None:
        """What a returned word stands for."""
        if self.form in (VOID, POINTER):
            return None
        if self.form == FLOAT:
            return np.frombuffer(word, DTYPES[_FLOATS[self.spelling]].numpy, 1)[0]
        return int.from_bytes(word[: self.size], "little", signed=self.form == SIGNED)


class Signature(Struct, frozen=True):
    symbol: str
    returns: CType
    parameters: tuple[CType, ...]
    #: The type of its address in C++, where it takes that to tell it from templates of the same name.
    overload: str = ""

    def __str__(self) -> str:
        return f"{self.returns.name} {self.symbol}({', '.join(each.name for each in self.parameters)})"

    def declarations(self, arch: str) -> str:
        """C that has `kernel_function`, the type to call the kernel by, and all that `convention.py` gives."""
        sizes = [8 if each.form == POINTER else each.size for each in self.parameters]
        parameters = ", ".join("__UINT64_TYPE__" if each.is_narrow else each.spelling for each in self.parameters)
        typedef = f"typedef {self.returns.spelling} (*kernel_function)({parameters or 'void'});"
        structs = {_STRUCT.format(each): None for each in self.parameters if each.form == STRUCT}
        return f"{convention_source(arch, sizes)}\n{''.join(structs)}{typedef}"

    @property
    def takes_structs(self) -> bool:
        return any(each.mirror for each in self.parameters)

    def check_count(self, arguments: Sequence[Argument]) -> None:
        if len(arguments) != len(self.parameters):
            raise BadInput(
                f"wrong number of arguments: the draw function gives {len(arguments)}, "
                f"but the kernel is {self}, with {len(self.parameters)}"
            )

    def check(self, arguments: Sequence[Argument]) -> None:
        """For buffers, numbers and None."""
        self.check_count(arguments)
        for position, (argument, parameter) in enumerate(zip(arguments, self.parameters, strict=True), 1):
            assert isinstance(argument, (Pointer, Scalar, Real))
            if isinstance(argument, Pointer) or argument.value is None:
                fits = parameter.form == POINTER
            else:
                fits = parameter.form != POINTER and isinstance(argument.value, (int, float))
            if not fits:
                given = "a buffer" if isinstance(argument, Pointer) else repr(argument.value)
                raise BadInput(
                    f"argument {position} of {self} is {parameter.name}, but the draw function gives {given}"
                )

    def invoker(self, arch: str) -> str:
        """Source, in C or C++, of a function that takes 64-bit words: the kernel, the result's address, arguments.

        A struct's is its address. Blocks to copy follow, each as its address, its number of words and those; then 0.
        """
        arguments = [
            each.passed(f"*({each.spelling} *){'&' * (each.form != STRUCT)}words[{at}]")
            for at, each in enumerate(self.parameters, 2)
        ]
        store = "" if self.returns.form == VOID else f"*({self.returns.spelling} *)words[1] = "
        call = f"{store}((kernel_function)sf_guarded(words[0]))({', '.join(arguments)}); sf_check_convention();"
        call = f"sf_copy_blocks(words + {2 + len(arguments)}); {call}"
        return _INVOKER.format(declarations=self.declarations(arch), call=call)


_STRUCT = """\
typedef {0.mirror} {0.spelling};
typedef char {0.spelling}_has_its_size[sizeof({0.spelling}) == {0.size} ? 1 : -1];
"""
_INVOKER = """\
{declarations}
static void sf_copy_blocks(const __UINT64_TYPE__ *block)
{{
    for (; block[0]; block += 2 + block[1])
        __builtin_memcpy((void *)block[0], block + 2, 8 * block[1]);
}}

#ifdef __cplusplus
#include <exception>
extern "C" void sf_give_up(const char *what, const char *text, const char *file, int line);
extern "C" void sf_invoke(__UINT64_TYPE__ *words)
{{
    static char text[512];
    try {{
        {call}
        return;
    }} catch (const std::exception &error) {{
        __builtin_strncpy(text, error.what(), sizeof text - 1);
    }} catch (...) {{
        __builtin_strcpy(text, "not a std::exception");
    }}
    sf_give_up("the kernel threw an exception", text, 0, 0);
}}
#else
void sf_invoke(__UINT64_TYPE__ *words) {{ {call} }}
#endif
"""
