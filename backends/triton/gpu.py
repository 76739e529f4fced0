"""Runs launches compiled, on an NVIDIA GPU. This file has not yet run on hardware.

All buffers lie in one allocation, between poisoned red zones, which is written and read back whole.
"""

import ctypes
import os
import sys
from collections.abc import Sequence
from ctypes import byref, c_size_t, c_uint64
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
import triton
from msgspec.structs import replace

from stridefuzz.backends.gpu.tensor import PlacedBuffers
from stridefuzz.backends.memory.layout import MemoryBlock, between_red_zones
from stridefuzz.backends.memory.permissions import Permission
from stridefuzz.backends.triton.device import Device
from stridefuzz.backends.triton.launch import DoesNotCompile, TritonLaunch
from stridefuzz.oracles.case.buffer import PAGE
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Outcome, Region, Setup
from stridefuzz.oracles.case.model import Case

# On each side of each buffer. A block that lacks its mask rarely reaches further.
_RED_ZONE = 16 * PAGE


def is_present() -> bool:
    return triton.backends.backends["nvidia"].driver.is_active()


class CudaError(Untested):
    pass


class Cuda:
    """The few calls of CUDA's driver API that are needed, in the context that Triton launches in."""

    def __init__(self, library: str = "libcuda.so.1") -> None:
        self._library = ctypes.CDLL(library)
        device, context, name = ctypes.c_int(), ctypes.c_void_p(), ctypes.create_string_buffer(256)
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxSetCurrent", context)
        self.call("cuDeviceGetName", name, len(name), device)
        self.name = name.value.decode()

    def call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._library, function)(*arguments):
            name = ctypes.c_char_p(b"an unknown error")
            self._library.cuGetErrorName(status, byref(name))
            raise CudaError(f"{function} failed with {(name.value or b'').decode()}")


class _Allocation:
    """Device memory that is kept, and grows when more is needed."""

    def __init__(self, cuda: Cuda) -> None:
        self._cuda, self._address, self._size = cuda, c_uint64(), 0

    def reserve(self, size: int) -> int:
        """The address, at a page boundary, of `size` bytes."""
        if size + PAGE > self._size:
            if self._size:
                self._cuda.call("cuMemFree_v2", self._address)
            self._size = 2 * (size + PAGE)
            self._cuda.call("cuMemAlloc_v2", byref(self._address), c_size_t(self._size))
        return -(-self._address.value // PAGE) * PAGE


def device_blocks(case: Case) -> dict[str, MemoryBlock]:
    """Each address is the same modulo a page as on the interpreter."""
    return {each.name: between_red_zones(each, at, _RED_ZONE, _RED_ZONE, PAGE) for each, at in case.placed()}


class DeviceMemory:
    """The host's image of the allocation."""

    def __init__(self, case: Case, setup: Setup, allocation: _Allocation) -> None:
        #: For each buffer: where its block starts in the image, and what that starts as.
        self._parts: list[tuple[int, Region]] = []
        self._buffers, size = case.buffers, 0
        for slot, (name, block) in enumerate(device_blocks(case).items()):
            before = block.filled(setup.initial[name], case.seed, slot, setup.poison)
            self._parts.append((size, Region(name, before, before, block.start)))
            size += block.size
        self.image = np.frombuffer(bytearray().join(region.before for _, region in self._parts), np.uint8)
        self.address = allocation.reserve(size)
        self.addresses = [self.address + at + region.start for at, region in self._parts]

    def array(self, slot: int) -> np.ndarray:
        return self.image[self.addresses[slot] - self.address :][: self._buffers[slot].nbytes]

    def regions(self) -> list[Region]:
        return [replace(each, after=self.image[at : at + len(each.before)].tobytes()) for at, each in self._parts]


class Gpu(Device):
    def __init__(self, cuda: Cuda) -> None:
        self._cuda, self._buffers, self._scratch = cuda, _Allocation(cuda), _Allocation(cuda)
        self.name = cuda.name
        self.remark = (
            f"Ran compiled, on a GPU ({cuda.name}). A stray load shows there only if its value is used; "
            "STRIDEFUZZ_DEVICE=interpreter checks each access and names its line."
        )

    def place(self, case: Case, setup: Setup) -> DeviceMemory:
        return DeviceMemory(case, setup, self._buffers)

    def compile(self, launch: TritonLaunch) -> None:
        try:
            # Indexing by a grid loads the kernel, which is what finds that it does not fit the card.
            launch.kernel.warmup(grid=launch.grid, **launch.values)[1, 1, 1]
        except Exception as error:
            raise DoesNotCompile.of(error) from error

    def run(self, launch: TritonLaunch, memory: PlacedBuffers, permissions: Sequence[Permission]) -> Outcome:
        assert isinstance(memory, DeviceMemory)
        host, device, size = (
            ctypes.c_void_p(memory.image.ctypes.data),
            c_uint64(memory.address),
            c_size_t(memory.image.size),
        )
        triton.set_allocator(self._allocate_scratch)
        self._cuda.call("cuMemcpyHtoD_v2", device, host, size)
        # The copy may still be under way, and torch may launch on a stream that does not wait for it.
        self._cuda.call("cuCtxSynchronize")
        try:
            launch.kernel[launch.grid](**launch.values)
            self._cuda.call("cuCtxSynchronize")
        except (RuntimeError, CudaError) as error:
            _end_worker(error)
        self._cuda.call("cuMemcpyDtoH_v2", host, device, size)
        return Outcome(memory.regions(), [])

    def _allocate_scratch(self, size: int, alignment: int, stream: int | None) -> SimpleNamespace:
        """For tensor descriptors that a kernel makes."""
        address = self._scratch.reserve(size)
        return SimpleNamespace(data_ptr=lambda: address)


def _end_worker(error: Exception) -> NoReturn:
    """After a fault, CUDA serves this process no more. Its parent charges the death to the case."""
    print(f"device error: {error}", file=sys.stderr, flush=True)
    os._exit(1)
