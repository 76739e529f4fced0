"""What the calls need besides ttnn. Reproducers hold a copy of this file, so it imports nothing of ours."""

import ctypes
from typing import Any

import numpy as np
import ttnn

UINT, BFLOAT = 1, 4
# In a DLTensor, after its pointer, its device and its rank.
_TYPE_CODE_AT = 20
_capsule_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_refusal(error: Exception) -> bool:
    """ttnn says no with TT_FATAL, TT_THROW or a ValueError. A kernel of its own that does not build is no refusal."""
    head = str(error).partition("backtrace:")[0]
    is_check = ("TT_FATAL" in head or "TT_THROW" in head) and "jit_build" not in head
    return is_check or isinstance(error, ValueError)


def sharded(space: str, strategy: str, first: tuple, last: tuple, shard: tuple, orientation: str) -> Any:
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(*first), ttnn.CoreCoord(*last))])
    spec = ttnn.ShardSpec(cores, shard, getattr(ttnn.ShardOrientation, orientation))
    return ttnn.MemoryConfig(getattr(ttnn.TensorMemoryLayout, strategy), getattr(ttnn.BufferType, space), spec)


def copied_to(device: Any, host_tensor: Any) -> Any:
    tensor = ttnn.allocate_tensor_on_device(host_tensor.spec, device)
    ttnn.copy_host_to_device_tensor(host_tensor, tensor)
    return tensor


class Retyped:
    """An array under another of DLPack's type codes. numpy has no bfloat16, and by way of float32 NaNs change."""

    def __init__(self, array: Any, code: int) -> None:
        self._array, self._code = array, code
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._array.__dlpack__()
        ctypes.c_uint8.from_address(_capsule_address(capsule, b"dltensor") + _TYPE_CODE_AT).value = self._code
        return capsule


def host_bytes(tensor: Any) -> np.ndarray:
    """The buffer of a tensor on the host, padding and all."""
    return np.from_dlpack(tensor.host_buffer().get_shard(ttnn.MeshCoordinate(0, 0)))


def read_back(tensor: Any) -> np.ndarray:
    """The bits of a tensor's elements."""
    array = tensor.cpu().to_numpy()
    if array.dtype == object:
        # A bfloat16 tensor comes as one DLPack object.
        array = np.from_dlpack(Retyped(array.item(), UINT))
    return array.view(f"u{array.itemsize}")
