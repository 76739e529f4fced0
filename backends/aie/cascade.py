"""Connects a C kernel's `get_scd` and `put_mcd` to the cascades of its core."""

import ctypes
import re
from dataclasses import replace

from stridefuzz.backends.aie.problems import Unreadable
from stridefuzz.backends.aie.simulator.cores import CascadeEmpty, CoreAgent
from stridefuzz.backends.call.c.sources import Sources
from stridefuzz.backends.call.c.variant import Variant

_HEADER = "-includesf_aie/cascade.h"
_INTRINSIC = re.compile(r"\b(?:get_scd|put_mcd)")
_MOST_BYTES = 1 << 22


def with_cascades(sources: Sources) -> Sources:
    """Only a kernel within a design has anything to send to."""
    if sources.dialect and any(_INTRINSIC.search(file.read_text(errors="replace")) for file in sources.files):
        return replace(sources, flags=(*sources.flags, _HEADER))
    return sources


class _Port(ctypes.Structure):
    """As in sf_aie/cascade.h. `used` goes on counting beyond `size`."""

    _fields_ = (("bytes", ctypes.c_void_p), ("size", ctypes.c_size_t), ("used", ctypes.c_size_t))


class CascadePorts:
    def __init__(self, name: str, addresses: list[int]) -> None:
        """`addresses` has that of the pointer `sf_cascade` in each build of the kernel."""
        self._name, self._addresses, self._ports = name, addresses, (_Port * 2)()
        self._received, self._sent = ctypes.create_string_buffer(0), ctypes.create_string_buffer(_MOST_BYTES)

    @classmethod
    def of(cls, name: str, variant: Variant) -> "CascadePorts | None":
        addresses = variant.addresses_of("sf_cascade")
        return cls(name, addresses) if addresses else None

    def load(self, core: CoreAgent) -> None:
        cascade = core.array.cascades.get(core.tile)
        content = bytes(cascade.content) if cascade else b""
        self._received = ctypes.create_string_buffer(content, len(content))

    def rewind(self) -> None:
        """Before each run of the kernel, of which one call may take several."""
        for side, memory in enumerate((self._received, self._sent)):
            self._ports[side] = _Port(ctypes.addressof(memory), len(memory), 0)
        for address in self._addresses:
            ctypes.c_void_p.from_address(address).value = ctypes.addressof(self._ports)

    def require_data(self, core: CoreAgent, line: int) -> None:
        if self._ports[0].used > self._ports[0].size:
            if core.tile not in core.array.cascades:
                raise Unreadable(f"@{self._name} reads a cascade, but no aie.cascade_flow leads to {core.tile}", line)
            raise CascadeEmpty

    def commit(self, core: CoreAgent, line: int) -> None:
        array, taken, sent = core.array, self._ports[0].used, self._ports[1].used
        if taken:
            del array.cascades[core.tile].content[:taken]
        if not sent:
            return
        if core.tile not in array.design.cascades:
            raise Unreadable(f"@{self._name} writes a cascade, but no aie.cascade_flow leaves {core.tile}", line)
        cascade = array.cascades[array.design.cascades[core.tile]]
        if sent > _MOST_BYTES:
            raise Unreadable(f"@{self._name} sends more than the limit of {_MOST_BYTES >> 20} MiB on its cascade", line)
        cascade.content += ctypes.string_at(self._sent, sent)
        array.ready += cascade.waiters
        cascade.waiters.clear()
