"""Runs all trips of an element-wise loop at once, as numpy arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.dialects import builtin
from xdsl.ir import Block

from stridefuzz.backends.aie.reader import arithmetic
from stridefuzz.backends.aie.reader.frames import Frame
from stridefuzz.backends.aie.reader.memrefs import LOADS, STORES, indices

#: Takes the values of the loop's counter. False, with memory untouched, if the trips must run one by one.
Batch = Callable[[Frame, np.ndarray], bool]


def compile_batch(body: Block) -> Batch | None:
    """None unless the body only computes, loads and stores, and carries nothing from trip to trip."""
    ops: list[Any] = [op for op in body.ops if op.name not in ("arith.constant", "scf.yield", "affine.yield")]
    accesses: list[Any] = [op for op in ops if op.name not in arithmetic.NAMES]
    if len(body.args) > 1 or not all(isinstance(op, LOADS + STORES) for op in accesses):
        return None
    if any(op.memref.type.element_type == builtin.IndexType() or op.memref.owner in ops for op in accesses):
        return None
    steps = [(op, indices(op) if op in accesses else arithmetic.function(op)) for op in ops]

    def run(frame: Frame, counter: np.ndarray) -> bool:
        frame[body.args[0]] = counter
        touched: list[tuple[Any, np.ndarray]] = []
        stores: list[tuple[Any, np.ndarray, Any]] = []
        for op, function in steps:
            if not isinstance(op, LOADS + STORES):
                frame[op.results[0]] = function(*map(frame.__getitem__, op.operands))
                continue
            ref = frame[op.memref]
            at = np.asarray(ref.position(function(frame)))
            # Whatever would be reported is left to the slow way, as is a load of what this loop stores.
            if not ref.holds(at) or any(other.place is ref.place for other, _, _ in stores):
                return False
            if isinstance(op, STORES):
                if not at.ndim or not (at[1:] > at[:-1]).all():
                    return False
                for other, seen in touched:
                    if other.place is ref.place and not (other.dtype is ref.dtype and np.array_equal(seen, at)):
                        return False
                stores.append((ref, at, frame[op.value]))
            elif (ref.marks[at] == ref.written).all():
                frame[op.results[0]] = ref.cells[at]
                touched.append((ref, at))
            else:
                return False
        for ref, at, values in stores:
            ref.cells[at], ref.marks[at] = values, ref.written
        return True

    return run
