"""Runs compiled functions on IREE's synchronous CPU device."""

import re
from collections.abc import Sequence
from typing import Any

import iree.runtime as rt
import numpy as np
from msgspec import Struct

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.program.iree.emit import element_code
from stridefuzz.backends.program.running import Result, run_program
from stridefuzz.oracles.case.exchange import Grounds, Outcome, Refusal, Region, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Program

_STATUS = re.compile(r"\b[A-Z_]{6,}; [^;\n]*")
# What the bindings make of a status.
_ERRORS = (RuntimeError, ValueError, IndexError)

#: Releases before 3.12 cannot use our memory, so they are given copies, with the red zone that follows each.
IMPORTS_MEMORY = hasattr(rt.HalAllocator, "import_host_allocation")


class Function(Struct):
    context: Any
    function: Any


class Runtime:
    def __init__(self) -> None:
        self._instance = rt.VmInstance()
        self._device = rt.get_device("local-sync")
        self._allocator = self._device.allocator
        self._hal = rt.create_hal_module(self._instance, self._device)
        self._memory_type = int(rt.MemoryType.DEVICE_LOCAL) | int(rt.MemoryType.HOST_VISIBLE)
        self._usage = int(rt.BufferUsage.DEFAULT) | int(rt.BufferUsage.MAPPING)

    def load(self, binary: bytes, names: Sequence[str]) -> list[Function] | Refusal:
        try:
            module = rt.VmModule.copy_buffer(self._instance, binary)
            context = rt.VmContext(self._instance, [self._hal, module])
        except _ERRORS as error:
            return _refusal(error)
        return [Function(context, module.lookup_function(name)) for name in names]

    def run(self, function: Function, case: Case[Program], setup: Setup, *, in_place: bool) -> Outcome:
        shapes, inputs = case.op.shapes, len(case.op.graph.inputs)
        memory = GuardedMemory(case, setup)
        slots = range(len(shapes) if in_place else inputs)
        copied = [] if IMPORTS_MEMORY else memory.regions()
        buffers = [self._copy(copied[slot]) if copied else self._import(memory.array(slot)) for slot in slots]
        arguments, results = rt.VmVariantList(len(buffers)), rt.VmVariantList(len(shapes) - inputs)
        for slot, buffer in enumerate(buffers):
            element = element_code(case.buffers[slot].dtype)
            arguments.push_ref(rt.HalBufferView(buffer, shapes[slot], element) if slot < inputs else buffer)

        def call() -> list[Result] | Refusal:
            try:
                function.context.invoke(function.function, arguments, results)
            except _ERRORS as error:
                return _refusal(error)
            views = (results.get_as_object(slot, rt.HalBufferView) for slot in range(len(results)))
            return [
                Result(tuple(view.shape), None if in_place else _read(view.get_buffer(), buffer.nbytes))
                for view, buffer in zip(views, case.buffers[inputs:], strict=True)
            ]

        outcome = run_program(case, memory, call)
        for region, buffer in zip(outcome.regions, buffers if copied else (), strict=False):
            region.after = region.before[: region.start] + _read(buffer, len(region.before) - region.start)
        return outcome

    def _import(self, array: np.ndarray) -> Any:
        return self._allocator.import_host_allocation(array, self._memory_type, self._usage)

    def _copy(self, region: Region) -> Any:
        content = np.frombuffer(region.before, np.uint8, offset=region.start)
        return self._allocator.allocate_buffer_copy(self._memory_type, self._usage, self._device, content)


def _read(buffer: Any, size: int) -> bytes:
    if not size:
        return b""
    mapping = buffer.map()
    try:
        return bytes(memoryview(mapping))[:size]
    except TypeError:
        # The oldest releases have only this way, which in some later ones leaks the buffer.
        return mapping.asarray([size], np.dtype(np.uint8)).tobytes()


def _refusal(error: Exception) -> Refusal:
    status = _STATUS.search(str(error))
    return Refusal(f"the runtime says {status[0] if status else 'no'}\n{error}", Grounds.ERROR)
