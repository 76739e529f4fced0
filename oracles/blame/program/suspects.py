"""The casts that may have made the wrong elements of a program's result."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from stridefuzz.oracles.blame.program.cast_keys import cast_key
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.program.steps import AnyStep, Bitcast, Cast, Constant, Elementwise, Pack, Pad, Scatter
from stridefuzz.oracles.meaning import casts
from stridefuzz.oracles.meaning.casts import ValueClass
from stridefuzz.oracles.meaning.program.steps import carry
from stridefuzz.oracles.meaning.program.values import Values

_F32 = DTYPES["f32"]


class Suspect(Struct):
    """A cast that wrong elements of a result have come through. So is a literal of an 8-bit float, or of -0."""

    value: int
    source: DType
    target: DType
    #: These have an entry for each element of the result. One more than its position in the cast, or 0.
    origins: np.ndarray
    #: What was cast to make it, and whether it is wrong.
    patterns: np.ndarray
    wrong: np.ndarray
    #: No later step computes, so none can hide a wrong value.
    is_only_moved: bool

    @property
    def classes(self) -> np.ndarray:
        return np.where(self.origins, casts.value_classes(self.source, self.target, self.patterns), -1)

    def charge(self) -> "Charge":
        classes = self.classes
        # Where plainer values are wrong too, the special ones say nothing of the cause.
        value_class = ValueClass(classes[self.wrong].min())
        element = int(np.argmax((classes == value_class) & self.wrong))
        return Charge(self, value_class, element, float(self.wrong[classes == value_class].mean()))

    @property
    def is_decided_by_value(self) -> bool:
        """Wherever it casts a value that went wrong, that spoils something."""
        alike = np.isin(self.patterns, self.patterns[self.wrong])
        if self.charge().value_class == ValueClass.EXACT:
            # Nothing sets such values apart, so all must fail, though a wrong scale spares 0.
            alike |= (self.classes == ValueClass.EXACT) & (self.patterns != 0)
        alike &= self.origins > 0
        if self.is_only_moved:
            return bool(self.wrong[alike].all())
        return bool(np.isin(self.origins[alike], self.origins[self.wrong]).all())

    @property
    def precedence(self) -> tuple[int, int]:
        """Where the evidence is even, the shortest float is the likeliest cause, and then the later cast."""
        return -min(dtype.bits if dtype.is_float else 128 for dtype in (self.source, self.target)), self.value


class Charge(Struct):
    suspect: Suspect
    value_class: ValueClass
    element: int
    #: Of the values of this class, the share that went wrong.
    share: float

    @property
    def pattern(self) -> np.ndarray:
        return self.suspect.patterns[self.element : self.element + 1]

    @property
    def key(self) -> str:
        if self.suspect.source is self.suspect.target:
            return "a literal -0 is changed"
        return cast_key(self.suspect.source, self.suspect.target, self.value_class, self.pattern)


def suspects(values: Values, result: int, wrong: np.ndarray) -> Iterator[Suspect]:
    for value, step in values.graph.numbered_steps():
        target, array = values.dtypes[value], values.arrays[value]
        if isinstance(step, Cast):
            source, patterns = values.dtypes[step.operands[0]], values.arrays[step.operands[0]]
            is_cast = np.ones(array.shape, bool)
        elif target.is_float and target.bits == 8:
            # No CPU has such a type, so compilers hold its literals as f32.
            source, patterns, is_cast = _F32, casts.cast(target, _F32, array), _literals(values, step, array)
        elif target.is_float:
            source, patterns = target, array
            is_cast = _literals(values, step, array) & (array == 1 << target.bits - 1)
        else:
            continue
        origins = values.origins(value, is_cast).get(result) if is_cast.any() else None
        if origins is not None and (spoiled := wrong & (origins.ravel() > 0)).any():
            later = (each for number, each in values.graph.numbered_steps() if number > value)
            is_only_moved = not any(isinstance(each, Cast | Bitcast | Elementwise | Scatter) for each in later)
            cast = patterns.ravel()[origins.ravel() - 1]
            yield Suspect(value, source, target, origins.ravel(), cast, spoiled, is_only_moved)


def _literals(values: Values, step: AnyStep, result: np.ndarray) -> np.ndarray:
    """Which elements of a step's result are one number in the program's text."""
    if not isinstance(step, Pad | Pack):
        return np.full(result.shape, isinstance(step, Constant) and len(step.values) == 1)
    operand = values.arrays[step.operands[0]]
    return ~carry(step, values.dtypes[step.operands[0]], [operand], [np.ones(operand.shape, bool)])
