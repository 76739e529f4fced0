"""`sf.IREE`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from stridefuzz.api.runner import File, Runner, files_and_flags
from stridefuzz.backends.base import Backend
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.model import Case


class IREE(Runner):
    """A function of an MLIR file, compiled by IREE for this CPU.

    The drawn inputs and numbers are its arguments, and the outputs its results. `flags` go to `iree-compile`, and
    replace ours of the same name.
    """

    blind_to = (Kind.PROMISE, Kind.RACE, Kind.ACCEPTED)
    extra, modules = "iree", ("iree.runtime",)
    timeout, build_timeout = 5.0, 1800.0
    placements = 0

    def __init__(self, module: File, function: str = "main", *, flags: str | Sequence[str] = ()) -> None:
        files, self._flags = files_and_flags("sf.IREE", module, function, flags)
        if len(files) != 1:
            raise BadInput("sf.IREE takes one MLIR file")
        self._file, self.name = files[0], function.removeprefix("@")
        self.description = " ".join([f"@{self.name} of {self._file}, compiled by IREE", *self._flags])

    def places_sparse(self) -> bool:
        return False

    def backend(self, home: Path, samples: Callable[[], list[Case[Call]]]) -> Backend:
        from stridefuzz.backends.program.iree.module import ModuleBackend

        return ModuleBackend(home / self._file, self.name, self._flags)
