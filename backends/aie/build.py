"""Builds the design for a case of the dma family, at the level of FIFOs."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache

from stridefuzz.backends.aie.design import (
    AieBuffer,
    Core,
    Demand,
    Descriptor,
    Design,
    End,
    Fifo,
    Iteration,
    Link,
    MemRef,
    Role,
    Step,
    Task,
)
from stridefuzz.backends.aie.hardware import DEVICES, Tile
from stridefuzz.backends.aie.plan import DmaKnobs, DmaPlan, continues, fold
from stridefuzz.backends.aie.relay import Relay
from stridefuzz.backends.aie.split import L2Buffer, Piece, Users, split_evenly
from stridefuzz.backends.aie.steps import Await, Configure, Start
from stridefuzz.oracles.case.buffer import Buffer
from stridefuzz.oracles.case.dma import Dma, Era, HostView, Operand, Spread, pattern_length
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.model import Case

_SHIM_ROW, _MEMORY_ROW, _FIRST_CORE_ROW = 0, 1, 2
_ONE_OBJECT = Demand(1)
# Tiles that are one object compare at once, and a design compares them thousands of times.
_tile = cache(Tile)


@cache
def users_of_blocks(spread: Spread, rows: int, columns: int) -> tuple[Users, ...]:
    by_column = tuple(tuple((row, column) for row in range(rows)) for column in range(columns))
    cores = tuple(core for column in by_column for core in column)
    by_row = tuple(zip(*by_column, strict=True))
    return {"cores": tuple((core,) for core in cores), "rows": by_row, "columns": by_column, "all": (cores,)}[spread]


def l2_buffers(case: Case[Dma]) -> list[L2Buffer]:
    dma = case.op
    return [
        L2Buffer(
            buffer.name,
            buffer.role == "output",
            dma.rows,
            dma.columns,
            DTYPES[buffer.dtype].nbytes(operand.host.block),
            users_of_blocks(operand.spread, dma.rows, dma.columns),
        )
        for operand, buffer in zip(dma.operands, case.buffers, strict=True)
    ]


@lru_cache(maxsize=256)
def record_buffer(name: str, row: int, column: int) -> str:
    return f"{name}_record_{column}_{row + _FIRST_CORE_ROW}"


def build(case: Case[Dma], splits: Sequence[Sequence[Piece]], plan: DmaPlan) -> Design:
    """`splits` has the pieces of each of the case's buffers."""
    return _Builder(case, plan).build(splits)


def sample_design(era: Era) -> Design:
    """The least that has every operation whose spelling has changed."""
    source, target = (Operand(HostView(name, ((16, 1),), 16, 16)) for name in ("a", "out"))
    buffers = Buffer("a", "i32", 16, "input"), Buffer("out", "i32", 16, "output")
    case = Case(Dma("npu2", 1, 1, 1, (source,), target), buffers, Knobs.of(DmaKnobs(era, "task")))
    return build(case, [split_evenly(buffer) for buffer in l2_buffers(case)], DmaPlan())


