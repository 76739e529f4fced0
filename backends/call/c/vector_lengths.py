"""At which lengths of vector a kernel for SVE or RVV must be right."""

import re

from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.toolchain.arch import VECTOR_LENGTHS
from stridefuzz.oracles.case.errors import Untested

_ENABLING = re.compile(r"-m(?:arch|cpu)=(?:.*\+s[vm]e|armv9|rv64[a-uw-z]*v|rv.*_(?:v|zve)|rva2[3-9])|-mcpu=|@")
_IN_CODE = re.compile(rb"(?i)sve|\bsme|\bz\d+\.[bhsd]\b|riscv_vector|vseti?vl|rvv")
_FIXED = re.compile(r"-m(?:sve|rvv)-vector-bits=(\d+|zvl)")
_LEAST = re.compile(r"_zvl(\d+)b|-msve-vector-bits=(\d+)\+")


def vector_lengths(sources: Sources) -> tuple[int, ...]:
    """In bits. None where nothing suggests that the kernel has scalable vectors."""
    lengths = VECTOR_LENGTHS.get(sources.arch.name, ())
    texts = (*sources.files, *sources.headers, *sources.assembly) if lengths else ()
    flags = [flag for file in texts for flag in sources.users_flags(file)]
    is_prebuilt = bool(sources.objects or sources.shared or sources.names_library)
    if not (
        is_prebuilt or any(map(_ENABLING.match, flags)) or any(_IN_CODE.search(each.read_bytes()) for each in texts)
    ):
        return ()
    least = max([128, *(int(zvl or sve) for flag in flags for zvl, sve in _LEAST.findall(flag))])
    fixed = [found[1] for flag in flags if (found := _FIXED.fullmatch(flag))]
    allowed = [least if fixed[-1] == "zvl" else int(fixed[-1])] if fixed else range(least, 1 << 16)
    usable = tuple(bits for bits in lengths if bits in allowed)
    if lengths and not usable:
        raise Untested(f"the flags of {sources.symbol} ask for vectors of {allowed[0]} bits, and qemu has {lengths}")
    return usable
