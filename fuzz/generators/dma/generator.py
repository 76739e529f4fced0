"""Draws the dma family: a grid of cores, one or two inputs and an output."""

from collections.abc import Sequence
from math import gcd

from msgspec.structs import replace

from stridefuzz.backends.aie.hardware import CORE, DEFAULT_STACK, MEMORY, SHIM, WORD
from stridefuzz.backends.aie.plan import DmaKnobs
from stridefuzz.draw.generator import Generator, Traits
from stridefuzz.generators.dma import patterns
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.dma import MOST_COLUMNS, MOST_ROWS, Dma, Era, HostView, Operand, Spread, last_element
from stridefuzz.oracles.case.draw import Draw
from stridefuzz.oracles.case.dtypes import COMMON_DTYPES, DType
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.meaning.dma.meaning import require_meaning

_CARRIED = [dtype for dtype in COMMON_DTYPES.values() if dtype.bits >= 8]
_MOST_STEPS, _MOST_DEPTH, _MOST_GAP = 6, 3, 16
_LARGEST_GRID = MOST_ROWS, MOST_COLUMNS["npu2"]
_SIDES = range(1, max(_LARGEST_GRID) + 1)


class DmaGenerator(Generator[None]):
    shapes = 4
    # A case takes time in proportion to its cores, so these give each grid about as much time as any other.
    _side_weights = tuple(1 / side for side in _SIDES)

    def __init__(self, eras: Sequence[Era] = (2025, 2026)) -> None:
        self._eras = eras

    def kernel(self, draw: Draw) -> None:
        """Each case is a design of its own."""

    def case(self, draw: Draw, kernel: None) -> Case[Dma]:
        rows, columns = [draw.choice(_SIDES[:most], self._side_weights[:most]) for most in _LARGEST_GRID]
        is_npu2 = draw.flag() or columns > MOST_COLUMNS["npu1"]
        steps = draw.choice(range(1, _MOST_STEPS + 1), weights=(6, 6, 4, 2, 1, 1))
        era = draw.choice(self._eras)
        design = _Design(draw, rows, columns, steps, era)
        dtypes = [draw.choice(_CARRIED)]
        inputs = [design.input("a", dtypes[0], draw.choice(("cores", "rows", "columns", "all"), weights=(3, 3, 1, 1)))]
        if draw.flag(0.3):
            # Beside a block for each core of a column, a memory tile has channels for one more.
            dtypes.append(draw.choice(_CARRIED))
            inputs.append(design.input("b", dtypes[1], draw.choice(("columns", "all"), weights=(3, 1))))
        output = design.output("out", dtypes[0], inputs[0].streamed)
        dma = _within_descriptors(Dma("npu2" if is_npu2 else "npu1", rows, columns, steps, tuple(inputs), output))
        buffers = [
            Buffer(
                operand.host.buffer,
                dtype.name,
                operand.host.offset + last_element(dma.host_dims(operand)) + 1,
                "output" if operand is dma.output else "input",
            )
            for operand, dtype in zip(dma.operands, [*dtypes, dtypes[0]], strict=True)
        ]
        uses_tasks = draw.flag() or any(dtype.bits > 32 for dtype in dtypes)
        knobs = DmaKnobs(era, "task" if uses_tasks else "memcpy", draw.integer(0, 255))
        return Case(dma, tuple(buffers), Knobs.of(knobs))

    def traits(self, case: Case[Dma]) -> Traits:
        dma = case.op
        first = dma.inputs[0]
        layout = "padded" if first.padding else "strided" if first.to_stream or first.from_stream else "contiguous"
        return Traits(case.buffers[0].dtype, len(first.to_stream) or 1, layout, dma.steps)

    def admit(self, case: Case[Dma]) -> None:
        dma = case.op
        require_meaning(case)
        if case.knobs.typed(DmaKnobs).era == 2025 and any(each.streamed != each.host.block for each in dma.inputs):
            raise BadInput("in the lowering of 2025, a block must have as many elements as its padded stream")

    def signature(self, case: Case[Dma]) -> frozenset[str]:
        dma = case.op
        features = {"padding" for operand in dma.inputs if operand.padding}
        features |= {"repeat" for operand in dma.inputs if operand.repeat > 1}
        features |= {"to_stream" for operand in dma.operands if operand.to_stream}
        features |= {"at_l2" for operand in dma.operands if operand.at_l2}
        features |= {"object_rows" for operand in dma.operands if operand.object_rows > 1}
        return frozenset(features | {"from_stream" for operand in dma.operands if operand.from_stream})


