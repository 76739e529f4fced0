"""Puts the tensors that TVM's virtual machine allocates, results and intermediates alike, between red zones."""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any

import numpy as np
import tvm

from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.exchange import Incident, Kind

_RED_ZONE, _ALIGN = 4096, 64
# Keeps this poison apart from that of the case's buffers.
_FIRST_SLOT = 300


class GuardedAllocator:
    """Serves the virtual machines that are made after it. Tensors share memory just as TVM has planned."""

    def __init__(self) -> None:
        self._seed = self._variant = 0
        self._is_wide = False
        #: Each block of the latest run, with what it started as and the size of its red zones.
        self._blocks: list[tuple[np.ndarray, np.ndarray, int]] = []
        hooks: dict[str, Callable[..., Any]] = {"alloc_storage": self._alloc_storage, "alloc_tensor": view}
        for name, hook in hooks.items():
            tvm.register_global_func(f"vm.builtin.{name}", hook, override=True)

    def begin(self, seed: int, variant: int, *, is_wide: bool) -> None:
        """Blocks start as poison throughout, so an element that nothing writes shows.

        Wide red zones hold all that indices which are off by a whole axis can reach.
        """
        self._seed, self._variant, self._is_wide, self._blocks = seed, variant, is_wide, []

    def overruns(self) -> Iterator[Incident]:
        for block, poison, margin in self._blocks:
            size = block.size - 2 * margin
            for side, zone in (("before", slice(margin)), ("past the end of", slice(-margin, None))):
                if changed := np.count_nonzero(block[zone] != poison[zone]):
                    text = f"{changed:,} bytes written {side} a tensor that TVM allocated ({size:,} bytes long)"
                    yield Incident(Kind.OVERRUN, text)

    def _alloc_storage(self, _vm: object, shape: Any, _device: int, dtype: str, *_scope: str) -> Any:
        size = prod(shape) * tvm.DataType(dtype).itemsize
        margin = _RED_ZONE * (1 + self._is_wide * (3 * size // _RED_ZONE + 1))
        size += 2 * margin
        poison = data.poison(self._seed, _FIRST_SLOT + len(self._blocks), size, self._variant)
        block = np.empty(size + _ALIGN, np.uint8)
        block = block[-block.ctypes.data % _ALIGN :][:size]
        block[:] = poison
        self._blocks.append((block, poison, margin))
        return tvm.runtime.from_dlpack(block[margin:-margin])


def view(storage: Any, offset: int, shape: Any, dtype: str, *_scope: str) -> Any:
    """Our one use of a private name of TVM's, which is why pyproject.toml bounds its release from above."""
    return storage._create_view(shape, dtype, offset)
