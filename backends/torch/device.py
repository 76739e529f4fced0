"""The interface of what runs a function of torch tensors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import triton
from msgspec import Struct

from stridefuzz.backends.gpu.tensor import PlacedBuffers
from stridefuzz.backends.memory.permissions import Permission
from stridefuzz.backends.torch.tuning import Tuning
from stridefuzz.oracles.case.exchange import Outcome, Setup
from stridefuzz.oracles.case.file import DeviceName
from stridefuzz.oracles.case.model import Case

#: What torch's allocator aligns a GPU's memory to.
ALIGNMENT = 512

#: Gives a tensor of bytes on the device for an address and a size in the memory of a case.
BytesAt = Callable[[int, int], Any]
#: Calls the function. Its outcome has the results, and none of the case's memory.
Work = Callable[[PlacedBuffers, BytesAt], Outcome]


class Launches(Struct):
    count: int = 0
    #: What the engine lacks for those that did not run.
    lacks: list[str] = []


class TorchDevice(ABC):
    device: DeviceName
    name: str
    remark: str
    tuning: Tuning
    #: Of the latest run.
    launches: Launches

    @abstractmethod
    def run(self, case: Case, setup: Setup, permissions: Sequence[Permission], poison: int, work: Work) -> Outcome:
        """`poison` picks what empty tensors hold."""

    def with_a_gpu(self) -> AbstractContextManager:
        """For the user's code outside a case, as while it is imported."""
        return nullcontext()

    def on_the_cpu(self) -> AbstractContextManager:
        """For a reference."""
        return nullcontext()

    def versions(self) -> dict[str, str]:
        return {"torch": str(torch.__version__), "triton": triton.__version__, "device": self.name}
