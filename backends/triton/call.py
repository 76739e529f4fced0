"""The backend of `sf.Triton`."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import triton
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

from stridefuzz.backends.gpu.grid import OfLaunch, as_sizes
from stridefuzz.backends.gpu.tensor import PlacedBuffers
from stridefuzz.backends.memory.incidents import as_refusal
from stridefuzz.backends.memory.permissions import Permission, permissions_of
from stridefuzz.backends.ptx.module import reach
from stridefuzz.backends.triton.base import LaunchingBackend
from stridefuzz.backends.triton.choice import make_device
from stridefuzz.backends.triton.decorated import Decorated
from stridefuzz.backends.triton.launch import DoesNotCompile, TritonLaunch, TritonTensor
from stridefuzz.backends.user_code import blame_user
from stridefuzz.oracles.case.arguments import Record, value_of
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Grounds, Outcome, Refusal, Setup
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.probe import Point

# How many other cases are tried before a kernel is said never to compile.
_OTHER_CASES = 16
_DELIBERATE = (CompileTimeAssertionFailure, OutOfResources)
# Triton's autotuner passes over a configuration that fails with one of these.
_SKIPPED = (*_DELIBERATE, PTXASError)


class Pruned(Exception):
    """The kernel's own `early_config_prune` rules the configuration out."""


class TritonCallBackend(LaunchingBackend[Call]):
    def __init__(
        self,
        kernel: Decorated,
        grid: OfLaunch,
        arguments: Callable[[list[Any], Knobs], list[Any]] | None,
        device: str,
        samples: Callable[[], list[Case[Call]]],
    ) -> None:
        """`arguments` makes those of the kernel from the drawn ones and the defines."""
        super().__init__(make_device(device, self.notice, for_users_kernel=True))
        self._kernel, self._grid, self._arguments, self._samples = kernel, grid, arguments, samples
        self._has_run = False

    def run(self, built: None, case: Case[Call], setup: Setup) -> Outcome:
        try:
            outcome = super().run(built, case, setup)
        except Pruned:
            return Outcome.of(Refusal("the kernel's early_config_prune rules out the configuration", Grounds.UNUSED))
        self._has_run |= outcome.refusal is None
        return as_refusal(case, outcome)

    def reach(self) -> list[tuple[Point, bool]]:
        return reach()

    def can_trace(self, built: None) -> bool:
        return self.device == "cpu"

    def _launch(self, case: Case[Call], memory: PlacedBuffers) -> TritonLaunch:
        call, name = case.op, self._kernel.name
        if any(type(each) is Record for each in call.arguments):
            raise BadInput(f"{name} is a Triton kernel, which takes no struct; give its fields as a tuple")
        tensor = partial(TritonTensor, case, memory)
        arguments, keywords = call.split([value_of(each, tensor) for each in call.arguments])
        with blame_user(f"{name} cannot be launched"):
            if self._arguments:
                arguments = self._arguments(arguments, keywords)
                # It has taken those that were drawn by name too.
                keywords = call.defines
            values = self._kernel.values(arguments, keywords)
        if values is None:
            raise Pruned
        with blame_user(f"the grid of {name} failed"):
            return TritonLaunch(self._kernel.function, as_sizes(self._grid(arguments, values)), values)

    def _permissions(self, case: Case[Call]) -> list[Permission]:
        return permissions_of(case)

    def _grounds(self, launch: TritonLaunch, failure: DoesNotCompile) -> Grounds:
        if not self._has_run and not any(map(self._compiles, self._samples()[:_OTHER_CASES])):
            raise Untested(f"{self._kernel.name} does not compile: {failure}")
        self._has_run = True
        if self._kernel.is_tuned and isinstance(failure.__cause__, _SKIPPED):
            return Grounds.UNUSED
        return Grounds.DECLINED if isinstance(failure.__cause__, _DELIBERATE) else Grounds.ERROR

    def _compiles(self, case: Case[Call]) -> bool:
        memory = self._device.place(case, Setup({buffer.name: bytes(buffer.nbytes) for buffer in case.buffers}))
        with suppress(DoesNotCompile, Pruned):
            launch = self._launch(case, memory)
            self._device.compile(launch)
            # With TRITON_INTERPRET set, only running a kernel shows its errors.
            if triton.knobs.runtime.interpret:
                self._device.run(launch, memory, self._permissions(case))
            return True
        return False
