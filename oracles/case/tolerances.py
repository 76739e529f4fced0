"""The tolerances that a target gives to all its floats at once."""

from collections.abc import Mapping
from operator import index
from typing import Any

from stridefuzz.oracles.case import dtypes
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Tolerance

#: By the name of the dtype.
Tolerances = Mapping[str, Tolerance]

# The defaults of torch.testing.assert_close, which compares all other types exactly.
_TORCH = {
    "f16": Tolerance(0, 1e-5, 1e-3),
    "bf16": Tolerance(0, 1e-5, 1.6e-2),
    "f32": Tolerance(0, 1e-5, 1.3e-6),
    "f64": Tolerance(0, 1e-7, 1e-7),
}
_BOUNDS = {"ulps", "atol", "rtol"}


def tolerance_of(ulps: int | None = None, atol: float | None = None, rtol: float | None = None) -> Tolerance | None:
    if ulps is None and atol is None and rtol is None:
        return None
    tolerance = Tolerance(index(ulps or 0), float(atol or 0), float(rtol or 0))
    if not all(0 <= bound < 1 << 63 for bound in (tolerance.ulps, tolerance.atol, tolerance.rtol)):
        raise BadInput("ulps, atol and rtol must be finite and not negative")
    return tolerance


def tolerances_of(given: Any) -> Tolerances:
    """From "torch"; from bounds for every float type; or from either of those for each dtype."""
    if given is None:
        return {}
    if isinstance(given, str) and given == "torch":
        return _TORCH
    if not isinstance(given, Mapping):
        raise BadInput(f'tolerance= takes "torch", dict(atol=, rtol=, ulps=), or either by dtype; not {given!r}')
    if given.keys() & _BOUNDS:
        try:
            tolerance = tolerance_of(**given)
        except (TypeError, ValueError) as error:
            raise BadInput(f"tolerance= takes numbers for atol, rtol and ulps, not {given!r}: {error}") from None
        return {name: tolerance for name, dtype in DTYPES.items() if dtype.is_float and tolerance}
    own = {dtypes.dtype(key).name: tolerances_of(each) for key, each in given.items()}
    return {name: each[name] for name, each in own.items() if name in each}
