"""`sf.C`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from stridefuzz.api.runner import File, Runner, files_and_flags
from stridefuzz.backends.aie.kernels.dialect import in_its_dialect
from stridefuzz.backends.base import Backend
from stridefuzz.backends.call.c.backend import CCallBackend
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.model import Case


class C(Runner):
    """A function in unmodified C or C++, built with `CC` or `CXX` and run on this CPU.

    `symbol` may be static, in a namespace, or a template with its arguments. `flags` follow -O2. An AI Engine
    kernel is built for `arch`, "aie2" or "aie2p". With `checks=False` there is no second, access-checked build.
    """

    timeout = 0.5
    # They run in one native call, at a twentieth of the cost of a new shape.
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
        self.description = f"{symbol} in {', '.join(file.name for file in self._files)}, built and run on this CPU"

    def sources(self, home: Path) -> Sources:
        found = Sources.find(home, self._files, self._symbol, self._flags, checks=self._checks)
        return in_its_dialect(found, self._arch)

    def backend(self, home: Path, samples: Callable[[], list[Case[Call]]]) -> Backend:
        return CCallBackend(self.sources(home), samples)
