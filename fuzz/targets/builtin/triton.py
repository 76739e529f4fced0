from stridefuzz.backends.base import Backend
from stridefuzz.generators.triton.generator import TritonGenerator
from stridefuzz.oracles.blame.triton import TritonBlame
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.program.graph import Program
from stridefuzz.oracles.meaning.triton import TritonMeaning
from stridefuzz.targets.target import Target


def _backend(_: str | None) -> Backend:
    from stridefuzz.backends.triton.backend import TritonBackend

    return TritonBackend()


TARGET = Target(
    description="Copies, pads and casts in Triton, on its interpreter or on an NVIDIA GPU (not yet run on hardware)",
    family=(Copy, Program),
    generator=TritonGenerator(),
    meaning=TritonMeaning(),
    blame=TritonBlame(),
    backend=_backend,
    blind_to=(Kind.PROMISE, Kind.ACCEPTED),
    extra="triton",
    modules=("triton",),
    # On a GPU, a case may have to compile first.
    timeout=10.0,
)
