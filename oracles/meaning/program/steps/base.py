"""Arrays hold bit patterns. A step that only moves elements registers `move`, and any other the two after it."""

from collections.abc import Sequence
from functools import singledispatch

import numpy as np

from stridefuzz.oracles.case.dtypes import DType
from stridefuzz.oracles.case.program.steps.base import Step

Arrays = Sequence[np.ndarray]
#: The leeway of an element: it is a NaN that a step made, so any NaN will do; or it may be anything.
ANY_NAN, UNDEFINED = 1, 2


@singledispatch
def move(step: Step, *operands: np.ndarray) -> np.ndarray:
    raise NotImplementedError(f"{step.kind} has no meaning")


@singledispatch
def compute(step: Step, dtype: DType, operands: Arrays) -> np.ndarray:
    """The step's result. `dtype` is that of the first operand."""
    return move(step, *operands)


@singledispatch
def carry(step: Step, dtype: DType, operands: Arrays, marks: Arrays) -> np.ndarray:
    """Marks each element of the result with the highest mark among those that it was made from, or with 0."""
    return move(step, *marks)


@singledispatch
def leeway(step: Step, operands: Arrays) -> np.ndarray | None:
    """Of each element of the result, where the step itself leaves any open."""
    return None
