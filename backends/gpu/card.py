"""Runs kernels on an NVIDIA GPU. This file has run only against a stand-in for the driver."""

import ctypes
import os
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from cuda.bindings import driver

from stridefuzz.backends.gpu.choice import on_card
from stridefuzz.backends.gpu.grid import Sizes
from stridefuzz.backends.gpu.tensor_map import TensorMap
from stridefuzz.backends.memory.device import DeviceMemory
from stridefuzz.oracles.case.buffer import PAGE
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Incident, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case

_ATTRIBUTE = driver.CUdevice_attribute
_DYNAMIC_SHARED = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
_REFUSALS = (driver.CUresult.CUDA_ERROR_INVALID_VALUE, driver.CUresult.CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)
# The types of elements that PTX numbers otherwise.
_DRIVERS_TYPES, _TENSOR_MAP_BYTES = {8: 10, 9: 8, 10: 9}, 128


def _call(name: str, *arguments: Any) -> Any:
    status, *results = getattr(driver, name)(*arguments)
    if status:
        raise Untested(f"{name} failed with {status.name}")
    return results[0] if results else None


class Room:
    """Device memory that is kept, and grows when more is needed. It is managed, so host code may touch it too."""

    def __init__(self) -> None:
        self._address = self._size = 0

    def reserve(self, size: int) -> int:
        """The address, at a page boundary, of `size` bytes."""
        if size + PAGE > self._size:
            if self._size:
                _call("cuMemFree", self._address)
            self._size = 2 * (size + PAGE)
            self._address = int(
                _call("cuMemAllocManaged", self._size, driver.CUmemAttach_flags.CU_MEM_ATTACH_GLOBAL.value)
            )
        return -(-self._address // PAGE) * PAGE


class CardKernel:
    def __init__(self, image: bytes, name: str) -> None:
        """`image` is a cubin or PTX."""
        module = _call("cuModuleLoadData", image + b"\0")
        weakref.finalize(self, driver.cuModuleUnload, module).atexit = False
        self._function = _call("cuModuleGetFunction", module, name.encode())

    def launch(self, grid: Sizes, block: Sizes, shared: int, parameters: Sequence[bytes]) -> Refusal | None:
        values = [ctypes.create_string_buffer(each, len(each)) for each in parameters]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        *sizes, shared = (min(size, (1 << 31) - 1) for size in (*grid, *block, shared))
        (status,) = driver.cuFuncSetAttribute(self._function, _DYNAMIC_SHARED, shared)
        if not status:
            (status,) = driver.cuLaunchKernel(self._function, *sizes, shared, 0, ctypes.addressof(pointers), 0)
        if status in _REFUSALS:
            return Refusal(f"the card refuses a grid of {grid}, a block of {block} and {shared} bytes of shared memory")
        _end_worker_on(status)
        return None


class Card:
    """The first one, in the context that CUDA's runtime uses too."""

    def __init__(self) -> None:
        _call("cuInit", 0)
        device = _call("cuDeviceGet", 0)
        _call("cuCtxSetCurrent", _call("cuDevicePrimaryCtxRetain", device))
        self.name = _call("cuDeviceGetName", 256, device).partition(b"\0")[0].decode()
        major, minor, self.most_shared = (
            _call("cuDeviceGetAttribute", getattr(_ATTRIBUTE, f"CU_DEVICE_ATTRIBUTE_{name}"), device)
            for name in ("COMPUTE_CAPABILITY_MAJOR", "COMPUTE_CAPABILITY_MINOR", "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        )
        self.capability = 10 * major + minor
        self.remark = on_card(self.name)
        self._buffers = Room()

    def place(self, case: Case, setup: Setup) -> DeviceMemory:
        return DeviceMemory(case, setup, self._buffers.reserve)

    def encode(self, given: TensorMap) -> bytes:
        encoded = _call(
            "cuTensorMapEncodeTiled",
            driver.CUtensorMapDataType(_DRIVERS_TYPES.get(given.element, given.element)),
            len(given.sizes),
            given.address,
            [driver.cuuint64_t(each) for each in given.sizes],
            [driver.cuuint64_t(each) for each in (*given.strides, 0)],
            [driver.cuuint32_t(each) for each in given.box],
            [driver.cuuint32_t(1) for _ in given.box],
            driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
            driver.CUtensorMapSwizzle(given.swizzle),
            driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            driver.CUtensorMapFloatOOBfill(given.fills_with_nan),
        )
        return ctypes.string_at(encoded.getPtr(), _TENSOR_MAP_BYTES)

    def run(self, memory: DeviceMemory, work: Callable[[], Refusal | Incident | None]) -> Outcome:
        """On the memory of the latest `place`."""
        _call("cuMemcpyHtoD", memory.address, memory.image.ctypes.data, memory.image.size)
        # The copy may still be under way, and the work may go to a stream that does not wait for it.
        _call("cuCtxSynchronize")
        ending = work()
        _end_worker_on(*driver.cuCtxSynchronize())
        _call("cuMemcpyDtoH", memory.image.ctypes.data, memory.address, memory.image.size)
        outcome = Outcome.of(ending) if ending else Outcome([], [])
        outcome.regions = memory.regions()
        return outcome


def _end_worker_on(status: Any) -> None:
    """After a fault, CUDA serves this process no more. Its parent charges the death to the case."""
    if status:
        print(f"device error: {status.name}", file=sys.stderr, flush=True)
        os._exit(1)
