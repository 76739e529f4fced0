"""Compiles each distinct kernel once, and runs it in guarded memory at any number of shapes and addresses."""

import ctypes
import struct
from collections import OrderedDict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from stridefuzz.backends.base import Backend
from stridefuzz.backends.flydsl import host, jit, plan
from stridefuzz.backends.flydsl.frontend import ARCH, Frontend
from stridefuzz.backends.flydsl.isolation import Gap, Isolated
from stridefuzz.backends.flydsl.reproducer import script
from stridefuzz.backends.flydsl.source import Kernel, Launch, launch_of
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.runtime import function_address
from stridefuzz.backends.toolchain.compiler import support_library
from stridefuzz.oracles.case.exchange import Expectation, Incident, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case

# More kernels than a shrink tries. A campaign never comes back to most.
_MOST_KEPT = 1024
# Of CPU time for one kernel. Most take milliseconds, and the largest that are drawn a tenth of a second.
_COMPILE_SECONDS = 30.0


class FlyDSLBackend(Backend):
    def __init__(self) -> None:
        library = support_library(Path(__file__).with_name("launch.c"))
        self._launcher = function_address(library, "sf_flydsl_launch")
        self._barrier = function_address(library, "sf_flydsl_barrier")
        self._frontend = Isolated(lambda: Frontend().lower, _COMPILE_SECONDS)
        self._built: OrderedDict[Kernel, jit.Entry | Refusal | Incident | Gap] = OrderedDict()
        self._launches: dict[tuple, Launch] = {}

    def prepare(self, cases: Sequence[Case]) -> None:
        while len(self._built) > _MOST_KEPT:
            self._built.popitem(last=False)
        self._launches = {(case.op, case.buffers, case.knobs): launch_of(case) for case in cases}
        kernels = dict.fromkeys(launch.kernel for launch in self._launches.values())
        new = [kernel for kernel in kernels if kernel not in self._built]
        functions: dict[Kernel, str] = {}
        for kernel, result in zip(new, self._frontend.map(new), strict=True):
            if isinstance(result, str):
                result = host.retarget(result, host.rules_for(kernel.signature + kernel.source))
            if isinstance(result, str):
                functions[kernel] = result
            else:
                self._built[kernel] = result
        self._built.update(zip(functions, jit.build(list(functions.values()), self._barrier), strict=True))
        for kernel in kernels:
            self._built.move_to_end(kernel)

    def run(self, case: Case, setup: Setup) -> Outcome | Refusal:
        launch = self._launches[case.op, case.buffers, case.knobs]
        built = self._built[launch.kernel]
        if isinstance(built, Gap):
            raise RuntimeError(f"in this kernel:\n{launch.kernel.source}{built.details}")
        if isinstance(built, Refusal):
            return built
        if isinstance(built, Incident):
            return Outcome([], [built])
        memory = GuardedMemory(case, setup)
        src, dst, *shared = memory.addresses
        mask = [ctypes.cast(ctypes.c_char_p(launch.mask), ctypes.c_void_p).value] if launch.mask else []
        values = (sum(shared), src, dst, *mask, *launch.numbers.values())
        arguments = (built.address, launch.blocks, launch.threads, len(values), *values)
        return memory.call(self._launcher, struct.pack(f"{len(arguments)}q", *arguments))

    def reproducer(self, case: Case, expectation: Expectation) -> dict[str, str]:
        return {"repro.py": script(case, expectation, ARCH, version("flydsl"))}

    def versions(self) -> dict[str, str]:
        return {"flydsl": version("flydsl"), "lowered for": ARCH}

    def remarks(self, case: Case) -> list[str]:
        reason = plan.misfit(case)
        unfit = [f"An operand does not fit its atom: {reason}. Refusing the kernel would be right."] if reason else []
        return [*unfit, "FlyDSL's own passes made the LLVM IR, which ran on this CPU and not on a GPU."]
