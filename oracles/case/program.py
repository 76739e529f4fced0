"""The program family: a small graph of tensor operations and casts."""

from stridefuzz.oracles.case.operation import Operation


class Program(Operation, frozen=True, tag="program"):
    pass
