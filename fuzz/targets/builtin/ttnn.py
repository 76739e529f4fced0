from stridefuzz.backends.ttnn.backend import TtnnBackend
from stridefuzz.backends.ttnn.device import device
from stridefuzz.backends.ttnn.mode import Mode
from stridefuzz.generators.reshard.ttnn import DeviceGenerator, HostGenerator
from stridefuzz.oracles.blame.reshard import ReshardBlame
from stridefuzz.oracles.case.chips import CHIPS
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.reshard import Reshard
from stridefuzz.oracles.meaning.reshard.meaning import WholeShardMeaning
from stridefuzz.targets.target import Target

_MODE = Mode.current()

# With no device such a case cannot run, but it can be exported: its reproducer compares only what reads back.
_MEANING = WholeShardMeaning(lambda case: CHIPS["wormhole"] if _MODE is Mode.HOST else device().chip)

TARGET = Target(
    description=_MODE.value,
    family=Reshard,
    generator=HostGenerator() if _MODE is Mode.HOST else DeviceGenerator(),
    meaning=_MEANING,
    blame=ReshardBlame(_MEANING),
    backend=TtnnBackend,
    blind_to=(Kind.PROMISE, Kind.OVERREAD, Kind.RACE, Kind.ACCEPTED, *[Kind.OVERRUN] * (_MODE is Mode.HOST)),
    extra="ttnn",
    modules=("ttnn",),
    python=(3, 12),
    exclusive=_MODE is Mode.CARD,
    # A device operation compiles its kernels when it is first called.
    timeout=5.0 if _MODE is Mode.HOST else 40.0,
)
