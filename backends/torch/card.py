"""Runs a function of torch tensors on an NVIDIA GPU. This file has run only on the mock one."""

import mmap
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import triton
from torch.overrides import TorchFunctionMode, redispatch_function

from stridefuzz.backends import watchdog
from stridefuzz.backends.gpu.choice import on_card
from stridefuzz.backends.memory.device import DeviceMemory
from stridefuzz.backends.memory.permissions import Permission
from stridefuzz.backends.torch.device import ALIGNMENT, Launches, TorchDevice, Work
from stridefuzz.backends.torch.errors import librarys_line
from stridefuzz.backends.torch.placing import EMPTY, EMPTY_STRIDED, REENTERING, is_custom, poison, poison_byte
from stridefuzz.backends.torch.tuning import Tuning
from stridefuzz.oracles.case.buffer import PAGE
from stridefuzz.oracles.case.exchange import Incident, Kind, Outcome, Setup
from stridefuzz.oracles.case.model import Case

_RED_ZONE = 128 * ALIGNMENT
_FILLED = {
    *(getattr(torch, name + suffix) for name in ("zeros", "ones", "full") for suffix in ("", "_like")),
    *(getattr(torch.Tensor, f"new_{name}") for name in ("zeros", "ones", "full")),
}
_ALLOCATING = EMPTY | EMPTY_STRIDED | _FILLED


class _Guarding(TorchFunctionMode):  # type: ignore[misc]
    """Puts what the function allocates between red zones."""

    def __init__(self) -> None:
        super().__init__()
        self.variant = 0
        #: The bytes of each allocation with its red zones, the byte that those hold, and the line that made it.
        self.blocks: list[tuple[Any, int, str]] = []

    def __torch_function__(self, function: Any, types: Any, arguments: tuple = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        if function in REENTERING or is_custom(function):
            with self:
                return redispatch_function(function, types, arguments, keywords)
        made = function(*arguments, **keywords)
        if function not in _ALLOCATING or not made.is_cuda or made.layout is not torch.strided or "out" in keywords:
            return made
        size, byte = made.untyped_storage().nbytes(), poison_byte(made.is_floating_point(), self.variant)
        block = torch.full((size + 2 * _RED_ZONE,), byte, dtype=torch.uint8, device=made.device)
        self.blocks.append((block, byte, librarys_line(reversed(list(traceback.walk_stack(sys._getframe()))))))
        guarded = torch.empty(0, dtype=made.dtype, device=made.device)
        guarded.set_(block.untyped_storage(), _RED_ZONE // made.element_size(), made.shape, made.stride())
        guarded = guarded.copy_(made.detach()) if function in _FILLED else poison(guarded, self.variant)
        return guarded.requires_grad_(made.requires_grad)

    def overruns(self) -> list[Incident]:
        found = []
        for block, byte, line in self.blocks:
            for side, zone in (("before the start", block[:_RED_ZONE]), ("past the end", block[-_RED_ZONE:])):
                if count := int((zone != byte).sum()):
                    text = f"{count:,} bytes written {side} of a tensor that the function allocates"
                    found.append(Incident(Kind.OVERRUN, text, where=line))
        return found


class OnCard(TorchDevice):
    device = "gpu"

    def __init__(self) -> None:
        self.name, self.tuning, self._guarding = torch.cuda.get_device_name(), Tuning(), _Guarding()
        # Nothing here keeps a function from its kernels.
        self.remark, self.launches = on_card(self.name), Launches(count=1)
        triton.compiler.compile = _as_a_build(triton.compiler.compile)

    def run(self, case: Case, setup: Setup, permissions: Sequence[Permission], poison: int, work: Work) -> Outcome:
        memory = DeviceMemory(case, setup, lambda size: 0)
        # The host's image has the alignment that the tensors will have.
        aligned = np.frombuffer(mmap.mmap(-1, memory.image.size + 1), np.uint8)[:-1]
        aligned[:], memory.image = memory.image, aligned
        image, host_address = torch.from_numpy(memory.image), memory.image.ctypes.data
        room = torch.empty(len(image) + PAGE, dtype=torch.uint8, device="cuda")
        block = room[-room.data_ptr() % PAGE :][: len(image)].copy_(image)
        self._guarding.variant, self._guarding.blocks = poison, []
        torch.cuda.manual_seed(0)
        try:
            outcome = work(memory, lambda address, size: block[address - host_address :][:size])
        finally:
            _end_worker_on_a_fault()
        image.copy_(block)
        outcome.regions[:0] = memory.regions()
        outcome.events += self._guarding.overruns()
        return outcome

    def with_a_gpu(self) -> Any:
        return self._guarding


def _as_a_build(compile_: Callable[..., Any]) -> Callable[..., Any]:
    def timed(*arguments: Any, **keywords: Any) -> Any:
        with watchdog.building():
            return compile_(*arguments, **keywords)

    return timed


def _end_worker_on_a_fault() -> None:
    """After one, CUDA serves this process no more. Its parent charges the death to the case."""
    try:
        torch.cuda.synchronize()
    except RuntimeError as error:
        print(f"device error: {error}", file=sys.stderr, flush=True)
        os._exit(1)
