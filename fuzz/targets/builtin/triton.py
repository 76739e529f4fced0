from stridefuzz.backends.base import Backend
from stridefuzz.generators.triton.generator import TritonGenerator
from stridefuzz.oracles.blame.triton import TritonBlame
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.program.graph import Program
from stridefuzz.oracles.case.tile.operation import Tile
from stridefuzz.oracles.meaning.triton import TritonMeaning
from stridefuzz.targets.target import Target


def _backend(_: str | None) -> Backend:
    from stridefuzz.backends.triton.backend import TritonBackend

    return TritonBackend()


TARGET = Target(
    description="Index expressions, tiles, copies, pads and casts through Triton's compiler, on the CPU or on a GPU",
    family=(Tile, Copy, Program),
    generator=TritonGenerator(),
    meaning=TritonMeaning(),
    blame=TritonBlame(),
    backend=_backend,
    blind_to=(Kind.PROMISE, Kind.ACCEPTED),
    extra="triton",
    modules=("triton",),
    # A case may have to compile first.
    timeout=10.0,
    spare_builds=100,
)
