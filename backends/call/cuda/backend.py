"""The backend of `sf.CUDA`."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING

from stridefuzz.backends.base import Backend, Files
from stridefuzz.backends.call.cuda import build
from stridefuzz.backends.call.cuda.launch import Launcher
from stridefuzz.backends.call.cuda.programs import CudaProgram, DeviceFunction, HostFunction
from stridefuzz.backends.call.cuda.reproducer import cuda_reproducer
from stridefuzz.backends.call.cuda.sources import CudaSources, nvcc
from stridefuzz.backends.call.cuda.structs import Structs
from stridefuzz.backends.call.variants import Builder
from stridefuzz.backends.gpu.choice import ON_CPU, choose_device
from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.memory.incidents import as_refusal
from stridefuzz.backends.memory.permissions import LatestPermissions, permissions_of
from stridefuzz.backends.ptx.engine import Run
from stridefuzz.backends.ptx.errors import Damaged, Unsupported
from stridefuzz.backends.ptx.library import core
from stridefuzz.backends.ptx.module import PtxModule, caveats, reach
from stridefuzz.backends.toolchain.compiler import BuildError
from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Expectation, Outcome, Refusal, Setup
from stridefuzz.oracles.case.file import read_text
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.probe import Point

if TYPE_CHECKING:
    from stridefuzz.backends.gpu.card import Card


class CudaBackend(Backend[Call, CudaProgram]):
    def __init__(
        self, sources: CudaSources, launcher: Launcher, device: str, samples: Callable[[], list[Case[Call]]]
    ) -> None:
        self._sources, self._launcher = sources, launcher
        # CUDA has no interpreter.
        self.device = "gpu" if choose_device(device) == "gpu" else "cpu"
        self._variants = Builder(sources, lambda: (case.op.defines for case in samples()), self._make)
        self._permitted = LatestPermissions(permissions_of)
        self._structs = Structs(sources, self.files, self.notice, on_card=self.device == "gpu")
        self.notice(self._remark)

    def kernel_of(self, case: Case[Call]) -> Knobs:
        return Knobs() if self._sources.is_ptx else case.op.defines

    def build(self, cases: Sequence[Case[Call]]) -> list[CudaProgram | Refusal]:
        return [self._variants.of(self.kernel_of(case)) for case in cases]

    def run(self, built: CudaProgram, case: Case[Call], setup: Setup) -> Outcome:
        if card := self._card:
            on_card = card.place(case, setup)
            call = self._launcher.call(built.signature, case, on_card, self._structs)
            outcome = card.run(on_card, lambda: built.on_card(call) if all(call.grid) else None)
        else:
            memory = GuardedMemory(case, setup)
            call = self._launcher.call(built.signature, case, memory, self._structs)
            if not all(call.grid):
                return memory.outcome(0)
            with self._naming_what_is_lacking():
                outcome = built.on_engine(call, memory, self._permitted.of(case), Run.of(case, setup))
        outcome.returned = (built.returned(),) if outcome.regions else ()
        return as_refusal(case, outcome)

    def reach(self) -> list[tuple[Point, bool]]:
        return reach()

    def can_trace(self, built: CudaProgram) -> bool:
        return not self._card

    def reproducer(self, case: Case[Call], expectation: Expectation) -> Files:
        built = self._variants.attempt(self.kernel_of(case))
        return cuda_reproducer(
            self._sources,
            partial(self._launcher.call, structs=self._structs),
            None if isinstance(built, BuildError) else built,
            self.files,
            case,
            expectation,
        )

    def versions(self) -> dict[str, str]:
        return {"device": self._card.name if self._card else "the PTX engine"} | (
            {} if self._sources.is_ptx else {"nvcc": nvcc().version}
        )

    def remarks(self, case: Case[Call]) -> list[str]:
        return [self._remark, *caveats()]

    @cached_property
    def _card(self) -> "Card | None":
        if self.device != "gpu":
            return None
        from stridefuzz.backends.gpu.card import Card

        return Card()

    @property
    def _remark(self) -> str:
        return self._card.remark if self._card else ON_CPU

    def _make(self, defines: Knobs) -> CudaProgram:
        sources, card = self._sources, self._card
        architecture = f"{card.capability}{'a' * (card.capability >= 90)}" if card else sources.architecture
        given = sources, defines, self.files, architecture
        with self._naming_what_is_lacking():
            if not self._launcher.has_grid:
                return HostFunction(build.host_library(*given, for_card=bool(card)), sources.symbol, sources.home)
            if sources.is_ptx:
                self.files.add(file := sources.files[0])
                text = read_text(file)
                function = DeviceFunction.named(PtxModule(text, file), sources.symbol, text.encode())
            else:
                with ThreadPoolExecutor(1) as beside:
                    # On its first use, the core takes as long to build as a kernel.
                    if not card:
                        beside.submit(core)
                    entry = build.device_code(*given, for_card=bool(card))
                module = PtxModule((entry.folder / build.PTX).read_text(errors="replace"), sources.home / "nvcc.ptx")
                image = (entry.folder / build.CUBIN).read_bytes() if card else b""
                function = DeviceFunction.exported(module, sources.symbol, image)
            # Both take time, of which a run has little.
            _ = function.loaded if card else function.kernel
            return function

    @contextmanager
    def _naming_what_is_lacking(self) -> Iterator[None]:
        sources = self._sources
        try:
            yield
        except Unsupported as error:
            raise Untested(f"{sources.symbol} needs a GPU, since the PTX engine lacks {error}") from None
        except Damaged as error:
            if sources.is_ptx:
                raise BadInput(f"{sources.files[0]}:{error}") from None
            raise Untested(
                f"{sources.symbol} needs a GPU, since the PTX engine cannot read nvcc's line {error}"
            ) from None
