"""Runs launches as Triton compiles them: on the PTX engine, or on a GPU."""

from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Sequence
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from msgspec import Struct
from triton.backends.compiler import GPUTarget

from stridefuzz.backends import watchdog
from stridefuzz.backends.gpu.choice import ON_CPU
from stridefuzz.backends.gpu.grid import Sizes, as_sizes
from stridefuzz.backends.gpu.tensor import PlacedBuffers
from stridefuzz.backends.gpu.tensor_map import TensorMap
from stridefuzz.backends.memory.device import DeviceMemory
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.permissions import READ, WRITE, Permission
from stridefuzz.backends.ptx import engine
from stridefuzz.backends.ptx.errors import Damaged, Unsupported
from stridefuzz.backends.ptx.library import MOST_SHARED, Option, core
from stridefuzz.backends.ptx.module import PtxKernel, PtxModule
from stridefuzz.backends.triton import front_end, hints
from stridefuzz.backends.triton.additions import GARBAGE, POISON, Additions
from stridefuzz.backends.triton.arguments import parameters_of
from stridefuzz.backends.triton.compiler import Compiled, Processor, compile_launch
from stridefuzz.backends.triton.device import Device
from stridefuzz.backends.triton.launch import DoesNotCompile, TritonLaunch
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Incident, Outcome, Reason, Setup
from stridefuzz.oracles.case.model import Case

if TYPE_CHECKING:
    from stridefuzz.backends.gpu.card import CardKernel

Loaded = TypeVar("Loaded")

_MOST_VARIANTS = 2048
_TILED = Option.TILED.value
_SCRATCH = b"Triton's scratch memory"


class _Compiling(Device, Generic[Loaded]):
    """Loads each variant of a kernel once."""

    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        self._variants: OrderedDict[tuple[Any, str], Loaded | DoesNotCompile | Unsupported] = OrderedDict()

    @abstractmethod
    def _load(self, launch: TritonLaunch) -> Loaded: ...

    def variant(self, launch: TritonLaunch) -> tuple[Loaded, list[Any], list[Any]]:
        """With the kinds and values of its parameters."""
        name, kinds, values = front_end.specialise(launch, self._processor.target)
        if (variant := self._variants.get((launch.kernel, name))) is None:
            with watchdog.building():
                try:
                    variant = self._load(launch)
                except (DoesNotCompile, Unsupported) as failure:
                    variant = failure
            self._variants[launch.kernel, name] = variant
            if len(self._variants) > _MOST_VARIANTS:
                self._variants.popitem(last=False)
        if isinstance(variant, DoesNotCompile | Unsupported):
            raise variant.with_traceback(None)
        return variant, kinds, values

    def _compile(self, launch: TritonLaunch, additions: Additions) -> Compiled:
        compiled = compile_launch(launch, self._processor, additions)
        if compiled.cluster > 1:
            raise Unsupported("clusters of several blocks")
        return compiled


class Build(Struct):
    kernel: PtxKernel
    threads: int
    shared: int
    scratch: int
    descriptors: list[dict[str, Any]]


