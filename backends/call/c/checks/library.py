"""The Python side of the C files in this folder."""

import atexit
import ctypes
import re
from enum import IntEnum
from functools import cache
from pathlib import Path

from stridefuzz.backends.memory.permissions import Permission
from stridefuzz.backends.memory.runtime import MOST_FRAMES, function_address, runtime
from stridefuzz.backends.toolchain.compiler import Compiler, support_library
from stridefuzz.oracles.case.errors import Untested

#: Where the areas start in `struct sf_rules`.
AREAS_WORD = 4
_PARTS = ("strays", "stack", "statics", "heap", "accesses", "strings", "instructions")
_MOST_STRAYS = 512


def source(entry: str) -> str:
    """`entry` is the last of its files: "in_worker" or "in_reproducer"."""
    return "\n".join(Path(__file__).with_name(f"{name}.c").read_text() for name in (*_PARTS, entry))


class Sort(IntEnum):
    NEAR_BUFFER = 0
    FAR_AWAY = 1
    OWN_MEMORY = 2
    BAD_FREE = 3
    OVERLAP = 4


class Stray(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("sort", "area", "offset", "size", "is_write", "origin")),
        ("frames", ctypes.c_size_t * MOST_FRAMES),
        ("text", ctypes.c_char * 256),
    )


class Checks:
    def __init__(self) -> None:
        runtime()
        self.library = support_library(text := source("in_worker"))
        self._shadow = ctypes.c_size_t.in_dll(self.library, "sf_shadow").value
        if not self._shadow:
            raise Untested(
                "the access checks cannot reserve their address space, which takes no memory; "
                "lift the limit with `ulimit -v unlimited`, or pass checks=False"
            )
        self.link_flag = ",--wrap=".join(["-Wl", *dict.fromkeys(re.findall(r"\b__wrap_(\w+)", text))])
        #: Takes `struct sf_rules`.
        self.entry = function_address(self.library, "sf_checked_call")
        self.forget_rules = self.library.sf_forget_rules
        # The destructors of the kernels that are still loaded run after Python has freed the latest rules.
        atexit.register(self.forget_rules)
        self._count = ctypes.c_int64.in_dll(self.library, "sf_stray_count")
        #: The word that is 0 after a call with no stray access.
        self.count_address = ctypes.addressof(self._count)
        self._strays = (Stray * _MOST_STRAYS).in_dll(self.library, "sf_strays")
        self._was_cut_short = ctypes.c_int64.in_dll(self.library, "sf_was_cut_short")

    def compile_flags(self, compiler: Compiler) -> list[str]:
        settings = ["instrumentation-with-call-threshold=0", "stack=1", "globals=0"]
        if compiler.is_clang:
            settings += ["opt-same-temp=0", "use-after-scope=0", f"mapping-offset={self._shadow:#x}"]
            own = [part for setting in settings for part in ("-mllvm", f"-asan-{setting}")]
        else:
            own = [f"--param=asan-{setting}" for setting in (*settings, "instrument-allocas=1")]
            own.append(f"-fasan-shadow-offset={self._shadow:#x}")
        # A vectoriser may load the gaps between elements, where the source does not. A short memcpy would become a
        # load and a store, which may overlap.
        as_written = ["-fno-tree-vectorize", "-fno-tree-slp-vectorize", "-fno-builtin-memcpy"]
        unchanged = ["-U_FORTIFY_SOURCE", "-U__SANITIZE_ADDRESS__"]
        traceable = ["-fasynchronous-unwind-tables", "-fno-omit-frame-pointer"]
        return ["-fsanitize=kernel-address", *own, *as_written, *unchanged, *traceable, "-fdata-sections", "-fno-plt"]

    def strays(self) -> list[Stray]:
        """Of the latest checked call."""
        return self._strays[: self._count.value] if self._count.value else []

    @property
    def was_cut_short(self) -> bool:
        """Whether that call was ended before a stray access, and so has left its outputs unfinished."""
        return bool(self._was_cut_short.value)

    def is_unsafe(self) -> bool:
        """Whether that call did what could damage the worker in a build without checks."""
        return any(stray.sort not in (Sort.NEAR_BUFFER, Sort.OVERLAP) for stray in self.strays())

    def running_addresses(self) -> list[int]:
        """Of the areas of the call that is running."""
        rules = ctypes.POINTER(ctypes.c_size_t).in_dll(self.library, "sf_running")
        return rules[AREAS_WORD : AREAS_WORD + 4 * rules[AREAS_WORD - 1] : 4]


checks = cache(Checks)


def area_words(permission: Permission) -> tuple[int, int, int]:
    """The fields of `struct sf_area` after its start. The permission must outlive the call."""
    return permission.size, permission.everywhere, 0 if permission.mask is None else permission.mask.ctypes.data
