"""The reshard family: a tensor moves between placements."""

from stridefuzz.oracles.case.operation import Operation


class Reshard(Operation, frozen=True, tag="reshard"):
    pass
