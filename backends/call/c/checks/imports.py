"""A built kernel's imports, and what they say of the memory that it has."""

import re
from pathlib import Path

from elftools.elf.elffile import ELFFile

# Functions that hand a kernel no memory, or only memory that the checks know.
_MEMORYLESS = re.compile(
    r"(__asan_|__sanitizer_|__wrap_(?!qsort)|sf_|_ITM_|__gmon|__cxa_finalize|__stack_chk|__gxx_personality|_Unwind_Resume).*"
    r"|__(de)?register_frame_info|__getauxval|abort|l?l?abs|(fabs|fm(in|ax|a|od)|sqrt|cbrt|exp(2|m1)?|log(2|10|1p)?|pow|erf|a?(sin|cos|tan)h?|floor|ceil|trunc"
    r"|l?l?round|l?l?rint|nearbyint|copysign|ldexp)[fl]?|"
)


def is_self_contained(library: Path) -> bool:
    """Whether all the memory that it may rightly use is its arguments, its statics, its stack and its heap blocks."""
    with library.open("rb") as file:
        elf = ELFFile(file)
        # Only x86 has its thread-locals listed, and another processor may reach them without an import.
        if elf["e_machine"] != "EM_X86_64" and any(elf.iter_segments("PT_TLS")):
            return False
        symbols = elf.get_section_by_name(".dynsym").iter_symbols()
        return all(_MEMORYLESS.fullmatch(symbol.name) for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF")


def undefined_in(compiled: Path) -> list[str]:
    with compiled.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        return [symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"]
