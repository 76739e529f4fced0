"""What a built kernel's imports say of the memory that it has."""

import re
from pathlib import Path

from elftools.elf.elffile import ELFFile

# Functions that hand a kernel no memory, or only memory that the checks know.
_MEMORYLESS = re.compile(
    r"(__asan_|__sanitizer_|__wrap_(?!qsort)|sf_|_ITM_|__gmon|__cxa_finalize|__stack_chk|__gxx_personality|_Unwind_Resume).*"
    r"|abort|l?l?abs|(fabs|fm(in|ax|a|od)|sqrt|cbrt|exp(2|m1)?|log(2|10|1p)?|pow|erf|a?(sin|cos|tan)h?|floor|ceil|trunc"
    r"|l?l?round|l?l?rint|nearbyint|copysign|ldexp)[fl]?|"
)


def is_self_contained(library: Path) -> bool:
    """Whether all the memory that it may rightly use is its arguments, its statics, its stack and its heap blocks."""
    with library.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        return all(_MEMORYLESS.fullmatch(symbol.name) for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF")
