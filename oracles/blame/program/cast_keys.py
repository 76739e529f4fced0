"""Names a wrong cast, so that one bug has one key whichever pair of types it shows with."""

import numpy as np

from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.program.types import is_narrow
from stridefuzz.oracles.meaning import casts
from stridefuzz.oracles.meaning.casts import ValueClass
from stridefuzz.oracles.meaning.numbers import values

_F32 = DTYPES["f32"]


def family(dtype: DType) -> str:
    """Types that compilers handle with the same code."""
    if not dtype.is_float:
        return "integers"
    return {8: "8-bit floats", 32: "f32 or f64", 64: "f32 or f64"}.get(dtype.bits, dtype.name)


def cast_key(source: DType, target: DType, value_class: ValueClass, pattern: np.ndarray) -> str:
    """The key for the wrong cast of one bit pattern.

    A cast between two short floats is filed under the step that fails: widening to f32, or narrowing from it.
    """
    pair = source, target
    if source.is_float and target.is_float and source.bits <= 16 and (target.name == "f16" or is_narrow(target.name)):
        real, widening, narrowing = values(source, pattern), (source, _F32), (_F32, target)
        if value_class == ValueClass.TINY and casts.is_tiny(target, real).all():
            pair = widening if casts.is_tiny(source, real).all() and is_narrow(source.name) else narrowing
        elif is_narrow(source.name):
            must_round = value_class in (ValueClass.INEXACT, ValueClass.HUGE) and np.isfinite(real).all()
            pair = narrowing if must_round else widening
    return _key(*pair, value_class)


def _key(source: DType, target: DType, value_class: ValueClass) -> str:
    """A compiler casts a narrow float by way of f32, so one bug there shows with every type on the other side."""
    if value_class == ValueClass.NEAR_TIE:
        return f"cast of {'a float' if source.is_float else 'an integer'} next to a tie"
    if source.is_float and not target.is_float and value_class == ValueClass.INEXACT:
        return "cast of a fraction to an integer"
    sides = {"from": source, "to": target}
    narrow = {word: dtype for word, dtype in sides.items() if dtype.is_float and is_narrow(dtype.name)}
    types = " ".join(f"{word} {family(dtype)}" for word, dtype in (narrow or sides).items())
    return f"cast {types} of {value_class}"
