from stridefuzz.backends.ttnn.backend import TtnnBackend
from stridefuzz.backends.ttnn.device import device
from stridefuzz.backends.ttnn.mode import Mode
from stridefuzz.generators.reshard.ttnn import DeviceGenerator, HostGenerator
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.reshard import Reshard
from stridefuzz.oracles.meaning.reshard.meaning import WholeShardOracle
from stridefuzz.targets.target import Target

_MODE = Mode.current()

TARGET = Target(
    description=_MODE.value,
    family=Reshard,
    generator=HostGenerator() if _MODE is Mode.HOST else DeviceGenerator(),
    oracle=WholeShardOracle(lambda case: device().chip),
    backend=TtnnBackend,
    blind_to=(Kind.PROMISE, Kind.OVERREAD, Kind.ACCEPTED, *[Kind.OVERRUN] * (_MODE is Mode.HOST)),
    extra="ttnn",
    modules=("ttnn",),
    python=(3, 12),
    exclusive=_MODE is Mode.CARD,
    # A device operation compiles its kernels when it is first called.
    timeout=5.0 if _MODE is Mode.HOST else 40.0,
)
