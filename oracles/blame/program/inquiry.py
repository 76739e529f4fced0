"""Tells a wrong value from a wrong place by running a program on plain values, and finds the cast that made it."""

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.blame.program.cast_keys import cast_key, family
from stridefuzz.oracles.blame.program.edges import failure_of
from stridefuzz.oracles.blame.program.suspects import Charge, Suspect, suspects
from stridefuzz.oracles.blame.verdict import Bug
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.exchange import Kind, Setup
from stridefuzz.oracles.case.program.graph import Graph, Input, Program
from stridefuzz.oracles.case.program.steps import Bitcast, Cast, Elementwise
from stridefuzz.oracles.case.program.steps.indexed import Indexed
from stridefuzz.oracles.judge.elements import element_name, held, wrong_mask
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.meaning import casts
from stridefuzz.oracles.meaning.casts import ValueClass
from stridefuzz.oracles.meaning.program.steps.base import UNDEFINED
from stridefuzz.oracles.meaning.program.values import Values

# Every type holds these, so no cast has to round them.
_PLAIN_VALUES = np.array([1, 2, 3, 4, 6], np.uint32)
_PLAIN_RUNS = 4
# One length, so that a cast by itself is compiled once.
_LENGTH_ALONE = 34
_F32, _U32 = DTYPES["f32"], DTYPES["u32"]
_MAY_TIE = (ValueClass.NEAR_TIE, ValueClass.TINY)
_SPOILS = "a cast of a value that is out of range spoils another element"
_SKIPPED = "a cast to a short float is skipped before another cast"


