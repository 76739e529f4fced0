"""Compiles each distinct kernel once, and runs it in guarded memory at any number of shapes and addresses."""

import ctypes
import struct
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from stridefuzz.backends.base import Backend, Files, Retry, for_each_shape
from stridefuzz.backends.flydsl import host, jit, plan
from stridefuzz.backends.flydsl.frontend import Frontend
from stridefuzz.backends.flydsl.internals import ARCH
from stridefuzz.backends.flydsl.isolation import Gap, Isolated
from stridefuzz.backends.flydsl.reproducer import script, short_script
from stridefuzz.backends.flydsl.source import FlyKernel, launch_of
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.runtime import function_address
from stridefuzz.backends.toolchain.compiler import support_library
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.exchange import Expectation, Incident, Kind, Outcome, Refusal, Setup
from stridefuzz.oracles.case.model import Case

# Of CPU time for one kernel. Most take milliseconds, and the largest that are drawn a tenth of a second.
_COMPILE_SECONDS = 30.0
# Of each argument, as in launch.c.
_ARGUMENT_BYTES = 128


_launch_of = for_each_shape(launch_of)


class FlyDSLBackend(Backend[Copy, jit.EntryPoint | Gap]):
    def __init__(self) -> None:
        library = support_library(Path(__file__).with_name("launch.c"))
        self._launcher = function_address(library, "sf_flydsl_launch")
        self._runtime = {name: function_address(library, f"sf_flydsl_{name}") for name in ("barrier", "claim")}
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
        entries = iter(jit.build([each for each in lowered if isinstance(each, str)], self._runtime))
        return [next(entries) if isinstance(each, str) else each for each in lowered]

    def run(self, built: jit.EntryPoint | Gap, case: Case[Copy], setup: Setup) -> Outcome:
        launch = _launch_of(case)
        if isinstance(built, Gap):
            raise RuntimeError(f"in this kernel:\n{launch.kernel.source}{built.details}")
        memory = GuardedMemory(case, setup)
        addresses = dict(zip((buffer.name for buffer in case.buffers), memory.addresses, strict=True))
        addresses |= {"mask": ctypes.cast(ctypes.c_char_p(launch.mask), ctypes.c_void_p).value or 0}
        values: list[int | bytes] = [addresses.get(plan.SHARED, 0)]
        for each in launch.arguments.values():
            values.append(addresses[each[0]] + each[1] if isinstance(each, tuple) else each)
        header = struct.pack("6q", 0, 0, built.address, launch.blocks, launch.threads, len(values))
        packed = (each if isinstance(each, bytes) else struct.pack("q", each) for each in values)
        block = ctypes.create_string_buffer(header + b"".join(each.ljust(_ARGUMENT_BYTES) for each in packed))
        outcome = memory.call(self._launcher, block)
        address, claimed = struct.unpack_from("2q", block)
        if claimed:
            name, offset = memory.locate(address)
            real = address & -address
            text = f"the LLVM IR claims {claimed}-byte alignment for byte {offset} of {name}, which has {real}"
            outcome.events.append(Incident(Kind.PROMISE, text, name))
        return outcome

    def reproducer(self, case: Case[Copy], expectation: Expectation) -> Files:
        return script(case, expectation, ARCH, version("flydsl"))

    def short_reproducer(self, case: Case[Copy], expectation: Expectation, kind: Kind) -> Files:
        return short_script(case, kind, ARCH)

    def versions(self) -> dict[str, str]:
        return {"flydsl": version("flydsl"), "lowered for": ARCH}

    def remarks(self, case: Case[Copy]) -> list[str]:
        reason = plan.misfit(case)
        unfit = [f"An operand does not fit its atom: {reason}. Refusing the kernel would be right."] if reason else []
        return [*unfit, "FlyDSL's own passes made the LLVM IR, which ran on this CPU and not on a GPU."]
