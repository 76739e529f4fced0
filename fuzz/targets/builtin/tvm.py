import sys

from stridefuzz.backends.base import Backend
from stridefuzz.generators.program.tvm import TvmGenerator
from stridefuzz.oracles.blame.program.blame import ProgramBlame
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.program.graph import Program
from stridefuzz.oracles.meaning.casts import Latitude
from stridefuzz.oracles.meaning.program.meaning import ProgramMeaning
from stridefuzz.targets.target import Target


def _backend(_: str | None) -> Backend:
    # TVM imports torch if it can, which would double the start of each worker.
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]
    try:
        from stridefuzz.backends.program.tvm.backend import TvmBackend
    finally:
        if sys.modules["torch"] is None:
            del sys.modules["torch"]
    return TvmBackend()


# TVM emulates these types, and says that it leaves out infinities and NaNs (apache/tvm pull request 14863).
_MEANING = ProgramMeaning(Latitude(finite_only=("bf16", "f8e4m3fn", "f8e4m3fnuz", "f8e5m2", "f8e5m2fnuz")))

TARGET = Target(
    description="Tensor programs and casts, compiled by TVM from Relax and run on this CPU",
    family=Program,
    generator=TvmGenerator(),
    meaning=_MEANING,
    blame=ProgramBlame(_MEANING),
    backend=_backend,
    # It allocates its results, where an element that is not written shows as uninitialised.
    blind_to=(Kind.PROMISE, Kind.RACE, Kind.UNWRITTEN, Kind.ACCEPTED),
    extra="tvm",
    modules=("tvm",),
    timeout=2.0,
    # Ten times what a program takes. A hang is believed only once it has outlasted five times this.
    build_timeout=3.0,
    spare_builds=0,
)
