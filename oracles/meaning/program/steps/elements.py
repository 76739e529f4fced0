"""What the steps mean that make or change elements."""

import numpy as np

from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.program import steps
from stridefuzz.oracles.meaning import casts
from stridefuzz.oracles.meaning.program.steps.base import Arrays, carry, compute

FUNCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "min": np.minimum,
    "max": np.maximum,
}


@compute.register
def _cast(step: steps.Cast, dtype: DType, operands: Arrays) -> np.ndarray:
    return casts.cast(dtype, DTYPES[step.dtype], operands[0])


@compute.register
def _elementwise(step: steps.Elementwise, dtype: DType, operands: Arrays) -> np.ndarray:
    return casts.wrap(dtype, FUNCTIONS[step.function](*(dtype.numbers(side) for side in operands)))


@carry.register
def _carry_in_place(step: steps.Cast | steps.Elementwise, dtype: DType, operands: Arrays, marks: Arrays) -> np.ndarray:
    return np.asarray(np.maximum.reduce(marks))


@compute.register
def _bitcast(step: steps.Bitcast, dtype: DType, operands: Arrays) -> np.ndarray:
    x, new = operands[0], DTYPES[step.dtype]
    if new.bits == dtype.bits:
        return x
    shape = (*x.shape, dtype.bits // new.bits) if new.bits < dtype.bits else x.shape[:-1]
    return new.unpack(dtype.pack(x)).reshape(shape)


@carry.register
def _carry_bitcast(step: steps.Bitcast, dtype: DType, operands: Arrays, marks: Arrays) -> np.ndarray:
    new = DTYPES[step.dtype]
    if new.bits < dtype.bits:
        return np.repeat(marks[0][..., None], dtype.bits // new.bits, -1)
    return np.asarray(marks[0].max(-1)) if new.bits > dtype.bits else marks[0]


@compute.register
def _constant(step: steps.Constant, dtype: DType, operands: Arrays) -> np.ndarray:
    return np.resize(np.array(step.values, dtype.pattern), operands[0].shape)


@compute.register
def _iota(step: steps.Iota, dtype: DType, operands: Arrays) -> np.ndarray:
    return casts.wrap(dtype, np.indices(operands[0].shape)[step.axis])


@carry.register
def _carry_nothing(step: steps.Constant | steps.Iota, dtype: DType, operands: Arrays, marks: Arrays) -> np.ndarray:
    return np.zeros_like(marks[0])
