from stridefuzz.backends.c.backend import CBackend
from stridefuzz.backends.c.faults import fault
from stridefuzz.generators.c import CGenerator
from stridefuzz.oracles.blame.copy import CopyBlame
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.meaning.copy import CopyMeaning
from stridefuzz.targets.target import Target

TARGET = Target(
    description="Generated C copies, built by the host's compiler (CC) and run on this CPU",
    family=Copy,
    generator=CGenerator(),
    meaning=CopyMeaning(),
    blame=CopyBlame(),
    backend=CBackend,
    blind_to=(Kind.RACE, Kind.ACCEPTED),
    faults=fault.descriptions,
    timeout=0.5,
)
