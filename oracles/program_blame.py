"""Names the cause of a program's failure, so that one bug has one key however large the program is."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.oracles import casts
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.exchange import Kind, Outcome, Setup
from stridefuzz.oracles.case.program import Graph
from stridefuzz.oracles.case.program_sizes import common_factor
from stridefuzz.oracles.case.program_steps import Cast, Elementwise, Gather, Insert, Slice
from stridefuzz.oracles.case.program_types import is_narrow, select
from stridefuzz.oracles.casts import ValueClass
from stridefuzz.oracles.elements import element_name, held, wrong_mask
from stridefuzz.oracles.program_values import Values
from stridefuzz.oracles.trial import Trial
from stridefuzz.oracles.verdict import Symptom, Verdict

# A misplaced read shows as any of these, by the luck of what lay there.
_WRONG_RESULT = (Kind.MISMATCH, Kind.UNWRITTEN, Kind.UNINITIALISED, Kind.OVERREAD)
# Every type holds these, so no cast has to round them.
_PLAIN_VALUES = np.array([1, 2, 3, 4, 6], np.uint32)
_PLAIN_RUNS = 4


def blame(trial: Trial, verdict: Verdict, values: Values) -> Verdict:
    """Keys never hold a buffer's name here: a shrink numbers the inputs and results anew."""
    if trial.outcome.stopped:
        # A failed assertion names its bug, where a bare signal does not.
        return replace(verdict, is_precise="Assertion" in verdict.summary)
    verdict = _past_harmless_clobbers(verdict, values.graph)
    if trial.outcome.events and verdict.kind == Kind.MISMATCH:
        return replace(verdict, key="wrong shape")
    if verdict.kind == Kind.MISMATCH and (named := _Inquiry(trial, values).wrong_value()):
        return Verdict((named, *verdict.symptoms), named.cause, is_precise=True)
    if verdict.kind != Kind.CLOBBER and _splits_bytes(values.graph):
        return replace(verdict, key="rows of 4-bit elements that start or end within a byte", is_precise=True)
    is_wrong_result = verdict.kind in _WRONG_RESULT and not trial.outcome.events and not trial.wide
    return replace(verdict, key="wrong result" if is_wrong_result else verdict.kind.value)


def _past_harmless_clobbers(verdict: Verdict, graph: Graph) -> Verdict:
    """Changing an input that has just one use spoils no result, so a wrong result is another bug, and goes first."""
    uses = [graph.name(value) for value in (*graph.results, *(x for step in graph.steps for x in step.operands))]
    clobbers = [symptom for symptom in verdict.symptoms if symptom.kind == Kind.CLOBBER]
    if verdict.kind != Kind.CLOBBER or any(uses.count(symptom.buffer) > 1 for symptom in clobbers):
        return verdict
    return replace(verdict, symptoms=(*verdict.symptoms[len(clobbers) :], *clobbers))


def _splits_bytes(graph: Graph) -> bool:
    """Compilers take 4-bit rows to be whole bytes, and then go wrong in every kind of step."""
    types = graph.types
    for step in graph.steps:
        operand = types[step.operands[0]]
        if operand.bits == 4 and isinstance(step, Slice | Insert):
            last = select(step.index, operand)[-1]
            if common_factor(last.lowest) % 2 or last.stride > 1:
                return True
    return any(value.has_split_bytes for value in types)


def family(dtype: DType) -> str:
    """Types that compilers handle with the same code."""
    if not dtype.is_float:
        return "integers"
    return {8: "8-bit floats", 32: "f32 or f64", 64: "f32 or f64"}.get(dtype.bits, dtype.name)


def cast_key(source: DType, target: DType, value_class: ValueClass) -> str:
    """A compiler casts a narrow float by way of f32, so one bug there shows with every type on the other side."""
    if value_class == ValueClass.NEAR_TIE:
        return f"cast of {'a float' if source.is_float else 'an integer'} next to a tie"
    if source.is_float and not target.is_float and value_class == ValueClass.INEXACT:
        return "cast of a fraction to an integer"
    sides = {"from": source, "to": target}
    narrow = {word: dtype for word, dtype in sides.items() if dtype.is_float and is_narrow(dtype.name)}
    types = " ".join(f"{word} {family(dtype)}" for word, dtype in (narrow or sides).items())
    return f"cast {types} of {value_class}"


class _Suspect(Struct):
    """A cast that all the wrong elements of a result have come through."""

    operand: int
    value: int
    #: For each element of the result, one more than its position in the cast, or 0.
    origins: np.ndarray