class _Builder:
    def __init__(self, case: Case[Dma], plan: DmaPlan) -> None:
        self._dma, self._plan, self._knobs = case.op, plan, case.knobs.typed(DmaKnobs)
        self._design = Design(DEVICES[case.op.device], self._knobs.era)
        self._design.arguments = [
            AieBuffer(buffer.name, None, MemRef(DTYPES[buffer.dtype], (buffer.length,))) for buffer in case.buffers
        ]
        steps = case.op.steps
        self._relays: dict[Tile, Relay] = defaultdict(lambda: Relay(steps, [], ""))
        self._descriptors_used: dict[int, int] = defaultdict(int)

    def build(self, splits: Sequence[Sequence[Piece]]) -> Design:
        design = self._design
        starts: list[Step] = []
        waits: list[Step] = []
        for operand, argument, pieces in zip(self._dma.operands, design.arguments, splits, strict=True):
            is_output = argument is design.arguments[-1]
            for number, piece in enumerate(pieces):
                name = f"{argument.name}_piece_{number}"
                (self._join if is_output else self._distribute)(name, operand, argument, piece)
                first = piece.start if is_output else self._plan.first_block(piece, number)
                task = self._transfer(name, operand, argument, piece, first)
                starts += [Configure(task), Start(task)]
                if is_output:
                    task.issues_token = True
                    waits.append(Await(name))
        design.sequence = starts + waits
        for tile, relay in self._relays.items():
            # Only a flawed split leaves a core without its FIFOs, and that design is written out but never run.
            if relay.inputs and relay.output:
                demands: dict[tuple[str, Role], Demand] = {(fifo, "Consume"): _ONE_OBJECT for fifo, _ in relay.inputs}
                demands[relay.output, "Produce"] = _ONE_OBJECT
                design.cores.append(Core(tile, relay, demands))
        return design

    def _distribute(self, name: str, operand: Operand, argument: AieBuffer, piece: Piece) -> None:
        design, dtype, depth, block = self._design, argument.type.dtype, operand.depth, operand.host.block
        shim, memory = _tile(piece.column, _SHIM_ROW), _tile(piece.column, _MEMORY_ROW)
        whole, streamed = MemRef(dtype, (len(piece.users), *_shape(operand, block))), operand.streamed
        design.fifos.append(Fifo(name, whole, End(shim, depth), [End(memory, depth, operand.at_l2)], lists_depths=True))
        small, records = MemRef(dtype, _shape(operand, streamed)), MemRef(dtype, (self._dma.steps, streamed))
        link = Link([name], [], _offsets(piece, block))
        for number, users in enumerate(piece.users, piece.start):
            fifo = Fifo(f"{argument.name}_block_{number}", small, End(memory, depth, operand.to_stream), [], 0, True)
            fifo.padding, fifo.repeat = operand.padding, operand.repeat if operand.repeat > 1 else None
            for row, column in users:
                tile = _tile(column, row + _FIRST_CORE_ROW)
                fifo.consumers.append(End(tile, depth, operand.from_stream))
                record = AieBuffer(record_buffer(argument.name, row, column), tile, records)
                design.buffers.append(record)
                self._relays[tile].inputs.append((fifo.name, record))
            design.fifos.append(fifo)
            link.outputs.append(fifo.name)
        design.links.append(link)

    def _join(self, name: str, operand: Operand, argument: AieBuffer, piece: Piece) -> None:
        design, dtype, depth, block = self._design, argument.type.dtype, operand.depth, operand.host.block
        shim, memory = _tile(piece.column, _SHIM_ROW), _tile(piece.column, _MEMORY_ROW)
        small, link = MemRef(dtype, _shape(operand, block)), Link([], [name], _offsets(piece, block))
        for number, users in enumerate(piece.users, piece.start):
            for row, column in users[:1]:
                core = End(_tile(column, row + _FIRST_CORE_ROW), depth, operand.to_stream)
                fifo = Fifo(f"{argument.name}_block_{number}", small, core, [End(memory, depth, operand.from_stream)])
                fifo.lists_depths, self._relays[core.tile].output = True, fifo.name
                design.fifos.append(fifo)
                link.inputs.append(fifo.name)
        whole = MemRef(dtype, (len(piece.users), *_shape(operand, block)))
        design.fifos.append(Fifo(name, whole, End(memory, depth, operand.at_l2), [End(shim, depth)], lists_depths=True))
        design.links.append(link)

    def _transfer(self, name: str, operand: Operand, argument: AieBuffer, piece: Piece, first: int) -> Task:
        host, rounds = operand.host, self._dma.steps // operand.repeat
        are_one = continues if operand is self._dma.output else self._plan.folds
        dims = fold(((len(piece.users), host.block_stride), *host.dims), are_one)
        descriptor = Descriptor(argument, host.offset + first * host.block_stride, pattern_length(dims), dims)
        descriptor.iteration = Iteration(rounds, host.round_stride) if rounds > 1 else None
        descriptor.id = self._descriptors_used[piece.column]
        self._descriptors_used[piece.column] += 1
        return Task(name, [descriptor], runs=rounds, is_memcpy=self._knobs.host == "memcpy")


def _shape(operand: Operand, length: int) -> tuple[int, ...]:
    rows = operand.object_rows
    return (rows, length // rows) if rows > 1 else (length,)


def _offsets(piece: Piece, block: int) -> tuple[int, ...]:
    return tuple(range(0, len(piece.users) * block, block)) if len(piece.users) > 1 else ()
