from stridefuzz.backends.tensix.backend import TensixBackend, chip_of
from stridefuzz.backends.tensix.faults import fault
from stridefuzz.generators.reshard.generator import ReshardDomain, TensixGenerator
from stridefuzz.oracles.blame.reshard import ReshardBlame
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.reshard import Reshard
from stridefuzz.oracles.meaning.reshard.meaning import ReshardMeaning
from stridefuzz.targets.target import Target

_MEANING = ReshardMeaning(chip_of)

TARGET = Target(
    description="Reshards planned as NoC transfers, on a model of Tenstorrent's Wormhole and Blackhole",
    family=Reshard,
    generator=TensixGenerator(ReshardDomain()),
    meaning=_MEANING,
    blame=ReshardBlame(_MEANING),
    backend=TensixBackend,
    blind_to=(Kind.RACE, Kind.ACCEPTED),
    faults=fault.descriptions,
    timeout=2.0,
)
