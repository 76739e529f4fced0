"""Compiles each distinct kernel once, and runs it in guarded memory at any number of shapes and addresses."""

import ctypes
import struct
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from stridefuzz.backends.base import Backend, Retry, for_each_shape
from stridefuzz.backends.flydsl import host, jit, plan
from stridefuzz.backends.flydsl.frontend import Frontend
from stridefuzz.backends.flydsl.internals import ARCH
from stridefuzz.backends.flydsl.isolation import Gap, Isolated
from stridefuzz.backends.flydsl.reproducer import script
from stridefuzz.backends.flydsl.source import FlyKernel, launch_of
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.runtime import function_address
from stridefuzz.backends.toolchain.compiler import support_library
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.exchange import Expectation, Incident, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case

# Of CPU time for one kernel. Most take milliseconds, and the largest that are drawn a tenth of a second.
_COMPILE_SECONDS = 30.0


_launch_of = for_each_shape(launch_of)


class FlyDSLBackend(Backend[Copy, jit.EntryPoint | Gap]):
    def __init__(self) -> None:
        library = support_library(Path(__file__).with_name("launch.c"))
        self._launcher = function_address(library, "sf_flydsl_launch")
        self._barrier = function_address(library, "sf_flydsl_barrier")
        self._frontend = Isolated(lambda: Frontend().lower, _COMPILE_SECONDS)

    def kernel_of(self, case: Case[Copy]) -> FlyKernel:
        return _launch_of(case).kernel

    def build(self, cases: Sequence[Case[Copy]]) -> list[jit.EntryPoint | Refusal | Incident | Gap | Retry]:
        kernels = list(map(self.kernel_of, cases))
        lowered = [
            host.retarget(result, host.rules_for(kernel.signature + kernel.source))
            if isinstance(result, str)
            else result
            for kernel, result in zip(kernels, self._frontend.map(kernels), strict=True)
        ]
        entries = iter(jit.build([each for each in lowered if isinstance(each, str)], self._barrier))
        return [next(entries) if isinstance(each, str) else each for each in lowered]

    def run(self, built: jit.EntryPoint | Gap, case: Case[Copy], setup: Setup) -> Outcome:
        launch = _launch_of(case)
        if isinstance(built, Gap):
            raise RuntimeError(f"in this kernel:\n{launch.kernel.source}{built.details}")
        memory = GuardedMemory(case, setup)
        src, dst, *shared = memory.addresses
        mask = [ctypes.cast(ctypes.c_char_p(launch.mask), ctypes.c_void_p).value] if launch.mask else []
        values = (sum(shared), src, dst, *mask, *launch.numbers.values())
        arguments = (built.address, launch.blocks, launch.threads, len(values), *values)
        return memory.call(self._launcher, struct.pack(f"{len(arguments)}q", *arguments))

    def reproducer(self, case: Case[Copy], expectation: Expectation) -> dict[str, str]:
        return {"repro.py": script(case, expectation, ARCH, version("flydsl"))}

    def versions(self) -> dict[str, str]:
        return {"flydsl": version("flydsl"), "lowered for": ARCH}

    def remarks(self, case: Case[Copy]) -> list[str]:
        reason = plan.misfit(case)
        unfit = [f"An operand does not fit its atom: {reason}. Refusing the kernel would be right."] if reason else []
        return [*unfit, "FlyDSL's own passes made the LLVM IR, which ran on this CPU and not on a GPU."]
