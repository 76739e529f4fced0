"""Types and numbers, as Relax takes them."""

from collections.abc import Sequence
from math import isfinite

import numpy as np

from stridefuzz.backends.program.spelling import NoSpelling
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.program.types import is_narrow


def dtype_name(dtype: str) -> str:
    return DTYPES[dtype].numpy.name


def number(dtype: str, pattern: int) -> int | float:
    value = np.array(pattern, DTYPES[dtype].pattern).view(DTYPES[dtype].numpy)
    return float(value) if DTYPES[dtype].is_float else int(value)


def _array(dtype: str, patterns: Sequence[int], shape: Sequence[object]) -> str:
    """A numpy array that repeats some bit patterns."""
    words = ", ".join(map(hex, patterns))
    return f'np.resize(np.array([{words}], "{DTYPES[dtype].pattern}"), {list(shape)}).view("{dtype_name(dtype)}")'


def constant(dtype: str, patterns: Sequence[int], shape: Sequence[object]) -> str:
    # Without a type of its own, a constant of 64 bits becomes one of 32.
    return f'relax.const({_array(dtype, patterns, shape)}, "{dtype_name(dtype)}")'


def double(dtype: str, pattern: int) -> float:
    """Relax holds the value of a pad in a double."""
    value = number(dtype, pattern)
    if not isfinite(value) or float(value) != value:
        raise NoSpelling
    return float(value)


def padding(dtype: str, pattern: int) -> str:
    """Relax gives a plain number the type of the tensor, unless that is an 8-bit float."""
    value = number(dtype, pattern)
    if dtype.endswith("fnuz") and value < 0:
        # TVM takes these types to be unsigned. Pads show that bug, once Relax has accepted the program.
        raise NoSpelling
    return f'tvm.tirx.FloatImm("{dtype_name(dtype)}", {value})' if is_narrow(dtype) else str(value)