class _Design:
    def __init__(self, draw: Draw, rows: int, columns: int, steps: int, era: Era) -> None:
        self._draw, self._steps, self._era = draw, steps, era
        self._blocks = {"cores": rows * columns, "rows": rows, "columns": columns, "all": 1}
        # A core holds three FIFOs and two records.
        room = (CORE.memory - DEFAULT_STACK) // (3 * _MOST_DEPTH + 2 * steps)
        # A larger block of prime length would have no pattern on a shim tile.
        self._most_bytes = min(room, SHIM.wrap * WORD)

    def _is_spoilt(self) -> bool:
        return self._draw.feature("illegal patterns", 0.025)

    def input(self, name: str, dtype: DType, spread: Spread) -> Operand:
        draw, width = self._draw, dtype.bits // 8
        most = self._most_bytes // width
        length = draw.size(1, most // patterns.grain(width)) * patterns.grain(width)
        # Patterns need a length with factors.
        length *= draw.size(1, min(most // length, 12))
        operand = Operand(HostView(name, ((length, 1),), 0, 0), spread, depth=draw.integer(1, _MOST_DEPTH))
        if draw.flag(0.6):
            dims = patterns.draw_permutation(draw, length, width, MEMORY)
            dims = patterns.draw_overlap(draw, dims, width) if draw.feature("overlaps", 0.15) else dims
            if draw.flag(0.6):
                padding = patterns.draw_padding(draw, dims, width, most)
                padding = patterns.spoil_padding(draw, padding, width) if self._is_spoilt() else padding
                operand = replace(operand, to_stream=dims, padding=padding)
            else:
                operand = replace(
                    operand, to_stream=patterns.spoil(draw, dims, width, MEMORY) if self._is_spoilt() else dims
                )
        streamed, from_stream = operand.streamed, operand.from_stream
        if draw.flag(0.3):
            from_stream = patterns.draw_permutation(draw, streamed, width, CORE)
            from_stream = patterns.spoil(draw, from_stream, width, CORE) if self._is_spoilt() else from_stream
        repeats = [times for times in (1, 2, 3) if self._steps % times == 0]
        repeat = draw.choice(repeats) if draw.flag(0.3) else 1
        # Until 2026 a link moved as much into a buffer as it moved out, padding included.
        host = self._host(name, streamed if self._era == 2025 else length, width, self._steps // repeat, spread)
        if draw.feature("shared host data", 0.2):
            unit = patterns.grain(width)
            overlaps = ({"round_stride": 0}, {"block_stride": draw.size(unit, max(host.block_stride, unit), unit)})
            host = replace(host, **draw.choice(overlaps))
        return self._in_dimensions(replace(operand, host=host, from_stream=from_stream, repeat=repeat), width)

    def output(self, name: str, dtype: DType, length: int) -> Operand:
        draw, width, sides = self._draw, dtype.bits // 8, []
        for feature, kind in (("to stream", CORE), ("from stream", MEMORY)):
            dims = patterns.draw_permutation(draw, length, width, kind) if draw.feature(feature, 0.3) else ()
            sides.append(patterns.spoil(draw, dims, width, kind) if dims and self._is_spoilt() else dims)
        host = self._host(name, length, width, self._steps, "cores")
        operand = Operand(host, to_stream=sides[0], from_stream=sides[1], depth=draw.integer(1, _MOST_DEPTH))
        return self._in_dimensions(operand, width)

    def _in_dimensions(self, operand: Operand, width: int) -> Operand:
        """Gives the FIFOs of a distribute or a join several dimensions: in their types, or in a pattern at L2."""
        draw = self._draw
        if not draw.feature("dimensions at links", 0.15):
            return operand
        block = operand.host.block
        at_l2 = (
            patterns.draw_permutation(draw, block, width, MEMORY)
            if draw.flag() and not block % patterns.grain(width)
            else ()
        )
        return replace(operand, at_l2=at_l2, object_rows=patterns.draw_divisor(draw, gcd(block, operand.streamed)))

    def _host(self, name: str, length: int, width: int, rounds: int, spread: Spread) -> HostView:
        draw, unit = self._draw, patterns.grain(width)
        sizes = patterns.draw_rows(draw, length, width)
        (_, round_stride), (_, block_stride), *dims = patterns.draw_strides(
            draw, [rounds, self._blocks[spread], *sizes], width, _MOST_GAP
        )
        offset = draw.size(0, _MOST_GAP) * unit if draw.feature("offsets", 0.3) else 0
        offset += width < WORD and self._is_spoilt()
        return HostView(name, tuple(dims), block_stride, round_stride, offset)


def _within_descriptors(dma: Dma) -> Dma:
    """Lowers the depths until the busiest memory tile has enough descriptors for its even and its odd channels."""
    while _most_descriptors(dma) > MEMORY.descriptors // 2:
        deepest = max(dma.operands, key=lambda operand: (operand.depth, operand.repeat))
        shallower = replace(deepest, depth=deepest.depth - 1)
        *inputs, output = (shallower if operand is deepest else operand for operand in dma.operands)
        dma = replace(dma, inputs=tuple(inputs), output=output)
    return dma


def _most_descriptors(dma: Dma) -> int:
    """Channels are handed out in the order of the operands. Not every column has a piece of every input."""
    most, first, others = 0, dma.inputs[:1], dma.inputs[1:]
    for inputs in (dma.inputs, first, others) if others else (first, others):
        receiving, sending = [], []
        for operand in inputs:
            blocks = dma.blocks(operand) // gcd(dma.blocks(operand), dma.columns)
            receiving.append(operand.depth * blocks)
            sending += [operand.depth * operand.repeat] * blocks
        receiving += [dma.output.depth] * dma.rows
        sending.append(dma.output.depth * dma.rows)
        most = max(most, sum(receiving[::2] + sending[::2]), sum(receiving[1::2] + sending[1::2]))
    return most


class CommandGenerator(DmaGenerator):
    """For another compiler, which may turn down what mlir-aie has not always lowered."""

    shapes = 8
    # mlir-aie's passes take time in proportion to the square of a design's size.
    _side_weights = tuple(1 / side**2 for side in _SIDES)

    def case(self, draw: Draw, kernel: None) -> Case[Dma]:
        case = super().case(draw, kernel)
        is_unusual = any(
            operand.from_stream or operand.at_l2 or operand.repeat > 1 or operand.padding for operand in case.op.inputs
        )
        # Its verifier once held every size to 512, and each stride to the size of its buffer.
        dims = [(each, dim) for each in case.op.operands for dim in each.to_stream + each.from_stream + each.at_l2]
        is_unusual |= any(size > 512 or stride > operand.host.block for operand, (size, stride) in dims)
        return replace(case, may_refuse=is_unusual)
