"""Poisoned memory around the tensors on a device.

Operations put circular buffers and temporary tensors wherever memory is free, so a guard has to be allocated.
"""

from typing import Any, NamedTuple

import numpy as np

from stridefuzz.backends.tensix.tensor import NODE, ChipTensor, node_name
from stridefuzz.backends.ttnn.device import TtnnDevice
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.exchange import Region

_GUARD_BYTES = 512
_POISON_BYTES = 1 << 15


class _Guard(NamedTuple):
    name: str
    nodes: list[int]
    #: Holds on to the memory.
    allocation: Any
    poison: bytes


class Guards:
    """The guards of one run."""

    def __init__(self, device: TtnnDevice, seed: int, variant: int) -> None:
        self._device, self._seed, self._variant = device, seed, variant
        self._guards: list[_Guard] = []

    def make_room(self, tensor: ChipTensor, prefill: bytes) -> None:
        """Leaves a hole of the tensor's size between two guards, which is where the allocator will put it."""
        device, space = self._device, tensor.storage.space
        first, hole, last = (device.reserve(space, size) for size in (_GUARD_BYTES, tensor.bank_bytes, _GUARD_BYTES))
        device.write(device.nodes(tensor), hole.buffer_address(), prefill)
        for allocation in (first, last):
            side = "before" if allocation.buffer_address() < hole.buffer_address() else "after"
            nodes, slot = device.banks[space], len(self._guards)
            poison = np.resize(data.poison(self._seed, slot, _POISON_BYTES, self._variant), len(nodes) * _GUARD_BYTES)
            self._guards.append(_Guard(f"the guard {side} {tensor.name}", nodes, allocation, poison.tobytes()))
            device.write(nodes, allocation.buffer_address(), self._guards[-1].poison)
        hole.deallocate()

    def changed(self) -> list[Region]:
        """For each guard that has been written to, the first bank where it has."""
        regions = []
        for guard in self._guards:
            now = self._device.read(guard.nodes, guard.allocation.buffer_address(), _GUARD_BYTES)
            if now != guard.poison:
                bank = np.argmax(np.frombuffer(now, np.uint8) != np.frombuffer(guard.poison, np.uint8)) // _GUARD_BYTES
                part = slice(bank * _GUARD_BYTES, (bank + 1) * _GUARD_BYTES)
                name = f"{guard.name} in {node_name(self._device.chip, guard.nodes[bank] * NODE)}"
                regions.append(Region(name, guard.poison[part], now[part]))
        return regions
