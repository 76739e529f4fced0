"""What one buffer descriptor can express. Each check gives the broken rule in words, or nothing."""

from functools import lru_cache

from stridefuzz.backends.aie.design import Descriptor, Iteration, Task
from stridefuzz.backends.aie.hardware import (
    MEMORY,
    MOST_ITERATIONS,
    MOST_PADDING,
    SHIM,
    WORD,
    Direction,
    TileKind,
)
from stridefuzz.backends.aie.patterns import is_contiguous, walk
from stridefuzz.backends.aie.problems import Problem
from stridefuzz.oracles.case.dma import Dims, Era, Padding, last_element, padded_length, pattern_length
from stridefuzz.oracles.case.exchange import Kind

# A chain has the same pattern for each of its buffers.
_last_element = lru_cache(maxsize=256)(last_element)


def static_problem(descriptor: Descriptor, kind: TileKind, direction: Direction) -> Problem | None:
    """For a descriptor that is part of the design."""
    dims, buffer = descriptor.dims, descriptor.buffer
    text = _static_text(dims, descriptor.padding, descriptor.length, buffer.type.width, kind, direction)
    if not text and (descriptor.offset < 0 or descriptor.offset % WORD or descriptor.iteration):
        text = _placement(descriptor, buffer.type.width, kind)
        if not text and descriptor.iteration and descriptor.iteration.size > 1 and not descriptor.iteration.stride:
            text = "an iteration needs a stride; a plain repeat is the repeat_count of its chain"
    if text:
        return Problem(Kind.REFUSED, text, descriptor.line, buffer.name)
    # Like mlir-aie's verifier, this leaves the offset out. A run checks each access in full.
    if dims and (last := _last_element(dims)) >= buffer.type.length:
        return _out_of_bounds(descriptor, last, direction)
    return None


