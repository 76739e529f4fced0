"""Builds many copy kernels at once and runs each at many sizes and addresses."""

import ctypes
import itertools
import struct
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from stridefuzz.backends.base import Backend, Files, Retry, for_each_shape
from stridefuzz.backends.c.emit import PRELUDE, kernel_source
from stridefuzz.backends.c.faults import fault
from stridefuzz.backends.c.plan import CopyKernel, CopyKnobs, Plan
from stridefuzz.backends.memory import repeat
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.runtime import function_address, load_library
from stridefuzz.backends.reproducer.c import c_program
from stridefuzz.backends.toolchain.compiler import BuildError, host_compiler
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case

STAGE = "stage"
_SCRIPT = """\
#!/bin/sh
# Exits 1 on the bug.
cd "$(dirname "$0")" && ${{CC:-cc}} -{level} -w repro.c -o repro && ./repro || exit 1
"""


class _Call(Struct):
    """A case as its kernel and the arguments that do not depend on placement."""

    kernel: CopyKernel
    #: The positions of dst, src and the stage among the case's buffers.
    slots: tuple[int, int, int]
    predicate: bytes
    numbers: tuple[int, ...]

    @classmethod
    def of(cls, case: Case[Copy]) -> "_Call":
        copy, knobs = case.op, case.knobs.typed(CopyKnobs)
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
            CopyKernel(
                DTYPES[source.dtype].bits, len(src.sizes), src.swizzle, dst.swizzle, bool(copy.predicate), knobs
            ),
            (names.index(copy.dst.buffer), names.index(source.name), names.index(stage.name)),
            copy.predicate.encode(),
            (copy.dst.offset, copy.src.offset, len(copy.predicate), *src.sizes, *dst.strides, *src.strides),
        )


_call_of = for_each_shape(_Call.of)


class _Entry(Struct):
    address: int
    #: The code lives as long as this does.
    library: ctypes.CDLL


class CBackend(Backend[Copy, _Entry]):
    def __init__(self, planted: str | None) -> None:
        self._planted = planted
        self._compiler = host_compiler()
        self._serial = itertools.count()
        repeat.load()

    def kernel_of(self, case: Case[Copy]) -> CopyKernel:
        return _call_of(case).kernel

    def build(self, cases: Sequence[Case[Copy]]) -> list[_Entry | Refusal | Retry]:
        kernels = list(map(self.kernel_of, cases))
        built: dict[CopyKernel, _Entry | Refusal | Retry] = {}
        for level in dict.fromkeys(kernel.knobs.opt for kernel in kernels):
            built |= self._build([kernel for kernel in kernels if kernel.knobs.opt == level], level)
        return [built[kernel] for kernel in kernels]

    def run(self, built: _Entry, case: Case[Copy], setup: Setup) -> Outcome:
        call, memory = _call_of(case), GuardedMemory(case, setup)
        at, predicate = memory.addresses, ctypes.cast(call.predicate, ctypes.c_void_p).value  # type: ignore[arg-type]
        words = (*(at[slot] for slot in call.slots), predicate, *call.numbers)
        arguments = struct.pack(f"{len(words)}q", *words)
        outcome = memory.call(built.address, arguments)
        pointers = [(word, slot, 0) for word, slot in enumerate(call.slots)]
        calls = [repeat.PassedCall(built.address, arguments, pointers, memory.rooms, outcome.regions)]
        outcome.repeat = partial(repeat.repeat, case, setup, calls)
        return outcome

    def reproducer(self, case: Case[Copy], expectation: Expectation) -> Files:
        kernel = _Call.of(case).kernel

        def calling(case: Case[Copy], *_: object) -> str:
            call = _Call.of(case)
            pointers = [*(f"{case.buffers[slot].name}_at" for slot in call.slots), f'"{call.predicate.decode()}"']
            arguments = ", ".join([*(f"(int64_t){pointer}" for pointer in pointers), *map(str, call.numbers)])
            return f"int64_t arguments[] = {{{arguments}}};\ncopy(arguments);" if call.kernel == kernel else ""

        heading = f"Build and run: cc -{kernel.knobs.opt} repro.c -o repro && ./repro"
        if self._planted:
            heading += f"\nThe kernel has the planted fault '{self._planted}'."
        script = _SCRIPT.format(level=kernel.knobs.opt)
        return c_program(case, expectation, heading, self._source({"copy": kernel}), calling) | {"repro.sh": script}

    def versions(self) -> dict[str, str]:
        return {"cc": self._compiler.version}

    def _source(self, kernels: dict[str, CopyKernel]) -> str:
        plans = {name: fault.plant(self._planted, Plan.of(kernel)) for name, kernel in kernels.items()}
        return "\n".join([PRELUDE, *(kernel_source(name, plan) for name, plan in plans.items())])

    def _build(self, kernels: list[CopyKernel], level: str) -> dict[CopyKernel, _Entry | Refusal | Retry]:
        named = {f"copy{number}": kernel for number, kernel in enumerate(kernels)}
        with tempfile.TemporaryDirectory() as folder:
            # The loader takes a path that it has seen before for the library that it had then.
            path = Path(folder, f"kernels{next(self._serial)}.so")
            try:
                self._compiler.shared_library(self._source(named), path, [f"-{level}", "-w", "-nostdlib"])
            except BuildError as error:
                return dict.fromkeys(kernels, Refusal(error.headline()) if len(kernels) == 1 else Retry.IN_PARTS)
            library = load_library(path)
        return {kernel: _Entry(function_address(library, name), library) for name, kernel in named.items()}
