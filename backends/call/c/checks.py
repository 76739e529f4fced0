"""The Python side of `checks.c`."""

import ctypes
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from stridefuzz.backends.memory.permissions import Permission
from stridefuzz.backends.memory.runtime import function_address, runtime
from stridefuzz.backends.source_lines import source_line
from stridefuzz.backends.toolchain.compiler import Compiler, support_library
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Access, Incident, Kind

SOURCE = Path(__file__).with_name("checks.c")
LINK_FLAGS = ("-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset,--wrap=memcmp",)
#: Where the areas start in `struct sf_rules`.
AREAS_WORD = 4
_MOST_STRAYS, _MOST_FRAMES, _NULL_PAGES = 16, 16, 1 << 16
# A line in these is not the user's, so the caller's is reported.
_LIBRARY_CODE = ("/usr/include/", "/usr/lib/", "/usr/bin/../", f"{Path(__file__).parents[2]}/", "??")


def compile_flags(compiler: Compiler) -> list[str]:
    settings = ["asan-instrumentation-with-call-threshold=0", "asan-stack=0", "asan-globals=0"]
    if compiler.is_clang:
        own = [part for setting in (*settings, "asan-opt-same-temp=0") for part in ("-mllvm", f"-{setting}")]
    else:
        own = [f"--param={setting}" for setting in settings]
    # A vectoriser may load the gaps between elements, where the source does not.
    unchanged = ["-fno-tree-vectorize", "-fno-tree-slp-vectorize", "-U_FORTIFY_SOURCE", "-U__SANITIZE_ADDRESS__"]
    return ["-fsanitize=kernel-address", *own, *unchanged, "-fasynchronous-unwind-tables", "-fno-plt"]


class _Stray(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("area", "offset", "size", "is_write", "depth")),
        ("frames", ctypes.c_size_t * _MOST_FRAMES),
    )


@dataclass(frozen=True)
class Image:
    """Where an access-checked library lies in memory."""

    path: Path
    start: int
    end: int


class Checks:
    def __init__(self) -> None:
        needed = runtime()
        self._library = support_library(SOURCE)
        #: What kernels are linked against.
        self.libraries = [self._library._name, needed._name]
        #: Takes `struct sf_rules`.
        self.entry = function_address(self._library, "sf_checked_call")
        self.forget_rules = self._library.sf_forget_rules
        self._count = ctypes.c_int64.in_dll(self._library, "sf_stray_count")
        #: The word that is 0 after a call with no stray access.
        self.count_address = ctypes.addressof(self._count)
        self._strays = (_Stray * _MOST_STRAYS).in_dll(self._library, "sf_strays")

    def events(self, names: Sequence[str], image: Image) -> list[Access | Incident]:
        """The stray accesses of the latest call, whose areas have these names."""
        if not self._count.value:
            return []
        events: list[Access | Incident] = []
        for stray in self._strays[: self._count.value]:
            frames = (frame for frame in stray.frames[: stray.depth] if image.start <= frame < image.end)
            # A return address is that of the next instruction.
            where = _users_line(image.path, tuple(frame - 1 - image.start for frame in frames))
            if stray.area >= 0:
                events.append(Access(names[stray.area], stray.offset, bool(stray.is_write), stray.size, where))
            elif 0 <= stray.offset < _NULL_PAGES:
                events.append(Incident(Kind.CRASH, "the kernel followed a null pointer", where=where))
            else:
                events.append(Access("", 0, bool(stray.is_write), stray.size, where))
        return events


checks = cache(Checks)


def area_words(permission: Permission) -> tuple[int, int, int]:
    """The fields of `struct sf_area` after its start. The permission must outlive the call."""
    return permission.size, permission.everywhere, 0 if permission.mask is None else permission.mask.ctypes.data


@lru_cache(maxsize=1024)
def _users_line(library: Path, offsets: tuple[int, ...]) -> str:
    """The innermost line among some frames that is in the user's own code."""
    try:
        command = ["addr2line", "--inlines", "-e", str(library), *map(hex, offsets)]
        lines = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace").stdout
    except OSError:
        raise Untested("addr2line was not found; install binutils") from None
    for file, line in re.findall(r"^(.*?):(\d+)(?: \(discriminator \d+\))?$", lines, re.M):
        if int(line) and not file.startswith(_LIBRARY_CODE):
            return source_line(file, int(line))
    return ""
