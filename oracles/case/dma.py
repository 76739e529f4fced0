"""The dma family: strided, padded transfers through FIFOs, split and joined over a grid."""

from stridefuzz.oracles.case.operation import Operation


class Dma(Operation, frozen=True, tag="dma"):
    pass