class OnEngine(_Compiling[list[Build]]):
    """Its methods raise `Unsupported`. With `adds_checks`, a kernel that makes claims has a second build for them."""

    device, name, remark = "cpu", "the PTX engine", ON_CPU

    def __init__(self, *, adds_checks: bool) -> None:
        super().__init__(Processor(front_end.H100, MOST_SHARED, needs_cubin=False))
        self._adds_checks, self._allocated = adds_checks, 0

    def place(self, case: Case, setup: Setup) -> GuardedMemory:
        self._run = engine.Run.of(case, setup, _TILED)
        return GuardedMemory(case, setup)

    def compile(self, launch: TritonLaunch) -> None:
        self.variant(launch)

    def run(self, launch: TritonLaunch, memory: PlacedBuffers, permissions: Sequence[Permission]) -> Outcome:
        assert isinstance(memory, GuardedMemory)
        (plain, *checked), kinds, values = self.variant(launch)
        grid, zeroed = as_sizes(launch.grid), launch.zeroed
        if not all(grid):
            return memory.outcome(0)

        def run(build: Build) -> Outcome:
            give, entry, words = self.prepared(build, grid, kinds, values)

            def prepare() -> None:
                for tensor in zeroed:
                    tensor.zero_()
                give()

            return engine.run(engine.EngineCall(entry, words, memory, permissions, self._run, prepare))

        for build in checked:
            outcome = run(build)
            if any(isinstance(event, Incident) and event.reason is Reason.ASSERTION for event in outcome.events):
                outcome.events = list(map(hints.as_promise, outcome.events))
                return outcome if outcome.stopped else Outcome([], outcome.events)
            watchdog.restart()
            memory.refill()
        return run(plain)

    def prepared(
        self, build: Build, grid: Sizes, kinds: Sequence[Any], values: Sequence[Any]
    ) -> tuple[Callable[[], None], int, bytes]:
        """What gives the kernel its parameters once a call has begun, and the entry and arguments of the launch."""

        def give() -> None:
            scratch = self._scratch(build.scratch * prod(grid))
            build.kernel.give(parameters_of(kinds, values, scratch, build.descriptors, TensorMap.for_engine))

        return give, *engine.launch_words(build.kernel, grid, (build.threads, 1, 1), build.shared)

    def code_of(self, launch: TritonLaunch) -> dict[str, str]:
        return {"kernel.ptx": compile_launch(launch, self._processor, Additions()).ptx}

    def _load(self, launch: TritonLaunch) -> list[Build]:
        undefined = POISON if self._adds_checks else ""
        builds = [self._compile(launch, Additions(undefined))]
        if self._adds_checks and builds[0].has_claims:
            builds.append(self._compile(launch, Additions(undefined, checks_claims=True)))
        try:
            kernels = [PtxModule(each.ptx, Path(f"{each.name}.ptx")).kernel(each.name) for each in builds]
        except Damaged as error:
            raise Unsupported(f"a way to read the line {error}") from None
        if builds[-1].shared > MOST_SHARED:
            raise Unsupported("the shared memory to check the kernel's hints")
        return [
            Build(kernel, each.threads, each.shared, each.scratch, each.descriptors)
            for kernel, each in zip(kernels, builds, strict=True)
        ]

    def _scratch(self, size: int) -> int:
        if self._allocated:
            core().ptx_free(self._allocated)
        self._allocated = size and core().ptx_allocate(min(size, 1 << 40), READ | WRITE, _SCRATCH, False)
        if self._allocated is None:
            raise Unsupported(f"room for {size:,} bytes of scratch memory")
        return self._allocated


class OnCard(_Compiling[tuple["CardKernel", Compiled]]):
    device = "gpu"

    def __init__(self, *, adds_checks: bool) -> None:
        from stridefuzz.backends.gpu.card import Card, Room

        self._card, self._scratch, self._undefined = Card(), Room(), GARBAGE if adds_checks else ""
        self.name, self.remark = self._card.name, self._card.remark
        super().__init__(
            Processor(GPUTarget("cuda", self._card.capability, 32), self._card.most_shared, needs_cubin=True)
        )

    def place(self, case: Case, setup: Setup) -> DeviceMemory:
        return self._card.place(case, setup)

    def compile(self, launch: TritonLaunch) -> None:
        self.variant(launch)

    def run(self, launch: TritonLaunch, memory: PlacedBuffers, permissions: Sequence[Permission]) -> Outcome:
        assert isinstance(memory, DeviceMemory)
        ((kernel, compiled), kinds, values), grid = self.variant(launch), as_sizes(launch.grid)
        scratch = self._scratch.reserve(compiled.scratch * prod(grid))
        parameters = parameters_of(kinds, values, scratch, compiled.descriptors, self._card.encode)
        block = compiled.threads, 1, 1
        return self._card.run(
            memory, lambda: kernel.launch(grid, block, compiled.shared, parameters) if all(grid) else None
        )

    def _load(self, launch: TritonLaunch) -> tuple["CardKernel", Compiled]:
        from stridefuzz.backends.gpu.card import CardKernel

        try:
            compiled = self._compile(launch, Additions(self._undefined))
        except Unsupported as error:
            raise Untested(f"stridefuzz does not launch {error}") from None
        return CardKernel(compiled.cubin, compiled.name), compiled
