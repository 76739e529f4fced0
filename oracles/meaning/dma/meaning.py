"""What a case of the dma family means. Nothing here knows of pieces, FIFOs or descriptors."""

import numpy as np

from stridefuzz.oracles.case.dma import Dims, Dma, Operand, last_element, pattern_length, record_name
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Expectation, Image
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.meaning.base import Meaning
from stridefuzz.oracles.meaning.dma.rules import broken_rule
from stridefuzz.oracles.meaning.images import Images
from stridefuzz.oracles.meaning.padding import padded


def indices(dims: Dims, offset: int = 0) -> np.ndarray:
    """The element that each coordinate of a pattern stands for."""
    found = np.array([offset])
    for size, stride in reversed(dims):
        if size > 1:
            found = np.add.outer(np.arange(size) * stride, found).ravel()
    return found.reshape([size for size, _ in dims])


def _in_order(dims: Dims, offset: int) -> np.ndarray | slice:
    """The elements of a pattern; as a slice, which is much faster to write to, if each follows the one before."""
    length = 1
    for size, stride in reversed(dims):
        if size > 1 and stride != length:
            return indices(dims, offset).ravel()
        length *= size
    return slice(offset, offset + length)


def walked(objects: np.ndarray, dims: Dims) -> np.ndarray:
    """A view in which a pattern's coordinates take the place of the last axis. It must lie within that axis."""
    objects = np.ascontiguousarray(objects)
    shape = [*objects.shape[:-1], *[size for size, _ in dims]]
    strides = [*objects.strides[:-1], *[stride * objects.itemsize for _, stride in dims]]
    return np.ndarray(shape, objects.dtype, objects, 0, strides)


def streamed(objects: np.ndarray, operand: Operand) -> np.ndarray:
    """What each object, along the last axis, has become on the other side of its stream."""
    leading = objects.shape[:-1]
    if operand.to_stream:
        objects = walked(objects, operand.to_stream)
        if operand.padding:
            objects = padded(objects, [(0, 0)] * len(leading) + list(operand.padding))
        objects = objects.reshape(*leading, -1)
    return scattered(objects, operand.from_stream)


def scattered(stream: np.ndarray, dims: Dims) -> np.ndarray:
    """The objects that a stream fills, along the last axis, in the order of a pattern."""
    if not dims:
        return stream
    objects = np.empty(stream.shape, stream.dtype)
    written = walked(objects, dims)
    written[...] = stream.reshape(written.shape)
    return objects


def at_each_core(blocks: np.ndarray, dma: Dma, operand: Operand) -> np.ndarray:
    """Blocks by round, number and element become objects by step, core and element."""
    columns, rows = dma.columns, dma.rows
    grid = {"cores": (columns, rows), "rows": (1, rows), "columns": (columns, 1), "all": (1, 1)}[operand.spread]
    objects = np.empty((len(blocks), operand.repeat, columns, rows, blocks.shape[-1]), blocks.dtype)
    objects[...] = blocks.reshape(len(blocks), 1, *grid, -1)
    return objects.reshape(dma.steps, columns * rows, -1)


class DmaMeaning(Meaning):
    def expect(self, case: Case[Dma], prefill: int = 0) -> Expectation:
        dma, memory = case.op, Images(case, prefill)
        memory.expectation.illegal = broken_rule(case)
        if memory.expectation.illegal:
            return memory.expectation
        at_cores = []
        for operand, buffer in zip(dma.inputs, case.buffers, strict=False):
            elements = walked(memory.read(buffer.name)[operand.host.offset :], dma.host_dims(operand))
            blocks = scattered(elements.reshape(*elements.shape[:2], -1), operand.at_l2)
            at_cores.append(at_each_core(streamed(blocks, operand), dma, operand))
            record = Image(DTYPES[buffer.dtype], at_cores[-1].swapaxes(0, 1).tobytes(), outputs=slice(None))
            memory.expectation.images[record_name(buffer.name)] = record
        targets = _in_order(dma.host_dims(dma.output), dma.output.host.offset)
        blocks = streamed(at_cores[0], dma.output)
        sent = walked(blocks, dma.output.at_l2) if dma.output.at_l2 else blocks
        memory.write(dma.output.host.buffer, targets, sent.ravel())
        return memory.expectation


def require_meaning(case: Case[Dma]) -> None:
    """Vets a stored case whose patterns the hardware takes, for what the generator never draws."""
    dma = case.op
    if broken_rule(case):
        return
    for operand in dma.operands:
        name = operand.host.buffer
        if last_element(operand.to_stream) >= operand.host.block:
            raise BadInput(f"{name}: to_stream reaches outside its block")
        for field, dims in (("from_stream", operand.from_stream), ("at_l2", operand.at_l2)):
            if last_element(dims) >= pattern_length(dims) or np.unique(indices(dims)).size < pattern_length(dims):
                raise BadInput(f"{name}: {field} must visit each element of an object once")
    targets = indices(dma.host_dims(dma.output))
    if np.unique(targets).size < targets.size:
        raise BadInput("the blocks of the output overlap, so the result would depend on the order")
