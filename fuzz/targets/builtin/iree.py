from stridefuzz.backends.base import Backend
from stridefuzz.generators.program.iree import PAD_FUSIONS, IreeGenerator
from stridefuzz.oracles.blame.program.blame import ProgramBlame
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.program.graph import Program
from stridefuzz.oracles.meaning.casts import Latitude
from stridefuzz.oracles.meaning.program.meaning import ProgramMeaning
from stridefuzz.targets.target import Target


def _backend(_: str | None) -> Backend:
    from stridefuzz.backends.program.iree.backend import IreeBackend

    return IreeBackend()


# IREE runs its kernels in flush-to-zero mode.
_MEANING = ProgramMeaning(Latitude(flushes_subnormals=True))

TARGET = Target(
    description="Tensor programs and casts, compiled by IREE for llvm-cpu and vmvx and run on this CPU",
    family=Program,
    generator=IreeGenerator(),
    meaning=_MEANING,
    blame=ProgramBlame(_MEANING, experimental=PAD_FUSIONS),
    backend=_backend,
    blind_to=(Kind.PROMISE, Kind.RACE, Kind.ACCEPTED),
    extra="iree",
    modules=("iree.runtime",),
    timeout=2.0,
    build_timeout=300.0,
    spare_builds=0,
)