class Inquiry:
    """Into the first wrong result of a run."""

    def __init__(self, trial: Trial, values: Values) -> None:
        self._trial, self._values = trial, values
        images, graph = trial.expectation.images, values.graph
        for region, self._result in zip(trial.outcome.regions[len(graph.inputs) :], graph.results, strict=True):
            self._name, self._expected = region.name, values.arrays[self._result].ravel()
            self._actual = held(images[region.name], region, region.after)
            self._wrong = wrong_mask(images[region.name], region)[: self._expected.size]
            if self._wrong.any():
                break

    def wrong_value(self) -> Bug | None:
        charges = {suspect.value: suspect.charge() for suspect in suspects(self._values, self._result, self._wrong)}
        bug = self._by_plain_values(charges)
        if bug and bug.key in (_SKIPPED, _SPOILS):
            return bug
        # The steps round a cast blur what is wrong with it.
        alone = ((charge, self._key_alone(charge.suspect)) for charge in charges.values())
        return next((self._wrong_cast(charge, key) for charge, key in alone if key), bug)

    def _by_plain_values(self, charges: dict[int, Charge]) -> Bug | None:
        floats = [dtype for dtype in self._values.dtypes if dtype.is_float]
        if not charges and not floats:
            return None
        # With one value everywhere, an element in the wrong place goes unnoticed.
        memory, wrong = self._run_on(_PLAIN_VALUES[2:3], 0)
        if wrong.any():
            return self._wrong_whatever_the_input(self._values.on(memory), wrong, charges)
        results = {self._at_wrong_places(memory)}
        for run in range(_PLAIN_RUNS):
            memory, wrong = self._run_on(_PLAIN_VALUES, run)
            if wrong.any():
                return None
            results.add(self._at_wrong_places(memory))
        if len(results) == 1:
            # The program makes one value of all plain ones, such as the low bits of a float, so they prove nothing.
            return None
        if not self._is_spoiled_by_neighbours():
            return self._wrong_on_special_values(charges, floats)
        element = int(np.argmax(self._wrong))
        return self._bug(_SPOILS, f"{_SPOILS}: {self._place(element)} is {self._contrast(element)}", element)

    def _at_wrong_places(self, memory: dict[str, bytes]) -> bytes:
        """What those elements must be on other inputs."""
        return self._values.on(memory).arrays[self._result].ravel()[self._wrong].tobytes()

    def _is_spoiled_by_neighbours(self) -> bool:
        """All is right once the values that have no defined cast are gone, though the wrong ones stay as they are."""
        values, graph, inputs = self._values, self._values.graph, {}
        undefined = [
            (step.operands[0], values.leeway[value] == UNDEFINED)
            for value, step in graph.numbered_steps()
            if isinstance(step, Cast) and value in values.leeway
        ]
        for slot in self._data_slots() if undefined else ():
            origins = values.origins(slot, np.ones(values.arrays[slot].shape, bool))
            sources = [origins[operand][mask] for operand, mask in undefined if operand in origins]
            is_source = np.isin(origins[slot], np.concatenate([[0], *sources]))
            if is_source.any():
                one = casts.cast(_U32, values.dtypes[slot], _PLAIN_VALUES[:1])
                inputs[slot] = np.where(is_source, one, values.arrays[slot]).ravel()
        if not inputs:
            return False
        memory, wrong = self._run_with(inputs)
        return not wrong.any() and self._at_wrong_places(memory) == self._expected[self._wrong].tobytes()

    def _wrong_on_special_values(self, charges: dict[int, Charge], floats: list[DType]) -> Bug | None:
        steps = self._values.graph.steps
        special = [charge for charge in charges.values() if charge.value_class > ValueClass.EXACT or len(steps) == 1]
        if not special:
            only_moves = bool(floats) and not any(isinstance(step, Elementwise) for step in steps)
            numbered = self._values.graph.numbered_steps()
            moved = [self._values.dtypes[value] for value, step in numbered if not isinstance(step, Bitcast | Cast)]
            floats = [dtype for dtype in moved if dtype.is_float] or floats
            return self._changed_by_move(min(floats, key=lambda dtype: dtype.bits)) if only_moves else None
        if skipped := next(filter(self._was_skipped, special), None):
            return self._wrong_cast(skipped, _SKIPPED)
        best = max(special, key=lambda charge: (charge.share, charge.value_class, charge.suspect.precedence))
        return self._wrong_cast(best, best.key)

    def _was_skipped(self, charge: Charge) -> bool:
        """The wrong elements are what a later cast would give if this one had stopped at f32."""
        suspect, last = charge.suspect, self._values.dtypes[self._result]
        later = (step for value, step in self._values.graph.numbered_steps() if value > suspect.value)
        is_short = suspect.target.is_float and suspect.target.bits < _F32.bits
        if not (is_short and any(isinstance(step, Cast) for step in later)) or last is suspect.target:
            return False
        unrounded = casts.cast(suspect.source, _F32, suspect.patterns[suspect.wrong])
        return np.array_equal(casts.cast(_F32, last, unrounded), self._actual[: suspect.wrong.size][suspect.wrong])

    def _wrong_whatever_the_input(self, plain: Values, wrong: np.ndarray, seen: dict[int, Charge]) -> Bug | None:
        """The plain run names the cause, and the case's own run is what the user is shown."""
        culprits = [suspect for suspect in suspects(plain, self._result, wrong) if suspect.is_decided_by_value]
        is_explained = np.array_equal(np.any([suspect.wrong for suspect in culprits], 0), wrong)
        culprits = sorted((s for s in culprits if s.value in seen), key=lambda s: s.precedence, reverse=True)
        if not culprits or not is_explained:
            return None
        culprit = culprits[0]
        # An element that is lost or misplaced after a cast looks the same.
        if self._is_cast(culprit) and self._values.graph.steps[1:] and not self._key_alone(culprit):
            return None
        return self._wrong_cast(seen[culprit.value], culprit.charge().key)

    def _is_cast(self, suspect: Suspect) -> bool:
        graph = self._values.graph
        return isinstance(graph.steps[suspect.value - len(graph.inputs)], Cast)

    def _key_alone(self, suspect: Suspect) -> str:
        """Of a program of nothing but that cast, on the values that went wrong. Empty if that gets them right."""
        if not (self._is_cast(suspect) and self._values.graph.steps[1:]):
            return ""
        source, own = Input(suspect.source.name, (_LENGTH_ALONE,)), self._trial.case
        program = Program(Graph((source,), (Cast((0,), suspect.target.name),), (1,)))
        patterns = tuple(suspect.patterns[suspect.wrong][:_LENGTH_ALONE].tolist())
        case = replace(own, op=program, buffers=program.buffers(own.buffers[0].align, [patterns]), placements=())
        failure = failure_of(case, self._trial)
        if not (failure and any(symptom.kind == Kind.MISMATCH for symptom in failure[1])):
            return ""
        bug = Inquiry(failure[0], self._values.on(failure[0].expectation.initial, program)).wrong_value()
        return bug.key if bug else ""

    def _data_slots(self) -> list[int]:
        graph = self._values.graph
        indices = {step.operands[1] for step in graph.steps if isinstance(step, Indexed)}
        return [slot for slot in range(len(graph.inputs)) if slot not in indices]

    def _run_on(self, numbers: np.ndarray, run: int) -> tuple[dict[str, bytes], np.ndarray]:
        """Fills the inputs with a mix of these numbers."""
        inputs = {}
        for slot in self._data_slots():
            mix = numbers[data.elements(_U32, data.plain_seed(data.mix(run)), slot, 251) % numbers.size]
            inputs[slot] = casts.cast(_U32, self._values.dtypes[slot], mix)
        return self._run_with(inputs)

    def _run_with(self, inputs: dict[int, np.ndarray]) -> tuple[dict[str, bytes], np.ndarray]:
        """Gives the memory that the run started with, and the wrong elements of the result."""
        trial = self._trial
        buffers = [
            replace(buffer, values=tuple(inputs[slot].tolist())) if slot in inputs else buffer
            for slot, buffer in enumerate(trial.case.buffers)
        ]
        case = replace(trial.case, buffers=tuple(buffers))
        expectation = trial.meaning.expect(case)
        outcome = trial.run(case, Setup(expectation.initial))
        for region in outcome.regions:
            if region.name == self._name:
                return expectation.initial, wrong_mask(expectation.images[region.name], region)[: self._expected.size]
        return trial.expectation.initial, self._wrong

    def _wrong_cast(self, charge: Charge, key: str) -> Bug:
        suspect, element, pattern = charge.suspect, charge.element, charge.pattern
        source, target, is_cast = suspect.source, suspect.target, self._is_cast(suspect)
        right = casts.cast(source, target, pattern)[0]
        text = (
            f"the {source.name} to {target.name} cast of {source.show(pattern[0])}, {charge.value_class}, "
            if is_cast
            else f"the {target.name} literal {target.show(right)} "
        )
        if is_cast and self._values.dtypes[self._result] is target and self._expected[element] == right:
            text += f"gives {self._contrast(element)}"
            # Among subnormals a tie has another class, and the same cause only if it explains every wrong element.
            judged = np.flatnonzero(suspect.wrong) if charge.value_class == ValueClass.TINY else [element]
            for stop, twice in casts.rounded_twice(source, target, suspect.patterns[judged]).items():
                if charge.value_class in _MAY_TIE and np.array_equal(twice, self._actual[judged]):
                    text += f"; it was rounded twice, as if by way of {stop.name}"
                    key = cast_key(source, target, ValueClass.NEAR_TIE, pattern)
                    break
        else:
            text += f"makes {self._place(element)} {self._contrast(element)}"
        return self._bug(key, text, element)

    def _changed_by_move(self, dtype: DType) -> Bug:
        element, key = int(np.argmax(self._wrong)), f"a move changes special values of {family(dtype)}"
        text = f"moving {dtype.name} changes special values: {self._place(element)} is {self._contrast(element)}"
        return self._bug(key, text, element)

    def _bug(self, key: str, text: str, element: int) -> Bug:
        return Bug(key, (Symptom(Kind.MISMATCH, text, key, self._name, element),), is_precise=True)

    def _place(self, element: int) -> str:
        return element_name(self._name, self._trial.expectation.images[self._name], element)

    def _contrast(self, element: int) -> str:
        show = self._values.dtypes[self._result].show
        return f"{show(self._actual[element])}, expected {show(self._expected[element])}"
