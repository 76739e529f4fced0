"""The interface of what runs a launch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import triton

from stridefuzz.backends.gpu.tensor import PlacedBuffers
from stridefuzz.backends.memory.permissions import Permission
from stridefuzz.backends.triton.launch import TritonLaunch
from stridefuzz.oracles.case.exchange import Outcome, Setup
from stridefuzz.oracles.case.file import DeviceName
from stridefuzz.oracles.case.model import Case


class Device(ABC):
    #: As STRIDEFUZZ_DEVICE names it, and as people do.
    device: DeviceName
    name: str
    #: What every report says of it.
    remark: str

    @abstractmethod
    def place(self, case: Case, setup: Setup) -> PlacedBuffers: ...

    @abstractmethod
    def compile(self, launch: TritonLaunch) -> None:
        """Raises `DoesNotCompile`."""

    @abstractmethod
    def run(self, launch: TritonLaunch, memory: PlacedBuffers, permissions: Sequence[Permission]) -> Outcome:
        """On the memory of the latest `place`, with a permission for each buffer. Raises `DoesNotCompile`."""

    def code_of(self, launch: TritonLaunch) -> dict[str, str]:
        """Files for a finding, with what stock Triton makes of the launch."""
        return {}

    def versions(self) -> dict[str, str]:
        return {"triton": triton.__version__, "device": self.name}
