"""`sf.Triton`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from stridefuzz.api.runner import Runner
from stridefuzz.backends.base import Backend
from stridefuzz.backends.gpu.choice import Wanted, choose_device
from stridefuzz.backends.gpu.grid import GridSpec, OfLaunch
from stridefuzz.generators.call.draw import KernelDraw
from stridefuzz.generators.call.function import UserFunction
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.targets.extras import require_supported


class Triton(Runner):
    """An unmodified `@triton.jit` function, perhaps under `@triton.autotune` and `@triton.heuristics`.

    `draw.define` gives its constexpr arguments and launch options. `grid` is a tuple, or a function that takes
    Triton's dictionary of the launch's values, or some of those by name, or the arguments in their order.
    `arguments` gives the kernel's leading arguments where they are not the drawn ones, as for a `TensorDescriptor`.
    It runs compiled, on an NVIDIA GPU if there is one and on the PTX engine if not, unless `device` or the environment
    variable STRIDEFUZZ_DEVICE says where.
    """

    extra, modules = "triton", ("triton",)
    blind_to = (Kind.ACCEPTED,)
    # The interpreter is slow.
    timeout = 10.0
    placements = 4
    specialised_to = 16

    def __init__(
        self,
        kernel: object,
        grid: GridSpec,
        *,
        arguments: Callable[..., Sequence[object]] | None = None,
        device: Wanted = "auto",
    ) -> None:
        require_supported(self.extra)
        from stridefuzz.backends.triton.decorated import Decorated

        self._kernel, self._grid, self._device = Decorated(kernel), OfLaunch(grid), device
        self._arguments = OfLaunch(arguments) if arguments else None
        self.name = self._kernel.name
        self.description = f"The Triton kernel {self._kernel.name}"

    def beside(self, reference: UserFunction, home: Path) -> Runner:
        if not self._arguments:
            reference.kernels_names = lambda: self._kernel.function.arg_names
        return super().beside(reference, home)

    def draw(self, draw: KernelDraw) -> None:
        for configurations in self._kernel.configurations.values():
            defines = draw.choice(configurations)
            if tuned := draw.defines.keys() & defines.keys():
                raise BadInput(f"@triton.autotune chooses {min(tuned)} for {self._kernel.name}; do not draw.define it")
            draw.defines.update(defines)

    def places_sparse(self) -> bool:
        return choose_device(self._device) != "gpu"

    def backend(self, home: Path, samples: Callable[[], list[Case[Call]]]) -> Backend:
        from stridefuzz.backends.triton.call import TritonCallBackend

        def arguments(drawn: list[Any], defines: Knobs) -> list[Any]:
            assert self._arguments
            names = self._reference.argument_names(len(drawn), defines)
            return list(self._arguments(drawn, {**dict(zip(names, drawn, strict=True)), **defines}))

        return TritonCallBackend(
            self._kernel, self._grid, arguments if self._arguments else None, self._device, samples
        )
