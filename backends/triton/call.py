"""The backend of `sf.Triton`."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

import triton
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

from stridefuzz.backends.memory.permissions import Permission, permission
from stridefuzz.backends.triton.accesses import ASSERTION
from stridefuzz.backends.triton.base import LaunchingBackend
from stridefuzz.backends.triton.choice import choose_device
from stridefuzz.backends.triton.decorated import Decorated
from stridefuzz.backends.triton.device import Device
from stridefuzz.backends.triton.grid import Grid
from stridefuzz.backends.triton.interpreter import RepairedInterpreter
from stridefuzz.backends.triton.launch import DoesNotCompile, Launch, Memory, Tensor
from stridefuzz.oracles.case.call import Call, Pointer
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Incident, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case

# How many other cases are tried before a kernel is said never to compile.
_OTHER_CASES = 16
# Triton's autotuner passes over a configuration that fails with one of these.
_SKIPPED = (CompileTimeAssertionFailure, OutOfResources, PTXASError)


class Pruned(Exception):
    """The kernel's own `early_config_prune` rules the configuration out."""


class TritonCallBackend(LaunchingBackend):
    def __init__(
        self,
        kernel: Decorated,
        grid: Grid,
        device: str,
        samples: Callable[[], list[Case]],
        blame_user: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        self._kernel, self._grid, self._wanted_device = kernel, grid, device
        self._samples, self._blame_user = samples, blame_user
        self._has_run = False

    def run(self, case: Case, setup: Setup) -> Outcome | Refusal:
        try:
            outcome = super().run(case, setup)
        except Pruned:
            return Refusal("the kernel's early_config_prune rules out the configuration", is_allowed=True)
        if isinstance(outcome, Outcome):
            self._has_run = True
            first = outcome.events[0] if outcome.events else None
            if case.may_refuse and isinstance(first, Incident) and first.text.startswith(ASSERTION):
                return Refusal(first.text)
        return outcome

    def _choose_device(self) -> Device:
        return choose_device(self._wanted_device, RepairedInterpreter)

    def _launch(self, case: Case, memory: Memory) -> Launch:
        call, name = case.op, self._kernel.name
        assert isinstance(call, Call)
        arguments = [
            Tensor(case, memory, each.view) if isinstance(each, Pointer) else each.value for each in call.arguments
        ]
        with self._blame_user(f"{name} cannot be launched"):
            values = self._kernel.values(arguments, call.defines)
        if values is None:
            raise Pruned
        with self._blame_user(f"the grid of {name} failed"):
            return Launch(self._kernel.function, self._grid(arguments, values), values)

    def _permissions(self, case: Case) -> list[Permission]:
        assert isinstance(case.op, Call)
        return list(map(permission, case.buffers, case.op.contracts))

    def _refusal(self, case: Case, failure: DoesNotCompile) -> Refusal:
        if not self._has_run and not any(map(self._compiles, self._samples()[:_OTHER_CASES])):
            raise Untested(f"{self._kernel.name} does not compile: {failure}")
        self._has_run = True
        return Refusal(str(failure), is_allowed=self._kernel.is_tuned and isinstance(failure.__cause__, _SKIPPED))

    def _compiles(self, case: Case) -> bool:
        memory = self.device.place(case, Setup({buffer.name: bytes(buffer.nbytes) for buffer in case.buffers}))
        with suppress(DoesNotCompile, Pruned):
            launch = self._launch(case, memory)
            self.device.compile(launch)
            # With TRITON_INTERPRET set, only running a kernel shows its errors.
            if triton.knobs.runtime.interpret:
                self.device.run(launch, memory, self._permissions(case))
            return True
        return False
