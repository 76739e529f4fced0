"""A GPU that is not there: torch's operations run on the CPU, and Triton's launches on the PTX engine."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from typing import Any

import torch

from stridefuzz.backends.gpu.choice import ON_CPU
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.permissions import Permission
from stridefuzz.backends.memory.runtime import runtime
from stridefuzz.backends.ptx import engine
from stridefuzz.backends.ptx.errors import Unsupported
from stridefuzz.backends.ptx.library import Option, Status, core
from stridefuzz.backends.torch.device import Launches, TorchDevice, Work
from stridefuzz.backends.torch.launches import Launcher
from stridefuzz.backends.torch.placing import Placing, run_cuda_operators
from stridefuzz.backends.torch.queries import answer_as_a_card
from stridefuzz.backends.torch.storages import address_of, far_stray, forget_freed, mark_as_buffer
from stridefuzz.backends.torch.tuning import Tuning
from stridefuzz.backends.triton import hints
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Access, Incident, Outcome, Reason, Setup
from stridefuzz.oracles.case.model import Case

_NO_CASE = Case(Call((), ()), ())


class _Ended(BaseException):
    """A launch has faulted or run out of time. No handler of the function's may go on after that."""


class _Memory(GuardedMemory):
    """To the engine, all of a Python function is one call, and so it can be run again under another schedule."""

    attempt: Callable[[], Outcome]
    logged = 0

    def call(self, entry: int, arguments: Any) -> Outcome:
        self.logged = 0
        try:
            made = self.attempt()
        except _Ended:
            return self.outcome(self.logged)
        made.regions[:0] = self.regions()
        return made

    def locate(self, address: int) -> tuple[str, int]:
        name, offset = super().locate(address)
        return name, offset if name else address


class MockGpu(TorchDevice):
    device, name = "cpu", "the PTX engine"
    remark = f"{ON_CPU} torch's own operations ran on the CPU."

    def __init__(self) -> None:
        answer_as_a_card()
        self._placing, self._launcher, self.tuning = Placing(), Launcher(self._start), Tuning((Unsupported,))
        self._placing.address_of = address_of
        run_cuda_operators(self._placing)
        self._memory: _Memory | None = None

    def with_a_gpu(self) -> AbstractContextManager:
        return self._placing

    @contextmanager
    def on_the_cpu(self) -> Iterator[None]:
        self._placing.is_mocking = False
        try:
            with self._placing:
                yield
        finally:
            self._placing.is_mocking = True

    def run(self, case: Case, setup: Setup, permissions: Sequence[Permission], poison: int, work: Work) -> Outcome:
        launcher, memory = self._launcher, _Memory(case, setup)
        self._placing.variant, launcher.has_claims = poison, False
        self.launches = launcher.launches = Launches()
        attempt = partial(work, memory, _bytes_at)
        outcome = self._on_engine(case, setup, permissions, memory, attempt)
        if not launcher.has_claims or outcome.refusal:
            return outcome
        memory.refill()
        launcher.checks_claims = True
        try:
            checked = self._on_engine(case, setup, permissions, memory, attempt)
        finally:
            launcher.checks_claims = False
        if not any(isinstance(event, Incident) and event.reason is Reason.ASSERTION for event in checked.events):
            return outcome
        checked.events = list(map(hints.as_promise, checked.events))
        return checked if checked.stopped else Outcome([], checked.events)

    def _on_engine(
        self,
        case: Case,
        setup: Setup,
        permissions: Sequence[Permission],
        memory: _Memory,
        attempt: Callable[[], Outcome],
    ) -> Outcome:
        def within_a_call() -> Outcome:
            self._memory = memory
            try:
                return attempt()
            finally:
                self._memory = None

        memory.attempt = within_a_call
        forget_freed()
        run = engine.Run.of(case, setup, Option.TILED.value)
        outcome = engine.run(engine.EngineCall(0, b"", memory, permissions, run))
        outcome.events = [
            far_stray(each) if isinstance(each, Access) and not each.buffer else each for each in outcome.events
        ]
        return outcome

    def _start(self, prepare: Callable[[], None], entry: int, arguments: bytes) -> None:
        if self._memory is None:
            return self._start_alone(prepare, entry, arguments)
        prepare()
        self._memory.logged = runtime().sf_call(entry, arguments)
        if self._memory.logged or Status.in_dll(core(), "ptx_status").is_cut_short:
            raise _Ended
        return None

    def _start_alone(self, prepare: Callable[[], None], entry: int, arguments: bytes) -> None:
        """Outside a case, as in a module's own code or in a reference."""

        # Nothing puts its tensors back, so it cannot be run again under another schedule.
        @cache
        def once() -> Outcome:
            self._start(prepare, entry, arguments)
            return Outcome([], [])

        outcome = self._on_engine(_NO_CASE, Setup({}), (), _Memory(_NO_CASE, Setup({})), once)
        if outcome.events or outcome.refusal:
            fault = outcome.refusal.message if outcome.refusal else getattr(outcome.events[0], "text", "a stray access")
            raise RuntimeError(f"a kernel that is not under test has failed: {fault}")


def _bytes_at(address: int, size: int) -> Any:
    tensor = torch.frombuffer((ctypes.c_char * size).from_address(address), dtype=torch.uint8)
    mark_as_buffer(tensor.untyped_storage())
    return tensor
