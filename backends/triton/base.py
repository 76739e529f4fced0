"""What the backends for users' kernels and for generated ones share."""

import re
from abc import abstractmethod
from contextlib import suppress

from stridefuzz.backends.base import Direct, Files, Op
from stridefuzz.backends.gpu.tensor import PlacedBuffers
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.permissions import LatestPermissions, Permission
from stridefuzz.backends.ptx.errors import Unsupported
from stridefuzz.backends.ptx.module import caveats
from stridefuzz.backends.triton.device import Device
from stridefuzz.backends.triton.launch import DoesNotCompile, TritonLaunch
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Expectation, Grounds, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case


class LaunchingBackend(Direct[Op]):
    """Compiles in `run` and not in `build`, since Triton specialises a kernel on its addresses."""

    def __init__(self, device: Device) -> None:
        self._device, self.device = device, device.device
        self._permitted = LatestPermissions(self._permissions)
        self.notice(device.remark)

    @abstractmethod
    def _launch(self, case: Case, memory: PlacedBuffers) -> TritonLaunch: ...

    @abstractmethod
    def _permissions(self, case: Case) -> list[Permission]: ...

    @abstractmethod
    def _grounds(self, launch: TritonLaunch, failure: DoesNotCompile) -> Grounds: ...

    def run(self, built: None, case: Case, setup: Setup) -> Outcome:
        memory = self._device.place(case, setup)
        launch = self._launch(case, memory)
        try:
            return self._device.run(launch, memory, self._permitted.of(case))
        except DoesNotCompile as failure:
            return Outcome.of(Refusal(str(failure), self._grounds(launch, failure)))
        except Unsupported as error:
            raise Untested(f"the PTX engine lacks {error}") from None

    def reproducer(self, case: Case, expectation: Expectation) -> Files:
        # Only a finding needs them.
        from stridefuzz.backends.triton.quote import Unquotable
        from stridefuzz.backends.triton.reproducer import reproducer
        from stridefuzz.backends.triton.short import compiling_script

        launch = self._launch(case, GuardedMemory(case, Setup(expectation.initial)))
        try:
            with suppress(Unsupported):
                self._device.compile(launch)
        except DoesNotCompile:
            with suppress(Unquotable):
                return compiling_script(launch)
        return {**reproducer(case, expectation, launch, self._permissions(case)), **self._code_of(launch)}

    def _code_of(self, launch: TritonLaunch) -> dict[str, str]:
        with suppress(DoesNotCompile):
            return {name: _without_paths(code) for name, code in self._device.code_of(launch).items()}
        return {}

    def versions(self) -> dict[str, str]:
        return self._device.versions()

    def remarks(self, case: Case) -> list[str]:
        return [*self.notices, *caveats()]


def _without_paths(ptx: str) -> str:
    """The sections for a debugger spell them out too."""
    return re.sub(r'(\.file\s+\d+\s+")[^"]*/', r"\1", re.split(r"\s*\.section\s+\.debug", ptx)[0]) + "\n"
