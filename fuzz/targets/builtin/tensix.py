from stridefuzz.backends.tensix.backend import TensixBackend, chip_of
from stridefuzz.backends.tensix.faults import fault
from stridefuzz.generators.reshard.generator import Domain, TensixGenerator
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.reshard import Reshard
from stridefuzz.oracles.meaning.reshard.meaning import ReshardOracle
from stridefuzz.targets.target import Target

TARGET = Target(
    description="Reshards planned as NoC transfers, on a model of Tenstorrent's Wormhole and Blackhole",
    family=Reshard,
    generator=TensixGenerator(Domain()),
    oracle=ReshardOracle(chip_of),
    backend=TensixBackend,
    blind_to=(Kind.ACCEPTED,),
    faults=fault.descriptions,
    timeout=2.0,
)
