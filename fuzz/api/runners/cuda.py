"""`sf.CUDA`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from stridefuzz.api.runner import File, Runner, files_and_flags
from stridefuzz.backends.base import Backend
from stridefuzz.backends.gpu.choice import Wanted, choose_device
from stridefuzz.backends.gpu.grid import GridSpec, OfLaunch
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.model import Case


class CUDA(Runner):
    """A function in unmodified CUDA C++, or an entry of a `.ptx` file. It runs on a GPU, or else on the PTX engine.

    With `grid` and `block`, `symbol` is a `__global__` function, and without them a host function that launches
    kernels. These two and `shared`, in bytes, are constants or functions of the arguments. So is `arguments`, which
    gives the function's parameters where they are not the drawn arguments, with `bytes` for a struct.
    """

    blind_to = (Kind.ACCEPTED,)
    # For one block.
    timeout = 0.5
    # nvcc takes a minute over some libraries.
    build_timeout = 600.0
    placements = 4

    def __init__(
        self,
        source: File | Sequence[File],
        symbol: str,
        grid: GridSpec | None = None,
        block: GridSpec | None = None,
        shared: int | Callable[..., int] = 0,
        flags: str | Sequence[File] = (),
        *,
        arguments: Callable[..., Sequence[object]] | None = None,
        device: Wanted = "auto",
    ) -> None:
        self._files, self._flags = files_and_flags("sf.CUDA", source, symbol, flags)
        is_ptx = any(file.suffix.lower() == ".ptx" for file in self._files)
        if (grid is None) != (block is None) or (grid is None and (is_ptx or shared)):
            raise BadInput("sf.CUDA takes both grid and block for a kernel, and neither for a host function")
        self._sizes = None if grid is None else (OfLaunch(grid), OfLaunch(block), OfLaunch(shared))
        self._symbol, self._arguments, self._device = symbol, arguments and OfLaunch(arguments), device
        self.name = symbol.partition("<")[0].rpartition(":")[2]
        self.description = f"The CUDA function {symbol} in {', '.join(file.name for file in self._files)}"

    def places_sparse(self) -> bool:
        return choose_device(self._device) != "gpu"

    def backend(self, home: Path, samples: Callable[[], list[Case[Call]]]) -> Backend:
        from stridefuzz.backends.call.cuda.backend import CudaBackend
        from stridefuzz.backends.call.cuda.launch import Launcher
        from stridefuzz.backends.call.cuda.sources import CudaSources

        sources = CudaSources.find(home, self._files, self._symbol, self._flags)

        def names(call: Call) -> list[list[str]]:
            count = len(call.arguments)
            own = [sources.parameter_names] if len(sources.parameter_names) == count and not self._arguments else []
            by_position, keywords = call.split(list(call.arguments))
            return [*own, [*self._reference.argument_names(len(by_position), keywords), *call.keywords]]

        return CudaBackend(sources, Launcher(self._sizes, self._arguments, names), self._device, samples)
