"""A third build of a variant, with access checks, that tells the tracer of each edge and comparison."""

import ctypes
import re

from stridefuzz.backends.call.c.build import CHECKED, TRACED, Build
from stridefuzz.backends.call.c.checks.library import Checks
from stridefuzz.backends.call.c.library import KernelLibrary
from stridefuzz.backends.guide import tracer
from stridefuzz.backends.memory.runtime import function_address
from stridefuzz.backends.toolchain.compiler import library_file

#: In nanoseconds: a call, and an edge with the accesses and comparisons that go with it.
CALL_COST, STEP_COST = 200.0, 6.0
# What threads reach depends on how they are scheduled, and a search must be repeatable.
_STARTS_THREADS = re.compile(rb"\0(pthread_create|thrd_create|GOMP_\w+|__kmpc_\w+|_ZNSt6thread\w+)[\0@]")


def can_be_traced(build: Build) -> bool:
    return bool(build.facts.checked) and not _STARTS_THREADS.search((build.entry.folder / CHECKED).read_bytes())


class TracedLibrary(KernelLibrary):
    def __init__(self, build: Build, checks: Checks) -> None:
        """Raises `BuildError`."""
        assert build.facts.checked
        self._entry, self._checks = build.traced(library_file(tracer.library())), checks
        checks.forget_rules()
        super().__init__(self._entry.folder / TRACED, build.sources.symbol, checks.machine, build.facts.checked.missing)
        self.image = self.loaded.address_of("sf_image")
        self._hook = ctypes.c_void_p.from_address(checks.library.address_of("sf_on_comparison"))

    def trace_the_c_library(self) -> None:
        """For every build in this process, from here on."""
        self._hook.value = function_address(tracer.library(), "sf_trace_memory")
