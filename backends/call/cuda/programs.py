"""One built variant of a CUDA kernel or host function, loaded for the engine or for a card."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from stridefuzz.backends import watchdog
from stridefuzz.backends.call.c.library import KernelLibrary
from stridefuzz.backends.call.c.signature import Signature
from stridefuzz.backends.call.c.sites import users_line
from stridefuzz.backends.call.cuda.build import LIBRARY
from stridefuzz.backends.call.cuda.parameters import TYPES_BYTES, exported_signature, ptx_signature
from stridefuzz.backends.gpu.grid import Sizes
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.incidents import record_incident
from stridefuzz.backends.memory.permissions import Permission
from stridefuzz.backends.memory.runtime import function_address, last_frames, records, runtime, words
from stridefuzz.backends.ptx import engine
from stridefuzz.backends.ptx.errors import Unsupported
from stridefuzz.backends.ptx.module import PtxKernel, PtxModule
from stridefuzz.backends.toolchain.cache import CacheEntry
from stridefuzz.oracles.case.errors import BadInput, unknown
from stridefuzz.oracles.case.exchange import Incident, Kind, Outcome, Refusal

if TYPE_CHECKING:
    from stridefuzz.backends.gpu.card import CardKernel

# For reading PTX and compiling its instructions, which is no part of the kernel's time.
_SECONDS_TO_PREPARE = 120.0
_MakeReady = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)


class CudaCall(Struct):
    parameters: list[bytes]
    #: Of a `__global__` function.
    grid: Sizes = (1, 1, 1)
    block: Sizes = (1, 1, 1)
    shared: int = 0
    #: The address and the content of each struct, string or tuple that a parameter points to.
    blocks: Sequence[tuple[int, bytes]] = ()

    def fill_blocks(self) -> list[bytes]:
        """Gives the parameters."""
        for address, content in self.blocks:
            ctypes.memmove(address, content, len(content))
        return self.parameters


class CudaProgram(ABC):
    signature: Signature

    @abstractmethod
    def on_engine(
        self, call: CudaCall, memory: GuardedMemory, permissions: Sequence[Permission], run: engine.Run
    ) -> Outcome:
        """Raises `Unsupported` and `Damaged`."""

    @abstractmethod
    def on_card(self, call: CudaCall) -> Refusal | Incident | None:
        """Starts the work."""

    def returned(self) -> int | np.generic | None:
        """By the latest call."""
        return None


class DeviceFunction(CudaProgram):
    def __init__(self, module: PtxModule, name: str, signature: Signature, image: bytes) -> None:
        """`image` is what a card loads."""
        self._module, self.name, self.signature, self._image = module, name, signature, image

    @classmethod
    def exported(cls, module: PtxModule, symbol: str, image: bytes) -> "DeviceFunction":
        """From the PTX of a source that export.cuh has followed."""
        variables, functions = module.source.variables, module.source.functions
        name = "".join(variables["sf_kernel"].initial)
        if name not in functions or not functions[name].is_entry:
            raise BadInput(f"{symbol} is no __global__ function; a host function takes neither grid nor block")
        return cls(module, name, exported_signature(symbol, bytes(map(int, variables["sf_types"].initial))), image)

    @classmethod
    def named(cls, module: PtxModule, name: str, image: bytes) -> "DeviceFunction":
        """By an entry's name, or by a part of it that no other has, since most compilers mangle names."""
        entries = {each.name: each for each in module.source.functions.values() if each.is_entry and each.body}
        found = [entries[name]] if name in entries else [each for each in entries.values() if name in each.name]
        if len(found) != 1:
            raise unknown("entry", name, entries)
        return cls(module, found[0].name, ptx_signature(found[0]), image)

    @property
    def kernel(self) -> PtxKernel:
        return self._module.kernel(self.name)

    @cached_property
    def loaded(self) -> "CardKernel":
        from stridefuzz.backends.gpu.card import CardKernel

        return CardKernel(self._image, self.name)

    def on_engine(
        self, call: CudaCall, memory: GuardedMemory, permissions: Sequence[Permission], run: engine.Run
    ) -> Outcome:
        kernel = self.kernel
        launch = engine.launch_words(kernel, call.grid, call.block, call.shared)
        return engine.run(engine.EngineCall(*launch, memory, permissions, run, lambda: kernel.give(call.fill_blocks())))

    def on_card(self, call: CudaCall) -> Refusal | Incident | None:
        return self.loaded.launch(call.grid, call.block, call.shared, call.fill_blocks())


