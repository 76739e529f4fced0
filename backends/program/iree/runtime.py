"""Runs compiled functions on IREE's synchronous CPU device."""

import re
from collections.abc import Sequence
from typing import Any

import iree.runtime as rt
import numpy as np
from msgspec import Struct

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.program.iree.emit import element_code
from stridefuzz.backends.program.running import Port, Ports, Result, run_program
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput, unknown
from stridefuzz.oracles.case.exchange import Grounds, Outcome, Refusal, Region, Setup
from stridefuzz.oracles.case.model import Case

_STATUS = re.compile(r"\b[A-Z_]{6,}; [^;\n]*")
# What the bindings make of a status.
_ERRORS = (RuntimeError, ValueError, IndexError)

#: Releases before 3.12 cannot use our memory, so they are given copies, with the red zone that follows each.
IMPORTS_MEMORY = hasattr(rt.HalAllocator, "import_host_allocation")
ON_COPIES = "this IREE runs on copies of our buffers: reads out of bounds, and writes before a buffer, go unseen"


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
        public = [name for name in module.function_names if not name.startswith("__") and "$" not in name]
        if missing := [name for name in names if name not in public]:
            raise unknown("function", missing[0], public)
        return [Function(context, module.lookup_function(name)) for name in names]

    def run(self, function: Function, case: Case, setup: Setup, ports: Ports, *, in_place: bool = False) -> Outcome:
        """With `in_place`, the function also takes a buffer for each result."""
        memory = GuardedMemory(case, setup)
        copied = [] if IMPORTS_MEMORY else memory.regions()
        passed = [each for each in (*ports.arguments, *(ports.results if in_place else ())) if isinstance(each, Port)]
        buffers = {
            port.slot: self._copy(copied[port.slot]) if copied else self._import(memory.array(port.slot))
            for port in passed
        }
        arguments, results = rt.VmVariantList(len(passed)), rt.VmVariantList(len(ports.results))
        for argument in ports.arguments:
            if isinstance(argument, Port):
                element = element_code(case.buffers[argument.slot].dtype)
                arguments.push_ref(rt.HalBufferView(buffers[argument.slot], argument.shape, element))
            else:
                (arguments.push_float if isinstance(argument, float) else arguments.push_int)(argument)
        for port in ports.results if in_place else ():
            arguments.push_ref(buffers[port.slot])

        def call() -> list[Result] | Refusal:
            try:
                function.context.invoke(function.function, arguments, results)
            except _ERRORS as error:
                return _refusal(error)
            if len(results) != len(ports.results):
                raise BadInput(
                    f"it has {len(results)} results, but the draw function gives {len(ports.results)} outputs"
                )
            views = (results.get_as_object(slot, rt.HalBufferView) for slot in range(len(results)))
            return [
                _result(view, case.buffers[port.slot], is_read=not in_place)
                for view, port in zip(views, ports.results, strict=True)
            ]

        outcome = run_program(ports, memory, call)
        for slot, buffer in buffers.items() if copied else ():
            region = outcome.regions[slot]
            region.after = region.before[: region.start] + _read(buffer, len(region.before) - region.start)
        return outcome

    def _import(self, array: np.ndarray) -> Any:
        return self._allocator.import_host_allocation(array, self._memory_type, self._usage)

    def _copy(self, region: Region) -> Any:
        content = np.frombuffer(region.before, np.uint8, offset=region.start)
        return self._allocator.allocate_buffer_copy(self._memory_type, self._usage, self._device, content)


def _result(view: Any, buffer: Buffer, *, is_read: bool) -> Result:
    if is_read and (bits := int(view.element_type) & 0xFF) != DTYPES[buffer.dtype].bits:
        raise BadInput(f"its result has elements of {bits} bits, but the output {buffer.name} is of {buffer.dtype}")
    return Result(tuple(view.shape), _read(view.get_buffer(), buffer.nbytes) if is_read else None)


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
