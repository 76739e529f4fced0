"""What the backends for users' kernels and for generated ones share."""

from abc import abstractmethod
from functools import cached_property

from stridefuzz.backends.base import Direct, Op
from stridefuzz.backends.gpu.tensor import PlacedBuffers
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.permissions import Permission
from stridefuzz.backends.triton.device import Device
from stridefuzz.backends.triton.launch import DoesNotCompile, TritonLaunch
from stridefuzz.oracles.case.exchange import Expectation, Grounds, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case


class LaunchingBackend(Direct[Op]):
    """Compiles in `run` and not in `build`, since Triton specialises a kernel on its addresses."""

    @abstractmethod
    def _choose_device(self) -> Device: ...

    @abstractmethod
    def _launch(self, case: Case, memory: PlacedBuffers) -> TritonLaunch: ...

    @abstractmethod
    def _permissions(self, case: Case) -> list[Permission]: ...

    @abstractmethod
    def _grounds(self, launch: TritonLaunch, failure: DoesNotCompile) -> Grounds: ...

    @cached_property
    def device(self) -> Device:
        device = self._choose_device()
        self.notice(device.remark)
        return device

    def run(self, built: None, case: Case, setup: Setup) -> Outcome:
        memory = self.device.place(case, setup)
        launch = self._launch(case, memory)
        try:
            self.device.compile(launch)
            return self.device.run(launch, memory, self._permissions(case))
        except DoesNotCompile as failure:
            return Outcome.of(Refusal(str(failure), self._grounds(launch, failure)))

    def reproducer(self, case: Case, expectation: Expectation) -> dict[str, str]:
        # Only a finding needs it.
        from stridefuzz.backends.triton.reproducer import reproducer

        launch = self._launch(case, GuardedMemory(case, Setup(expectation.initial)))
        return reproducer(case, expectation, launch, self._permissions(case))

    def versions(self) -> dict[str, str]:
        return self.device.versions()

    def remarks(self, case: Case) -> list[str]:
        return [self.device.remark]
