"""The Python side of the C files in this folder."""

import atexit
import ctypes
import re
from enum import IntEnum
from functools import cache, partial
from pathlib import Path
from typing import Any

from stridefuzz.backends.memory.machine import Machine, this_process
from stridefuzz.backends.memory.permissions import Permission
from stridefuzz.backends.memory.runtime import MOST_FRAMES
from stridefuzz.backends.toolchain.compiler import Compiler
from stridefuzz.oracles.case.errors import Untested

#: Where the areas start in `struct sf_rules`.
AREAS_WORD = 4
_PARTS = ("strays", "shadow", "stack", "statics", "heap", "imports", "accesses", "strings")
_PROCESSORS = ("instructions", "lanes", "aarch64", "riscv64")
_MOST_STRAYS = 512


def source(entry: str) -> str:
    """`entry` is the last of its files: "in_worker" or "in_reproducer"."""
    return "\n".join(Path(__file__).with_name(f"{name}.c").read_text() for name in (*_PARTS, *_PROCESSORS, entry))


def own_flags(machine: Machine) -> tuple[str, ...]:
    """For compiling that source."""
    guest = ("-DSF_GUEST", "-fasynchronous-unwind-tables") if machine.is_guest else ()
    return (*guest, "-mgeneral-regs-only") if machine.arch.name == "aarch64" else guest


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


_VARIABLES: dict[str, Any] = {
    "sf_shadow": ctypes.c_uint64,
    "sf_stray_count": ctypes.c_int64,
    "sf_strays": Stray * _MOST_STRAYS,
    "sf_was_cut_short": ctypes.c_int64,
    "sf_running": ctypes.c_uint64,
    "sf_grant_overtime": ctypes.c_void_p,
}


class Checks:
    """The library, loaded on one machine."""

    def __init__(self, machine: Machine) -> None:
        self.machine, text = machine, source("in_worker")
        self.library = machine.support(text, flags=own_flags(machine))
        addresses = {name: self.library.address_of(name) for name in _VARIABLES}
        ends = [addresses[name] + ctypes.sizeof(kind) for name, kind in _VARIABLES.items()]
        machine.share(min(addresses.values()), max(ends))
        views = [machine.view(kind, addresses[name]) for name, kind in _VARIABLES.items()]
        shadow, self._count, self._strays, self._was_cut_short, self._running, grant = views
        self._shadow = shadow.value
        if not self._shadow:
            raise Untested(
                "the access checks cannot reserve their address space, which takes no memory; "
                "lift the limit with `ulimit -v unlimited`, or pass checks=False"
            )
        #: For the function that says whether a call that has run out of time gets more. It runs in this process.
        self.grant_overtime = ctypes.c_void_p() if machine.is_guest else grant
        self.link_flag = ",--wrap=".join(["-Wl", *dict.fromkeys(re.findall(r"\b__wrap_(\w+)", text))])
        self._entry, forget = map(self.library.address_of, ("sf_checked_call", "sf_forget_rules"))
        self.forget_rules = partial(machine.apply, forget) if machine.is_guest else ctypes.CFUNCTYPE(None)(forget)
        # The destructors of the kernels that are still loaded run after Python has freed the latest rules.
        if not machine.is_guest:
            atexit.register(self.forget_rules)
        #: The word that is 0 after a call with no stray access.
        self.count_address = ctypes.addressof(self._count)

    def watch_shared_libraries(self) -> None:
        """Those among the sources that are loaded get their heap blocks from us."""
        self.machine.apply(self.library.address_of("sf_redirect_imports"))

    def call(self, rules: bytes) -> tuple[int, bytes]:
        """For `sf_call`, from `struct sf_rules`."""
        return self.machine.entry(self._entry, rules, ctypes.addressof(self.grant_overtime))

    def compile_flags(self, compiler: Compiler) -> list[str]:
        settings = ["instrumentation-with-call-threshold=0", "stack=1", "globals=0"]
        if compiler.is_clang:
            settings += ["opt-same-temp=0", "use-after-scope=0", f"mapping-offset={self._shadow:#x}"]
            own = [part for setting in settings for part in ("-mllvm", f"-asan-{setting}")]
        else:
            own = [f"--param=asan-{setting}" for setting in (*settings, "instrument-allocas=1")]
            own += [f"-fasan-shadow-offset={self._shadow:#x}", "-fno-section-anchors"]
        # A vectoriser may load the gaps between elements, where the source does not. A short memcpy would become a
        # load and a store, which may overlap.
        as_written = ["-fno-tree-vectorize", "-fno-tree-slp-vectorize", "-fno-builtin-memcpy"]
        unchanged = ["-U_FORTIFY_SOURCE", "-U__SANITIZE_ADDRESS__"]
        traceable = ["-fasynchronous-unwind-tables", "-fno-omit-frame-pointer"]
        # call_checks.py needs calls by name, and makes code longer than the entries of a jump table allow for.
        calls = ["-fno-plt"] if self.machine.arch.name == "x86_64" else ["-fplt", "-fno-jump-tables"]
        return ["-fsanitize=kernel-address", *own, *as_written, *unchanged, *traceable, "-fdata-sections", *calls]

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
        rules = ctypes.cast(self._running.value, ctypes.POINTER(ctypes.c_size_t))
        return rules[AREAS_WORD : AREAS_WORD + 4 * rules[AREAS_WORD - 1] : 4]


_checks_on = cache(Checks)


def checks(machine: Machine | None = None) -> Checks:
    return _checks_on(machine or this_process())


def area_words(permission: Permission) -> tuple[int, int, int]:
    """The fields of `struct sf_area` after its start. The permission must outlive the call."""
    return permission.size, permission.everywhere, 0 if permission.mask is None else permission.mask.ctypes.data
