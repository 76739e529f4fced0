"""The call family: a user's kernel against their numpy reference."""

from stridefuzz.oracles.case.operation import Operation


class Call(Operation, frozen=True, tag="call"):
    pass
