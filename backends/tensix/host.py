"""The host, which writes a tensor and reads it back. It reaches any address, at any alignment and with any size."""

import numpy as np

from stridefuzz.backends.tensix.tensor import ChipTensor, item, windows
from stridefuzz.oracles.case.exchange import Incident, Kind


def run_addresses(tensor: ChipTensor) -> np.ndarray:
    """Where each run of each row starts."""
    return tensor.addresses(np.arange(tensor.rows), np.arange(0, tensor.width, tensor.run))


def write(tensor: ChipTensor, elements: bytes, before: bytes) -> bytes:
    """The image of a tensor, once the host has written its elements."""
    image, (places, _) = bytearray(before), tensor.locate(run_addresses(tensor))
    for columns, runs in _runs(tensor, elements):
        windows(image, runs.itemsize)[places[:, columns]] = runs
    return bytes(image)


def read(tensor: ChipTensor, image: bytes, poison: np.ndarray) -> tuple[bytes, list[Incident]]:
    """The elements of a tensor. A read that leaves its bank gives poison."""
    elements, incidents = bytearray(tensor.rows * tensor.width * tensor.itemsize), list[Incident]()
    addresses = run_addresses(tensor)
    places, into = tensor.locate(addresses)
    for columns, runs in _runs(tensor, elements):
        size, at = runs.itemsize, places[:, columns]
        outside = into[:, columns] > tensor.bank_bytes - size
        if np.count_nonzero(outside):
            text = f"a read of {size:,} bytes at {tensor.describe(int(addresses[:, columns][outside][0]))} leaves it"
            incidents.append(Incident(Kind.OVERREAD, text, "dst"))
            at[outside] = len(image)
            image += np.resize(poison, size).tobytes()
        runs[...] = windows(image, size)[at]
    return bytes(elements), incidents[:1]


def _runs(tensor: ChipTensor, elements: bytes | bytearray) -> list[tuple[slice, np.ndarray]]:
    """The whole runs of each row, and any short last one: which they are, and views of them in `elements`."""
    size, row = tensor.run * tensor.itemsize, tensor.width * tensor.itemsize
    whole, rest = divmod(row, size)
    return [
        (
            slice(first, first + count),
            np.ndarray((tensor.rows, count), item(length), elements, first * size, (row, size)),
        )
        for first, count, length in ((0, whole, size), (whole, 1, rest))
        if count and length
    ]
