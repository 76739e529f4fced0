"""Whether what an external function writes or returns can decide what a core does next, or where."""

from collections.abc import Iterator, Sequence

from xdsl.dialects import affine, cf, func, memref, scf
from xdsl.ir import Block, Operation, SSAValue

from stridefuzz.backends.aie.reader.memrefs import LOADS, STORES
from stridefuzz.backends.aie.reader.syntax import DesignParser

_PASSING_ON = (scf.YieldOp, scf.ConditionOp, affine.YieldOp, cf.BranchOp, cf.ConditionalBranchOp)


def first_steered_line(parser: DesignParser, ops: Sequence[Operation]) -> int:
    """0 if there is none. It errs on the side of finding one."""
    seen: set[SSAValue] = set()
    for op in ops:
        waiting = list(_deciders(op))
        while waiting:
            if (value := waiting.pop()) not in seen:
                seen.add(value)
                if _is_foreign(parser, value):
                    return parser.lines.get(op, 1)
                waiting += _sources(value, ops)
    return 0


def _deciders(op: Operation) -> Sequence[SSAValue]:
    if isinstance(op, LOADS + STORES):
        return op.indices
    if isinstance(op, scf.ForOp):
        return op.lb, op.ub, op.step
    if isinstance(op, scf.IfOp | scf.IndexSwitchOp | scf.ConditionOp | cf.ConditionalBranchOp):
        return op.operands[:1]
    if isinstance(op, affine.ForOp | memref.SubviewOp | memref.ReinterpretCastOp | memref.ViewOp):
        return op.operands
    value = getattr(getattr(op, "meaning", None), "value", None)
    return [value] if isinstance(value, SSAValue) else []


def _is_foreign(parser: DesignParser, value: SSAValue) -> bool:
    """Only the host writes a buffer that cores do nothing with but load from, and that no descriptor names."""
    if isinstance(op := value.owner, LOADS):
        source = op.memref
        is_read_only = all(isinstance(use.operation, LOADS) for use in source.uses)
        return not (is_read_only and source in parser.declared and parser.declared[source] not in parser.transferred)
    return isinstance(op, func.CallOp)


def _sources(value: SSAValue, ops: Sequence[Operation]) -> Iterator[SSAValue]:
    """What a value may be computed from."""
    owner = value.owner
    holder = owner.parent_op() if isinstance(owner, Block) else owner
    if holder is None:
        return
    yield from holder.operands
    is_counter = isinstance(owner, Block) and isinstance(holder, scf.ForOp | affine.ForOp) and value is owner.args[0]
    for region in () if is_counter else holder.regions:
        for block in region.blocks:
            yield from block.last_op.operands if isinstance(block.last_op, _PASSING_ON) else ()
    if isinstance(holder, func.FuncOp):
        for call in ops:
            if isinstance(call, func.CallOp) and call.callee.root_reference == holder.sym_name:
                yield from call.operands
