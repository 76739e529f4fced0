"""Runs a user's kernel on the PTX engine where that can, and otherwise on Triton's interpreter."""

from collections.abc import Callable, Sequence
from functools import cached_property

from triton.compiler.errors import CompilationError

from stridefuzz.backends.gpu.tensor import PlacedBuffers
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.permissions import Permission
from stridefuzz.backends.ptx.errors import Unsupported
from stridefuzz.backends.triton.compiled import OnEngine
from stridefuzz.backends.triton.device import Device
from stridefuzz.backends.triton.launch import DoesNotCompile, TritonLaunch
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Outcome, Setup
from stridefuzz.oracles.case.model import Case


class EngineOrInterpreter(OnEngine):
    def __init__(self, notice: Callable[[str], None]) -> None:
        super().__init__(adds_checks=True)
        self._notice = notice

    def place(self, case: Case, setup: Setup) -> GuardedMemory:
        self._placed = case, setup
        return super().place(case, setup)

    def compile(self, launch: TritonLaunch) -> None:
        try:
            super().compile(launch)
        except (Unsupported, DoesNotCompile) as failure:
            self._why_interpreted(launch, failure)

    def run(self, launch: TritonLaunch, memory: PlacedBuffers, permissions: Sequence[Permission]) -> Outcome:
        try:
            return super().run(launch, memory, permissions)
        except (Unsupported, DoesNotCompile) as failure:
            why = self._why_interpreted(launch, failure)
        self._notice(f"Some cases ran on Triton's interpreter, which sees no race and tests no generated code: {why}.")
        # It takes the same pages again.
        memory = self._interpreter.place(*self._placed)
        for tensor in launch.zeroed:
            tensor.zero_()
        try:
            return self._interpreter.run(launch, memory, permissions)
        except Untested as error:
            raise Untested(f"{error}\nIt went to the interpreter because {why}") from None

    @cached_property
    def _interpreter(self) -> Device:
        from stridefuzz.backends.triton.interpreter import RepairedInterpreter

        return RepairedInterpreter()

    def _why_interpreted(self, launch: TritonLaunch, failure: Unsupported | DoesNotCompile) -> str:
        """Raises the failure if the interpreter is no way round it."""
        if isinstance(failure, Unsupported):
            return f"the PTX engine lacks {failure}"
        if not isinstance(failure.__cause__, CompilationError | KeyError):
            raise failure
        self._interpreter.compile(launch)
        return "they compile only for AMD's GPUs"
