"""Shows the engine the memory that torch has allocated."""

import weakref
from functools import cache
from itertools import cycle
from typing import Any

from stridefuzz.backends.ptx.library import NativeArea, core
from stridefuzz.backends.torch.device import ALIGNMENT

# Kernels see each storage at an address of its own, far from any other and from all that the process has mapped.
_FIRST, _END, _SPACING = 1 << 56, 1 << 59, (1 << 41) + (75 << 20)
_starts = cycle(range(_FIRST, _END, _SPACING))
_in_use: set[int] = set()
# The engine's records point to these.
_name = cache(lambda parameter: f"the tensor {parameter}".encode())


class _Lease:
    """Lasts as long as its storage, so that a pointer to a tensor that is gone leads to freed memory."""

    def __init__(self, storage: Any) -> None:
        self.place = pointer, size = storage.data_ptr(), storage.nbytes()
        start = next(start for start in _starts if start not in _in_use)
        # torch's own allocations are aligned to 64 bytes on a CPU, and to more on a GPU.
        self.address = start + pointer % (ALIGNMENT // 8)
        self.area = NativeArea.from_address(core().ptx_adopt(self.address, size, pointer, _name("behind a pointer")))
        _in_use.add(start)
        weakref.finalize(self, _end, start, self.address).atexit = False


def _end(start: int, address: int) -> None:
    core().ptx_free(address)
    _in_use.discard(start)


def mark_as_buffer(storage: Any) -> None:
    """It lies in the memory of a case, which the engine knows at its true address."""
    storage.is_buffer = True


def address_of(tensor: Any, parameter: str = "") -> int:
    """As a kernel sees it. Reports call the tensor by the `parameter` that it was last given as."""
    storage = tensor.untyped_storage()
    if hasattr(storage, "is_buffer") or not (pointer := storage.data_ptr()):
        return tensor.data_ptr()
    lease = getattr(storage, "lease", None)
    if lease is None or lease.place != (pointer, storage.nbytes()):
        lease = storage.lease = _Lease(storage)
    if parameter:
        lease.area.name = _name(parameter)
    return lease.address + tensor.data_ptr() - pointer
