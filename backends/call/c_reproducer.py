"""The standalone reproducer of a call to a C kernel."""

from stridefuzz.backends.call.signature import Signature
from stridefuzz.backends.call.sources import Sources
from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case


def c_reproducer(sources: Sources, signature: Signature | None, case: Case, expectation: Expectation) -> dict[str, str]:
    return {}