class _Inquiry:
    """Tells a wrong value from a wrong place, for the first wrong result, by running the program on plain values."""

    def __init__(self, trial: Trial, values: Values) -> None:
        self._trial, self._values = trial, values
        images, graph = trial.expectation.images, values.graph
        for region, self._result in zip(trial.outcome.regions[len(graph.inputs) :], graph.results, strict=True):
            self._name, self._expected = region.name, values.arrays[self._result].ravel()
            self._actual = held(images[region.name], region, region.after)
            self._wrong = wrong_mask(images[region.name], region)[: self._expected.size]
            if self._wrong.any():
                break

    def wrong_value(self) -> Symptom | None:
        suspects = list(self._suspects())
        floats = [dtype for dtype in self._values.dtypes if dtype.is_float]
        if not suspects and not floats:
            return None
        # With one value everywhere, an element in the wrong place goes unnoticed, and a cast that is
        # always wrong spoils something with each of its elements.
        wrong = self._wrong_on(_PLAIN_VALUES[2:3], 0)
        for suspect in suspects:
            if np.array_equal(np.unique(suspect.origins[wrong]), np.unique(suspect.origins[suspect.origins > 0])):
                return self._wrong_cast(suspect, is_always_wrong=True)[1]
        if wrong.any() or any(self._wrong_on(_PLAIN_VALUES, run).any() for run in range(_PLAIN_RUNS)):
            return None
        if suspects:
            (is_special, *_), symptom = max(
                (self._wrong_cast(s, is_always_wrong=False) for s in suspects), key=lambda x: x[0]
            )
            if is_special or len(self._values.graph.steps) == 1:
                return symptom
        has_arithmetic = any(isinstance(step, Elementwise) for step in self._values.graph.steps)
        return (
            self._changed_by_move(min(floats, key=lambda dtype: dtype.bits)) if floats and not has_arithmetic else None
        )

    def _suspects(self) -> Iterator[_Suspect]:
        for value, step in self._values.graph.numbered_steps():
            origins = self._values.origins(value).get(self._result) if isinstance(step, Cast) else None
            if origins is not None and origins.ravel()[self._wrong].all():
                yield _Suspect(step.operands[0], value, origins.ravel())

    def _wrong_on(self, numbers: np.ndarray, run: int) -> np.ndarray:
        """The wrong elements of the result, when the inputs hold a mix of these numbers."""
        trial, u32 = self._trial, DTYPES["u32"]
        indices = {step.operands[1] for step in self._values.graph.steps if isinstance(step, Gather)}
        buffers = list(trial.case.buffers)
        for slot, buffer in enumerate(buffers):
            if buffer.role == "input" and slot not in indices:
                mix = numbers[data.elements(u32, data.plain_seed(data.mix(run)), slot, 251) % numbers.size]
                buffers[slot] = replace(buffer, values=tuple(casts.cast(u32, DTYPES[buffer.dtype], mix).tolist()))
        case = replace(trial.case, buffers=tuple(buffers))
        expectation = trial.oracle.expect(case)
        outcome = trial.run(case, Setup(expectation.initial))
        for region in outcome.regions if isinstance(outcome, Outcome) else ():
            if region.name == self._name:
                return wrong_mask(expectation.images[region.name], region)[: self._expected.size]
        return self._wrong

    def _wrong_cast(self, suspect: _Suspect, *, is_always_wrong: bool) -> tuple[tuple[float, ...], Symptom]:
        """With a score for how well the class of values tells the wrong elements from the right ones."""
        source, target = self._values.dtypes[suspect.operand], self._values.dtypes[suspect.value]
        patterns = self._values.arrays[suspect.operand].ravel()[suspect.origins - 1]
        classes = np.where(suspect.origins, casts.value_classes(source, target, patterns), -1)
        # Where plainer values are wrong too, the special ones say nothing of the cause.
        value_class = ValueClass(classes[self._wrong].min())
        element = int(np.argmax((classes == value_class) & self._wrong))
        pattern, dtype = patterns[element : element + 1], self._values.dtypes[self._result]
        text = f"the {source.name} to {target.name} cast of {source.show(pattern[0])}, {value_class}, "
        if dtype is target and self._expected[element] == casts.cast(source, target, pattern)[0]:
            text += f"gives {self._contrast(element)}"
            for stop, twice in casts.rounded_twice(source, target, pattern).items():
                if value_class == ValueClass.NEAR_TIE and twice[0] == self._actual[element]:
                    text += f"; it was rounded twice, as if by way of {stop.name}"
                    break
        else:
            text += f"makes {self._place(element)} {self._contrast(element)}"
        key = cast_key(source, target, ValueClass.EXACT if is_always_wrong else value_class)
        score = (value_class > ValueClass.EXACT, float(self._wrong[classes == value_class].mean()), value_class)
        return score, Symptom(Kind.MISMATCH, text, key, self._name, element)

    def _changed_by_move(self, dtype: DType) -> Symptom:
        element = int(np.argmax(self._wrong))
        text = f"moving {dtype.name} changes special values: {self._place(element)} is {self._contrast(element)}"
        return Symptom(Kind.MISMATCH, text, f"a move changes special values of {family(dtype)}", self._name, element)

    def _place(self, element: int) -> str:
        return element_name(self._name, self._trial.expectation.images[self._name], element)

    def _contrast(self, element: int) -> str:
        show = self._values.dtypes[self._result].show
        return f"{show(self._actual[element])}, expected {show(self._expected[element])}"
