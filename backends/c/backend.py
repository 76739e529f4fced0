"""Builds many copy kernels at once and runs each at many sizes and addresses."""

import ctypes
import itertools
import struct
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from stridefuzz.backends.base import Backend
from stridefuzz.backends.c.emit import PRELUDE, kernel_source
from stridefuzz.backends.c.faults import fault
from stridefuzz.backends.c.plan import CopyKnobs, Kernel, Plan
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.repeat import Build, Repeater
from stridefuzz.backends.memory.runtime import function_address, runtime, unload
from stridefuzz.backends.reproducer.c import c_program
from stridefuzz.backends.toolchain.compiler import BuildError, host_compiler
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case

STAGE = "stage"
# A shrink tries the same few kernels again and again; a campaign never comes back to one.
_MOST_LIBRARIES = 64


class _Call(Struct):
    """A case as its kernel and the arguments that do not depend on placement."""

    kernel: Kernel
    #: The positions of dst, src and the stage among the case's buffers.
    slots: tuple[int, int, int]
    predicate: bytes
    numbers: tuple[int, ...]

    @classmethod
    def of(cls, case: Case) -> "_Call":
        copy, knobs = case.op, case.knobs.typed(CopyKnobs)
        assert isinstance(copy, Copy)
        src, dst = copy.src.layout, copy.dst.layout
        if src.sizes != dst.sizes or not src.sizes:
            raise BadInput(f"the c backend needs the same sizes in both layouts, not {src} and {dst}")
        source = case.buffer(copy.src.buffer)
        width = DTYPES[source.dtype].pattern.itemsize
        stage = case.buffer(STAGE) if knobs.staged else source
        if knobs.staged and (stage.role != "scratch" or stage.nbytes < 2 * width):
            raise BadInput(f"a staged copy needs {STAGE} to be scratch of {2 * width} bytes")
        if any(buffer.align < width for buffer in case.buffers):
            raise BadInput("the c backend needs each buffer aligned to its elements")
        names = [buffer.name for buffer in case.buffers]
        return cls(
            Kernel(DTYPES[source.dtype].bits, len(src.sizes), src.swizzle, dst.swizzle, bool(copy.predicate), knobs),
            (names.index(copy.dst.buffer), names.index(source.name), names.index(stage.name)),
            copy.predicate.encode(),
            (copy.dst.offset, copy.src.offset, len(copy.predicate), *src.sizes, *dst.strides, *src.strides),
        )


class CBackend(Backend):
    def __init__(self, planted: str | None) -> None:
        self._planted = planted
        self._compiler = host_compiler()
        runtime()
        self._libraries: list[ctypes.CDLL] = []
        self._repeater = Repeater()
        self._serial = itertools.count()
        self._entries: dict[Kernel, int | Refusal] = {}
        self._calls: dict[tuple, tuple[_Call, int | Refusal, ctypes.Array]] = {}

    def prepare(self, cases: Sequence[Case]) -> None:
        if len(self._libraries) > _MOST_LIBRARIES:
            for library in self._libraries:
                unload(library)
            self._libraries, self._entries = [], {}
        calls = {(case.op, case.buffers, case.knobs): _Call.of(case) for case in cases}
        levels: dict[str, list[Kernel]] = {}
        for kernel in dict.fromkeys(call.kernel for call in calls.values()):
            if kernel not in self._entries:
                levels.setdefault(kernel.knobs.opt, []).append(kernel)
        for level, kernels in levels.items():
            self._build(kernels, level)
        self._calls = {
            key: (call, self._entries[call.kernel], ctypes.create_string_buffer(call.predicate))
            for key, call in calls.items()
        }

    def run(self, case: Case, setup: Setup) -> Outcome | Refusal:
        call, entry, predicate = self._calls[case.op, case.buffers, case.knobs]
        if isinstance(entry, Refusal):
            return entry
        memory = GuardedMemory(case, setup)
        at = memory.addresses
        words = (*(at[slot] for slot in call.slots), ctypes.addressof(predicate), *call.numbers)
        arguments = struct.pack(f"{len(words)}q", *words)
        outcome = memory.call(entry, arguments)
        pointers = [(word, slot, 0) for word, slot in enumerate(call.slots)]
        self._latest = Build(entry, arguments, pointers, memory.rooms, outcome.regions)
        return self._repeater.complete(case, outcome)

    def repeat(self, cases: Sequence[Case], setup: Setup, passed: Outcome, counter: int) -> int:
        return self._repeater.repeat(cases, setup, [self._latest], counter)

    def reproducer(self, case: Case, expectation: Expectation) -> dict[str, str]:
        call = _Call.of(case)
        pointers = [*(f"{case.buffers[slot].name}_at" for slot in call.slots), f'"{call.predicate.decode()}"']
        arguments = ", ".join([*(f"(int64_t){pointer}" for pointer in pointers), *map(str, call.numbers)])
        heading = f"Build and run: cc -{call.kernel.knobs.opt} repro.c -o repro && ./repro"
        if self._planted:
            heading += f"\nThe kernel has the planted fault '{self._planted}'."
        statements = f"int64_t arguments[] = {{{arguments}}};\ncopy(arguments);"
        return {"repro.c": c_program(case, expectation, heading, self._source({"copy": call.kernel}), statements)}

    def versions(self) -> dict[str, str]:
        return {"cc": self._compiler.version}

    def _source(self, kernels: dict[str, Kernel]) -> str:
        plans = {name: fault.plant(self._planted, Plan.of(kernel)) for name, kernel in kernels.items()}
        return "\n".join([PRELUDE, *(kernel_source(name, plan) for name, plan in plans.items())])

    def _build(self, kernels: list[Kernel], level: str) -> None:
        named = {f"copy{number}": kernel for number, kernel in enumerate(kernels)}
        with tempfile.TemporaryDirectory() as folder:
            # The loader takes a path that it has seen before for the library that it had then.
            path = Path(folder, f"kernels{next(self._serial)}.so")
            try:
                self._compiler.shared_library(self._source(named), path, [f"-{level}", "-w", "-nostdlib"])
            except BuildError as error:
                if len(kernels) == 1:
                    self._entries[kernels[0]] = Refusal(error.headline())
                else:
                    self._build(kernels[: len(kernels) // 2], level)
                    self._build(kernels[len(kernels) // 2 :], level)
                return
            self._libraries.append(ctypes.CDLL(str(path)))
        for name, kernel in named.items():
            self._entries[kernel] = function_address(self._libraries[-1], name)
