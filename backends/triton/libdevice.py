"""The common functions of CUDA's libdevice, which Triton's interpreter lacks."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np


def _round_away(x: np.ndarray) -> np.ndarray:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


_SAME_IN_NUMPY = (
    *("abs", "fabs", "floor", "ceil", "trunc", "rint", "sqrt", "cbrt", "hypot", "fmod", "copysign", "ldexp"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh"),
    *("isnan", "isinf", "isfinite", "signbit", "nextafter"),
)
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _SAME_IN_NUMPY},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{name: np.vectorize(getattr(math, name), [np.float64]) for name in ("erf", "erfc")},
    **dict.fromkeys(("pow", "powi"), np.power),
    **dict.fromkeys(("nearbyint", "llrint", "float2int_rn"), np.rint),
    **dict.fromkeys(("round", "llround"), _round_away),
    **dict.fromkeys(("fdivide", "fdiv_rn"), np.divide),
    "llabs": np.abs,
    "finite": np.isfinite,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "exp10": lambda x: 10.0**x,
}


def function(symbol: str) -> Callable[..., Any]:
    """For a symbol such as `__nv_tanhf`, whose last letter may give its precision."""
    name = symbol.removeprefix("__nv_").removeprefix("fast_")
    for spelling in (name, name.removesuffix("f"), name.removesuffix("d")):
        if spelling in _FUNCTIONS:
            return _FUNCTIONS[spelling]
    raise NotImplementedError(f"the external function {symbol}")