def stray_problem(descriptor: Descriptor, kind: TileKind, direction: Direction) -> Problem | None:
    """For a legal descriptor of a design that is not run: an access beyond its buffer that any run would make."""
    buffer = descriptor.buffer
    width = buffer.type.width
    pattern = walk(descriptor.dims, descriptor.padding, descriptor.length, width, kind.dims)
    last = descriptor.offset + (pattern.reach // width if pattern else descriptor.length) - 1
    is_stray = last >= buffer.type.length and descriptor.length and not (pattern and pattern.carries)
    return _out_of_bounds(descriptor, last, direction) if is_stray else None


def _out_of_bounds(descriptor: Descriptor, last: int, direction: Direction) -> Problem:
    fault, verb = (Kind.OVERREAD, "reads") if direction == "MM2S" else (Kind.OVERRUN, "writes")
    name, length = descriptor.buffer.name, descriptor.buffer.type.length
    text = f"out of bounds: the descriptor {verb} up to element {last} of {name}, which has {length}"
    return Problem(fault, text, descriptor.line, name)


def host_problem(descriptor: Descriptor, task: Task, kind: TileKind, direction: Direction, era: Era) -> Problem | None:
    """For a descriptor that the host writes."""
    width = descriptor.buffer.type.width
    # The stride of a dimension of one is never written to the hardware.
    dims = tuple([(size, stride if size > 1 else WORD) for size, stride in descriptor.dims[:-1]])
    dims += tuple([(size, stride if size > 1 else 1) for size, stride in descriptor.dims[-1:]])
    padding, length = descriptor.padding, descriptor.length
    if padding and len(padding) < len(dims):
        padding = ((0, 0),) * (len(dims) - len(padding)) + padding
    elements = pattern_length(dims)
    if dims and min(dims)[0] > 0 and kind is SHIM and is_contiguous(dims) and (era > 2025 or elements == dims[-1][0]):
        # A linear transfer is written with no wraps, and so escapes their limit.
        dims = ()
    text = _static_text(dims, padding, length, width, kind, direction) or _placement(descriptor, width, kind)
    if task.is_memcpy and width > WORD:
        text = f"dma_memcpy_nd takes elements of at most 32 bits, not {width * 8}"
    elif odd := [stride for _, stride in descriptor.dims[:-1] if stride > 1 and stride * width % WORD]:
        # mlir-aie refuses this even in a dimension of one.
        text = text or _not_words("an outer stride", odd[0], width)
    elif not text and descriptor.dims and not padding and length != elements:
        text = f"len is {length}, but the three innermost sizes of a task must multiply to it, and give {elements}"
    return Problem(Kind.REFUSED, text, descriptor.line, descriptor.buffer.name) if text else None


@lru_cache(maxsize=256)
def _static_text(dims: Dims, padding: Padding, length: int, width: int, kind: TileKind, direction: Direction) -> str:
    if length < 0:
        return f"the length {length} is negative"
    if text := (dims and _dims(dims, width, kind)) or (padding and _padding(dims, padding, width, kind, direction)):
        return text
    if padding and padded_length(dims, padding) > length:
        return (
            f"the data exceeds len after padding: it has {padded_length(dims, padding)} elements, and len is {length}"
        )
    if length * width % WORD:
        return _not_words("the length", length, width)
    if length * width // WORD > kind.length:
        return f"the length is {length * width // WORD} words; a {kind.name} allows {kind.length}"
    return ""


def _not_words(what: str, elements: int, width: int) -> str:
    return f"{what} must be a whole number of 32-bit words, but {elements} elements are {elements * width} bytes"


def _dims(dims: Dims, width: int, kind: TileKind) -> str:
    if len(dims) > kind.dims:
        return f"a {kind.name} cannot take more than {kind.dims} dimensions, and the pattern has {len(dims)}"
    for level, (size, stride) in enumerate(reversed(dims)):
        if size < 1 or stride < 1:
            return f"sizes and strides must be positive, but D{level} has size {size} and stride {stride}"
        if level == 0 and width != WORD and stride != 1:
            return f"for {width * 8}-bit elements the innermost stride must be 1, not {stride}"
        if level == 0 and size * width % WORD:
            return _not_words("the innermost size", size, width)
        if level > 0 and stride * width % WORD:
            return _not_words("an outer stride", stride, width)
        wrap, step = (size, stride * width // WORD) if level else (size * width // WORD, stride)
        if wrap > kind.wrap and level < kind.dims - 1:
            return f"the size of D{level} needs a wrap of {wrap}; a {kind.name} allows {kind.wrap}"
        if step > kind.step:
            return f"the stride of D{level} is {step} words; a {kind.name} allows {kind.step}"
    return ""


def _padding(dims: Dims, padding: Padding, width: int, kind: TileKind, direction: Direction) -> str:
    if kind is not MEMORY or direction != "MM2S":
        return f"only an MM2S channel of a memory tile can add padding, not {direction} of a {kind.name}"
    if len(padding) != len(dims):
        return f"padding needs one pair for each dimension, but there are {len(padding)} pairs for {len(dims)}"
    for level, pair in enumerate(reversed(padding)):
        for side, count in zip(("before", "after"), pair, strict=True):
            if level == 0 and count * width % WORD:
                return _not_words(f"the innermost padding {side}", count, width)
            field = count if level else count * width // WORD
            most = MOST_PADDING[level] if level < len(MOST_PADDING) else 0
            if not 0 <= field <= most:
                return f"the padding {side} D{level} is {field}{'' if level else ' words'}; the hardware allows {most}"
    return ""


def _placement(descriptor: Descriptor, width: int, kind: TileKind) -> str:
    if descriptor.offset < 0:
        return f"the offset {descriptor.offset} is negative"
    if descriptor.offset * width % WORD:
        return _not_words("the offset", descriptor.offset, width)
    return _iteration(descriptor.iteration, width, kind) if descriptor.iteration else ""


def _iteration(iteration: Iteration, width: int, kind: TileKind) -> str:
    size, stride, current = iteration
    # With a stride of 0 it is plain repetition, which the task's repeat count does alone.
    if size < 1 or (size > MOST_ITERATIONS and stride) or not 0 <= current < size:
        return f"iteration {current} of {size}: the outermost size must be from 1 to {MOST_ITERATIONS}"
    if size > 1 and stride * width % WORD:
        return _not_words("the iteration stride", stride, width)
    if size > 1 and not 0 <= stride * width // WORD <= kind.step:
        return f"the iteration stride is {stride * width // WORD} words; a {kind.name} allows 0 to {kind.step}"
    return ""
