"""`sf.C`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from stridefuzz.api.runner import File, Runner, files_and_flags
from stridefuzz.backends.aie.kernels.dialect import in_its_dialect
from stridefuzz.backends.base import Backend
from stridefuzz.backends.call.c.backend import CCallBackend
from stridefuzz.backends.call.c.sources import VECTOR_BITS, Sources
from stridefuzz.backends.call.c.vector_lengths import vector_lengths
from stridefuzz.backends.source_lines import parameter_names
from stridefuzz.backends.toolchain.arch import ARCHES, HOST, VECTOR_LENGTHS, Arch
from stridefuzz.generators.call.draw import KernelDraw
from stridefuzz.generators.call.function import UserFunction
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.model import Case

_EMULATED_TIMEOUT = 2.0


class C(Runner):
    """A function in unmodified C, C++ or assembly, or in a library that is built already.

    `source` may name headers, `.S`, `.o`, `.a` and `.so` files, and a `compile_commands.json`. `symbol` may be static,
    in a namespace, or a template with its arguments. `flags` follow -O2. `arch` is "aarch64" or "riscv64", which run
    under qemu, or an AI Engine's: "aie2" or "aie2p". With `checks=False` there is no second, access-checked build.
    """

    timeout = 0.5
    repeats = True
    # They run in one native call, at a fiftieth of the cost of a new shape.
    placements = 32

    def __init__(
        self,
        source: File | Sequence[File],
        symbol: str,
        flags: str | Sequence[File] = (),
        *,
        arch: str | None = None,
        checks: bool = True,
    ) -> None:
        self._files, self._flags = files_and_flags("sf.C", source, symbol, flags)
        self._symbol, self._arch, self._checks = symbol, arch, checks
        self.name = symbol.partition("<")[0].rpartition(":")[2]
        self._processor = Arch(arch) if arch and arch in ARCHES.values() else None
        where = "built and run on this CPU"
        if self._processor not in (None, HOST):
            self.timeout, where = _EMULATED_TIMEOUT, f"built for {arch} and run under qemu"
        self.description = f"{symbol} in {', '.join(file.name for file in self._files)}, {where}"

    def sources(self, home: Path) -> Sources:
        arch = self._processor or HOST
        found = Sources.find(home, self._files, self._symbol, self._flags, checks=self._checks, arch=arch)
        return found if self._processor else in_its_dialect(found, self._arch)

    def beside(self, reference: UserFunction, home: Path) -> Runner:
        files = [home / file for file in self._files if file.suffix.lower().startswith((".c", ".h"))]
        reference.kernels_names = lambda: parameter_names(files, self._symbol)
        return super().beside(reference, home)

    def places_sparse(self) -> bool:
        return self._processor in (None, HOST) and not self._vector_lengths

    def draw(self, draw: KernelDraw) -> None:
        if self._vector_lengths and VECTOR_BITS not in draw.defines:
            draw.defines[VECTOR_BITS] = draw.choice(self._vector_lengths)

    @cached_property
    def _vector_lengths(self) -> tuple[int, ...]:
        return vector_lengths(self.sources(self._home)) if self._arch in VECTOR_LENGTHS else ()

    def backend(self, home: Path, samples: Callable[[], list[Case[Call]]]) -> Backend:
        return CCallBackend(self.sources(home), samples)
