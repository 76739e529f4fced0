"""Vets stored cases: the `triton` backend has kernels for only some copies and programs."""

import numpy as np

from stridefuzz.backends.triton.knobs import (
    DESCRIPTOR_ALIGN,
    ELEMENTS,
    MOST_DESCRIBED,
    PREDICATE,
    TritonKnobs,
    has_cast,
    is_fp8,
)
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.copy import Copy
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Program
from stridefuzz.oracles.case.program.steps import Cast, Pad
from stridefuzz.oracles.case.program.types import require
from stridefuzz.oracles.case.tile.operation import Tile

# Triton's limit on the elements of a block.
_MOST_IN_BLOCK = 1 << 20


def nan_pattern(dtype: DType) -> int:
    return int(np.array(np.nan).astype(dtype.numpy).view(dtype.pattern))


def admit(case: Case) -> None:
    knobs = case.knobs.typed(TritonKnobs)
    require(knobs.rows * knobs.columns <= _MOST_IN_BLOCK, "the block is too large for Triton")
    for buffer in case.buffers:
        require(buffer.dtype in ELEMENTS, f"Triton has no {buffer.dtype}")
        require(
            buffer.align >= DTYPES[buffer.dtype].pattern.itemsize, f"{buffer.name} is aligned to less than an element"
        )
    if isinstance(case.op, Copy):
        _admit_copy(case, case.op, knobs)
    elif isinstance(case.op, Tile):
        require(not is_fp8(case.buffers[0].dtype), "a tile holds no 8-bit floats; use u8")
    else:
        assert isinstance(case.op, Program)
        _admit_program(case, case.op, knobs)


def _admit_copy(case: Case, copy: Copy, knobs: TritonKnobs) -> None:
    digits = tuple(map(int, copy.predicate))
    extra = (Buffer(PREDICATE, "u8", len(digits), "input", values=digits),) if digits else ()
    names = [buffer.name for buffer in case.buffers[:2]]
    require(
        names == [copy.src.buffer, copy.dst.buffer] and case.buffers[2:] == extra,
        "the buffers must be the source, the destination and the digits of any predicate",
    )
    src, dst = copy.src.layout, copy.dst.layout
    require(bool(src.sizes and dst.sizes), "each layout needs a mode")
    if knobs.style == "flat":
        return
    require(
        src.sizes == dst.sizes and len(src.sizes) <= 3 and not (digits or src.swizzle or dst.swizzle),
        "only a flat copy has a predicate, a swizzle, two shapes or more than three modes",
    )
    if knobs.style == "descriptor":
        require(len(src.sizes) == 2 and src.size > 0, "a descriptor has two modes, and is not empty")
        dst_strides = dst.strides[::-1] if knobs.transposed else dst.strides
        require(src.strides[0] == dst_strides[0] == 1, "the rows of a descriptor are contiguous")
        rows = [knobs.rows] * knobs.transposed
        _admit_descriptor(case, knobs, [src.strides[1], dst_strides[1], copy.src.offset, copy.dst.offset, *rows])


def _admit_program(case: Case, program: Program, knobs: TritonKnobs) -> None:
    graph = program.graph
    require(
        len(graph.inputs) == len(graph.steps) == 1 and graph.results == (1,), "a program has one input and one step"
    )
    step, dtype, shape = graph.steps[0], DTYPES[graph.inputs[0].dtype], program.shapes[0]
    if isinstance(step, Cast):
        require(has_cast(dtype.name, step.dtype), f"Triton has no cast from {dtype.name} to {step.dtype}")
        return
    require(isinstance(step, Pad) and len(shape) == 2 and 0 not in shape, "the step is a cast, or a pad of a matrix")
    assert isinstance(step, Pad)
    fills = (0, nan_pattern(dtype)) if dtype.is_float else (0,)
    require(
        step.mode == "constant" and not any(step.interior) and step.value in fills, "a descriptor fills with 0 or NaN"
    )
    require(step.low[1] >= 0, "a pad does not cut columns")
    _admit_descriptor(case, knobs, [shape[1], step.low[1]])


def _admit_descriptor(case: Case, knobs: TritonKnobs, counts: list[int]) -> None:
    width = DTYPES[case.buffers[0].dtype].pattern.itemsize
    sizes = [*(buffer.align for buffer in case.buffers), *(count * width for count in (knobs.columns, *counts))]
    require(
        all(size >= 0 and size % DESCRIPTOR_ALIGN == 0 for size in sizes),
        f"the buffers, rows and blocks of a descriptor are aligned to {DESCRIPTOR_ALIGN} bytes",
    )
    require(max(knobs.rows, knobs.columns) <= MOST_DESCRIBED, "the block is too large for a descriptor")