class HostFunction(CudaProgram):
    def __init__(self, entry: CacheEntry, symbol: str, home: Path) -> None:
        self._entry, self._library, self._home = entry, KernelLibrary(entry.folder / LIBRARY, symbol), home
        library = ctypes.CDLL(str(self._library.path), handle=self._library.loaded.handle)
        self.signature = exported_signature(symbol, bytes((ctypes.c_char * TYPES_BYTES).in_dll(library, "sf_types")))
        self._invoke, self._result = function_address(library, "sf_invoke"), ctypes.c_uint64()
        self._parameters = [ctypes.create_string_buffer(max(each.size, 8)) for each in self.signature.parameters]
        self._words = words(*map(ctypes.addressof, (self._result, *self._parameters)))
        self._modules: dict[int, PtxModule] = {}
        self._error: Exception | None = None
        if hasattr(library, "sf_is_kernel"):
            if library.sf_is_kernel(ctypes.c_void_p.in_dll(library, "sf_kernel")):
                raise BadInput(f"{symbol} is a __global__ function, so sf.CUDA needs its grid and block")
            self._callback = _MakeReady(self._make_ready)
            ctypes.c_void_p.in_dll(library, "sf_make_ready").value = ctypes.cast(self._callback, ctypes.c_void_p).value

    def on_engine(
        self, call: CudaCall, memory: GuardedMemory, permissions: Sequence[Permission], run: engine.Run
    ) -> Outcome:
        self._error = None
        give = partial(self._give, call)
        try:
            outcome = engine.run(
                engine.EngineCall(self._invoke, self._words, memory, permissions, run, give, self._place)
            )
        except Unsupported as error:
            raise self._error or error from None
        for at, event in enumerate(outcome.events):
            if isinstance(event, Incident) and event.kind == Kind.CRASH and not event.where:
                outcome.events[at] = Incident(
                    event.kind, event.text, where=self._line(last_frames()), reason=event.reason
                )
        return outcome

    def on_card(self, call: CudaCall) -> Refusal | Incident | None:
        self._give(call)
        logged = records(runtime().sf_call(self._invoke, self._words))
        return record_incident(logged[-1]) if logged else None

    def returned(self) -> int | np.generic | None:
        return self.signature.returns.value(bytes(self._result))

    def _give(self, call: CudaCall) -> None:
        for place, value in zip(self._parameters, call.fill_blocks(), strict=True):
            place.raw = value

    def _make_ready(self, ptx: int, name: bytes) -> int | None:
        watchdog.restart(_SECONDS_TO_PREPARE)
        try:
            if ptx not in self._modules:
                self._modules[ptx] = PtxModule(ctypes.string_at(ptx).decode(errors="replace"), self._home / "nvcc.ptx")
            module, symbol = self._modules[ptx], name.decode()
            variable = module.source.variables.get(symbol)
            return module.address_of(variable) if variable else module.kernel(symbol).address
        except Exception as error:
            # It cannot pass through the host's code.
            self._error = error
            return None
        finally:
            watchdog.restart()

    def _place(self, return_address: int) -> tuple[str, str]:
        return self._line([return_address]), ""

    def _line(self, frames: Sequence[int]) -> str:
        watchdog.restart(_SECONDS_TO_PREPARE)
        return users_line(self._library.path, self._library.offsets(frames))
