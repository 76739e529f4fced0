"""Turns the regions of a core or of the host into generators: control flow and calls."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import affine, arith, builtin, cf, func, scf
from xdsl.ir import Block, Operation, Region, SSAValue

from stridefuzz.backends.aie.design import AieBuffer, Core, Demand, Lock, Role
from stridefuzz.backends.aie.hardware import Tile
from stridefuzz.backends.aie.problems import Unreadable, broken
from stridefuzz.backends.aie.reader import arithmetic, memrefs
from stridefuzz.backends.aie.reader.batches import compile_batch
from stridefuzz.backends.aie.reader.frames import Action, Frame, Run, Scope
from stridefuzz.backends.aie.reader.syntax import DesignParser, Statement
from stridefuzz.backends.aie.simulator.cores import CoreAgent

_EXITS = (scf.YieldOp, scf.ConditionOp, affine.YieldOp, func.ReturnOp)
_BRANCHES = (cf.BranchOp, cf.ConditionalBranchOp)
OPERATIONS: tuple[type, ...] = (
    *_EXITS,
    *_BRANCHES,
    scf.ForOp,
    scf.IfOp,
    scf.WhileOp,
    scf.IndexSwitchOp,
    scf.ExecuteRegionOp,
    affine.ForOp,
    affine.ApplyOp,
    func.FuncOp,
    func.CallOp,
)

# Designs write "for ever" as a loop of at least this many trips.
_FOR_EVER = (1 << 31) - 1
_TRIPS_PER_TURN = 8
# Outside these numbers of trips, arrays are slower or larger than they are worth.
_BATCHED = range(6, 1 << 20)

#: Runs a region on values for its arguments, and returns the operands of its terminator.
Body = Callable[..., Generator[Any, None, list[Any]]]


class _ParsedProgram:
    def __init__(self, parser: DesignParser, body: Body) -> None:
        self._declared, self._body = parser.declared, body

    def run(self, core: CoreAgent) -> Iterator[Any]:
        return self._body(Frame(self._declared, core))


def compile_core(parser: DesignParser, tile: Tile, body: Region, stack: int, line: int) -> Core:
    compiler = BodyCompiler(parser, "core")
    program = _ParsedProgram(parser, compiler.region(body))
    _require_held_objects(parser, body, compiler.demands)
    return Core(tile, program, compiler.demands, line, stack, compiler.uses)


def _require_held_objects(parser: DesignParser, body: Region, demands: dict[tuple[str, Role], Demand]) -> None:
    """A core never holds more objects than its largest acquire asks for, so no loop can release more in a row."""
    for loop in (op for op in body.walk() if isinstance(op, scf.ForOp | affine.ForOp)):
        released = Counter[tuple[str, Role]]()
        for op in loop.body.block.ops:
            action = getattr(op, "meaning", None)
            if op.regions or isinstance(op, func.CallOp):
                released.clear()
            elif isinstance(action, Action) and action.demand:
                port, most = action.demand[0], demands[action.demand[0]].objects
                released[port] = released[port] + action.releases if action.releases else 0
                if released[port] > most > 0:
                    text = f"the core releases {released[port]} objects of @{port[0]}, and holds at most {most}"
                    raise broken(text, parser.lines[op])


class BodyCompiler:
    def __init__(self, parser: DesignParser, scope: Scope) -> None:
        self._parser, self._scope = parser, scope
        self.demands: dict[tuple[str, Role], Demand] = {}
        self.uses: list[tuple[AieBuffer | Lock, int]] = []
        #: How many operations so far use a lock or a FIFO.
        self._signals = 0
        self._functions: dict[str, tuple[Body, int] | None] = {}

    def region(self, region: Region) -> Body:
        signals = self._signals
        blocks = {block: [step for op in block.ops if (step := self.step(op))] for block in region.blocks}
        is_inert = self._signals == signals and self._scope == "core"
        lines = self._parser.lines

        def run(frame: Frame, values: Sequence[Any] = ()) -> Generator[Any, None, list[Any]]:
            block: Block | None = region.first_block
            while block is not None:
                if values:
                    frame.update(zip(block.args, values, strict=True))
                for step in blocks[block]:
                    if (waits := step(frame)) is not None:
                        yield from waits
                last = block.last_op
                if not isinstance(last, _BRANCHES):
                    return [frame[operand] for operand in last.operands] if isinstance(last, _EXITS) else []
                if isinstance(last, cf.BranchOp):
                    if last.successor is block and (is_inert or not blocks[block]):
                        yield from frame.core.spin(lines[last])
                    block, operands = last.successor, last.arguments
                elif frame[last.cond]:
                    block, operands = last.then_block, last.then_arguments
                else:
                    block, operands = last.else_block, last.else_arguments
                values = [frame[operand] for operand in operands]
                yield frame.pause
            return []

        return run

    def step(self, op: Operation) -> Run | None:
        parser = self._parser
        line = parser.line = parser.lines.get(op, parser.line)
        for operand in op.operands:
            if isinstance(used := parser.declared.get(operand), AieBuffer):
                self.uses.append((used, line))
            elif used or (isinstance(operand.owner, arith.ConstantOp) and not _is_scalar(operand)):
                parser.not_modelled(f"this use of a value of type {operand.type}")
        if isinstance(op, Statement):
            return self._statement(op, line)
        if isinstance(op, _EXITS) or (isinstance(op, _BRANCHES) and self._scope == "core"):
            return None
        if op.name in arithmetic.NAMES:
            return self._arithmetic(op)
        if isinstance(op, scf.ForOp | affine.ForOp):
            return self._for(op, line)
        if isinstance(op, scf.WhileOp):
            return self._while(op)
        if isinstance(op, scf.IfOp | scf.IndexSwitchOp | scf.ExecuteRegionOp):
            return self._choice(op)
        if isinstance(op, affine.ApplyOp):
            return lambda frame: frame.set(op.result, np.int64(*memrefs.evaluate(op.map, _values(frame, op.operands))))
        if self._scope == "core" and isinstance(op, func.CallOp):
            return self._call(op, line)
        if self._scope == "core" and isinstance(op, memrefs.OPERATIONS):
            return memrefs.compile_memref(parser, op)
        if isinstance(op, memrefs.ON_HOST):
            return memrefs.compile_on_host(parser, op)
        return self._misplaced(op)

    def _misplaced(self, op: Operation) -> Run:
        self._parser.not_modelled(f"{self._parser.names[op]} in a {'core' if self._scope == 'core' else 'sequence'}")

    def _statement(self, op: Statement, line: int) -> Run | None:
        action = op.meaning
        if action == "end" or (action is None and not op.regions):
            return None
        if not isinstance(action, Action) or action.scope not in (self._scope, "any"):
            return self._misplaced(op)
        if action.lock:
            self.uses.append((action.lock, line))
        if action.demand and None in self._functions.values():
            raise broken(f"{self._parser.names[op]} must stand in the core itself, not in a function", line)
        if action.demand:
            port, count = action.demand
            self.demands[port] = max(self.demands.get(port, Demand(-1)), Demand(count, line))
        self._signals += bool(action.lock or action.demand)
        return action.run

    def _arithmetic(self, op: Operation) -> Run | None:
        result, operands = op.results[0], tuple(op.operands)
        is_choice_of_memory = isinstance(op, arith.SelectOp) and isinstance(result.type, builtin.MemRefType)
        for value in () if is_choice_of_memory else (result, *operands):
            if not _is_scalar(value):
                self._parser.not_modelled(f"{op.name} on {value.type}")
        if isinstance(op, arith.ConstantOp):
            return None
        function = arithmetic.function(op)
        return lambda frame: frame.set(result, function(*map(frame.__getitem__, operands)))

    def _for(self, op: scf.ForOp | affine.ForOp, line: int) -> Run:
        signals = self._signals
        body, batch = self.region(op.body), compile_batch(op.body.block)
        is_inert = self._signals == signals and self._scope == "core"
        counter = np.dtype(arithmetic.numpy_type(op.body.block.args[0].type)).type

        def run(frame: Frame) -> Iterator[Any]:
            start, stop, step = _bounds(frame, op)
            if step <= 0:
                raise Unreadable(f"the step of a loop must be positive, not {step}", line)
            trips = -((start - stop) // step)
            if batch and trips in _BATCHED and batch(frame, np.arange(start, stop, step).astype(counter)):
                return
            carried = _values(frame, op.iter_args if isinstance(op, scf.ForOp) else op.inits)
            for trip, index in enumerate(range(start, stop, step), 1):
                carried = yield from body(frame, [counter(index), *carried])
                if trip % _TRIPS_PER_TURN == 0:
                    yield from frame.core.spin(line) if is_inert and trips >= _FOR_EVER else [frame.pause]
            frame.update(zip(op.results, carried, strict=True))

        return run

    def _while(self, op: scf.WhileOp) -> Run:
        test, body = self.region(op.before_region), self.region(op.after_region)

        def run(frame: Frame) -> Iterator[Any]:
            carried = _values(frame, op.arguments)
            while True:
                goes_on, *carried = yield from test(frame, carried)
                if not goes_on:
                    return frame.update(zip(op.results, carried, strict=True))
                carried = yield from body(frame, carried)
                yield frame.pause

        return run

    def _choice(self, op: scf.IfOp | scf.IndexSwitchOp | scf.ExecuteRegionOp) -> Run:
        first, *others = [self.region(region) for region in op.regions]
        # The first region is that of "true" in an `if`, and the default in a switch.
        keys = op.cases.get_values() if isinstance(op, scf.IndexSwitchOp) else [0] * len(others)
        bodies = dict(zip(keys, others, strict=True))

        def run(frame: Frame) -> Iterator[Any]:
            body = bodies.get(int(frame[op.operands[0]]), first) if op.operands else first
            frame.update(zip(op.results, (yield from body(frame)), strict=True))

        return run

    def _call(self, op: func.CallOp, line: int) -> Run:
        parser, name = self._parser, op.callee.root_reference.data
        callee = parser.device.functions.get(name) or parser.fail(f"@{name} is not declared")
        if callee.function_type != builtin.FunctionType.from_lists(op.operand_types, op.result_types):
            parser.fail(f"@{name} is declared with another type")
        if not callee.body.blocks:
            parser.design.calls.setdefault(name, line)
            types = [arithmetic.numpy_type(type) for type in op.result_types]
            if not all(map(_is_scalar, op.results)):
                parser.not_modelled("an external function that returns memory")

            def call_kernel(frame: Frame) -> Iterator[Any]:
                results = yield from frame.core.call(name, _values(frame, op.operands), line)
                if len(results) < len(types):
                    raise Unreadable(f"the kernel for @{name} returns nothing", line)
                frame.update(zip(op.results, (np.array(n).astype(t)[()] for n, t in zip(results, types)), strict=False))  # noqa: B905

            return call_kernel
        if name not in self._functions:
            self._functions[name], signals = None, self._signals
            self._functions[name] = self.region(callee.body), self._signals - signals
        body, signals = self._functions[name] or parser.not_modelled(f"the recursion of @{name}")
        self._signals += signals

        def run(frame: Frame) -> Iterator[Any]:
            frame.update(zip(op.results, (yield from body(frame, _values(frame, op.operands))), strict=True))

        return run


def _is_scalar(value: SSAValue) -> bool:
    return arithmetic.numpy_type(value.type) is not None


def _values(frame: Frame, operands: Sequence[SSAValue]) -> list[Any]:
    return [frame[operand] for operand in operands]


def _bounds(frame: Frame, op: scf.ForOp | affine.ForOp) -> tuple[int, int, int]:
    if isinstance(op, scf.ForOp):
        return int(frame[op.lb]), int(frame[op.ub]), int(frame[op.step])
    start = max(memrefs.evaluate(op.lowerBoundMap, _values(frame, op.lowerBoundOperands)))
    stop = min(memrefs.evaluate(op.upperBoundMap, _values(frame, op.upperBoundOperands)))
    return int(start), int(stop), op.step.value.data
