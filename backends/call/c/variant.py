"""One built variant of a user's C kernel, loaded and ready to call."""

import ctypes
from collections.abc import Sequence

import numpy as np

from stridefuzz.backends.call.c.build import CHECKED, PLAIN, build
from stridefuzz.backends.call.c.checks import Image, checks
from stridefuzz.backends.call.c.signature import words
from stridefuzz.backends.call.c.sources import Sources, is_c
from stridefuzz.backends.memory.runtime import function_address, load_library, runtime
from stridefuzz.backends.toolchain.compiler import support_library
from stridefuzz.oracles.case.knobs import Knobs


class Variant:
    """`plain` and `checked` give the entry and the argument for `GuardedMemory.call`, or for `sf_call` itself."""

    def __init__(self, sources: Sources, defines: Knobs) -> None:
        """Raises `BuildError`."""
        runtime()
        self.build = build(sources, defines)
        self.signature = self.build.facts.signature
        language = "c" if all(map(is_c, sources.files)) else "c++"
        invoker = support_library(self.signature.invoker(), sources.linker, language)
        self._invoke = function_address(invoker, "sf_invoke")
        #: Where the kernel's result is put.
        self.result = ctypes.c_uint64()
        checks().forget_rules()
        paths = [self.build.folder / name for name in ((PLAIN, CHECKED) if sources.checks else (PLAIN,))]
        self._libraries = [load_library(path) for path in paths]
        self._heads = [
            (ctypes.c_size_t.in_dll(library, "sf_kernel").value, ctypes.addressof(self.result))
            for library in self._libraries
        ]
        #: None without access checks.
        self.image: Image | None = None
        if sources.checks:
            # The handle of a loaded library is its link map, which starts with its base address.
            start = ctypes.c_size_t.from_address(self._libraries[1]._handle).value
            self.image = Image(paths[1], start, start + self.build.facts.image_size)
            self._own_memory = (start, self.image.end) if self.build.facts.is_self_contained else (0, 0)

    def plain(self, values: Sequence[int]) -> tuple[int, bytes]:
        """`values` has one 64-bit word for each parameter."""
        return self._invoke, words(*self._heads[0], *values)

    def checked(self, values: Sequence[int], areas: Sequence[int]) -> tuple[int, bytes]:
        """`areas` has, for each piece of memory that the kernel may use, its address and then its `area_words`."""
        return checks().entry, words(*self._own_memory, self._invoke, len(areas) // 4, *areas, *self._heads[1], *values)

    def returned(self) -> int | np.generic | None:
        """By the latest call."""
        return self.signature.returns.value(bytes(self.result))

    def __del__(self) -> None:
        # The libraries' destructors run next, outside any call.
        checks().forget_rules()
