from stridefuzz.backends.base import Backend
from stridefuzz.generators.program_tvm import TvmGenerator
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.program import Program
from stridefuzz.oracles.casts import Latitude
from stridefuzz.oracles.program import ProgramOracle
from stridefuzz.target import Target


def _backend(_: str | None) -> Backend:
    from stridefuzz.backends.tvm.backend import TvmBackend

    return TvmBackend()


TARGET = Target(
    description="Tensor programs and casts, compiled by TVM from Relax and run on this CPU",
    family=Program,
    generator=TvmGenerator(),
    oracle=ProgramOracle(Latitude()),
    backend=_backend,
    # Results lie in memory of its own.
    blind_to=(Kind.PROMISE, Kind.UNWRITTEN, Kind.ACCEPTED),
    extra="tvm",
    modules=("tvm",),
    timeout=2.0,
    build_timeout=30.0,
)
