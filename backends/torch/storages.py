"""Shows the engine the memory that torch has allocated."""

import weakref
from functools import cache
from itertools import cycle
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.backends.ptx.library import NativeArea, core
from stridefuzz.backends.torch.device import ALIGNMENT
from stridefuzz.oracles.case.exchange import Access, Incident, Kind

# Kernels see each storage at an address of its own, far from any other and from all that the process has mapped.
_FIRST, _END, _SPACING = 1 << 56, 1 << 59, (1 << 41) + (75 << 20)
_starts = cycle(range(_FIRST, _END, _SPACING))
# The engine's records point to these.
_name = cache(lambda parameter: f"the tensor {parameter}".encode())


class _Place(Struct):
    address: int
    size: int
    parameter: str = "behind a pointer"
    #: Of an element.
    width: int = 1
    is_freed: bool = False


#: By their `_starts`. One that is freed stays until the next case, for the reports of this one.
_places: dict[int, _Place] = {}


class _Lease:
    """Lasts as long as its storage, so that a pointer to a tensor that is gone leads to freed memory."""

    def __init__(self, storage: Any) -> None:
        self.memory = pointer, size = storage.data_ptr(), storage.nbytes()
        start = next(start for start in _starts if start not in _places)
        # torch's own allocations are aligned to 64 bytes on a CPU, and to more on a GPU.
        self.place = place = _places[start] = _Place(start + pointer % (ALIGNMENT // 8), size)
        self.area = NativeArea.from_address(core().ptx_adopt(place.address, size, pointer, _name(place.parameter)))
        weakref.finalize(self, _free, place).atexit = False


def _free(place: _Place) -> None:
    core().ptx_free(place.address)
    place.is_freed = True


def forget_freed() -> None:
    for start in [start for start, place in list(_places.items()) if place.is_freed]:
        del _places[start]


def mark_as_buffer(storage: Any) -> None:
    """It lies in the memory of a case, which the engine knows at its true address."""
    storage.is_buffer = True


def address_of(tensor: Any, parameter: str = "") -> int:
    """As a kernel sees it. Reports call the tensor by the `parameter` that it was last given as."""
    storage = tensor.untyped_storage()
    if hasattr(storage, "is_buffer") or not (pointer := storage.data_ptr()):
        return tensor.data_ptr()
    lease = getattr(storage, "lease", None)
    if lease is None or lease.memory != (pointer, storage.nbytes()):
        lease = storage.lease = _Lease(storage)
    if parameter:
        lease.area.name, lease.place.parameter, lease.place.width = _name(parameter), parameter, tensor.element_size()
    return lease.place.address + tensor.data_ptr() - pointer


def far_stray(access: Access) -> Access | Incident:
    """For one that is near no buffer, and has its address for an offset: from which tensor it has strayed."""
    place = _places.get(_FIRST + round((access.offset - _FIRST) / _SPACING) * _SPACING)
    if place is None:
        return replace(access, offset=0)
    offset, name = access.offset - place.address, _name(place.parameter).decode()
    side = f"{-offset:,} bytes before the start" if offset < 0 else f"{offset - place.size:,} bytes past the end"
    text = f"a {'write' if access.is_write else 'read'} of {access.size:,} bytes lies {side} of {name}"
    if offset < 0 <= offset + (place.width << 32) < place.size:
        text += f": an offset of {offset // place.width + (1 << 32):,} elements wrapped at 32 bits (int32)"
    return Incident(Kind.OVERRUN if access.is_write else Kind.OVERREAD, text, "", access.where, access.site)
