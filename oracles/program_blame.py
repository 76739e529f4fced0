"""Names the cause of a program's failure, so that one bug has one key however large the program is."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stridefuzz.oracles import casts, compare
from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.dtypes import DTYPES, DType
from stridefuzz.oracles.case.exchange import Kind, Outcome, Setup
from stridefuzz.oracles.case.program import Graph, Program
from stridefuzz.oracles.case.program_sizes import common_factor
from stridefuzz.oracles.case.program_steps import Cast, Gather
from stridefuzz.oracles.elements import element_name, held, wrong_mask
from stridefuzz.oracles.program_values import Values
from stridefuzz.oracles.trial import Trial
from stridefuzz.oracles.verdict import Symptom, Verdict

# A misplaced read shows as any of these, by the luck of what lay there.
_WRONG_RESULT = (Kind.MISMATCH, Kind.UNWRITTEN, Kind.UNINITIALISED, Kind.OVERREAD)
# Every type holds these, so no cast has to round them.
_PLAIN_VALUES = np.array([1, 2, 3, 4, 6], np.uint32)
_PLAIN_RUNS = 3


class _Result(Struct):
    """One result of the failed run, flat."""

    name: str
    value: int
    actual: np.ndarray
    wrong: np.ndarray


def blame(trial: Trial, verdict: Verdict, values: Values) -> Verdict:
    """Keys never hold a buffer's name here: a shrink numbers the inputs and results anew."""
    first = verdict.symptoms[0]
    if trial.outcome.stopped:
        # A failed assertion names its bug, where a bare signal does not.
        return replace(verdict, is_precise="Assertion" in verdict.summary)
    results = list(_wrong_results(trial, values)) if first.kind == Kind.MISMATCH else []
    if results and (named := _changed_nan(values, results) or _wrong_cast(trial, values, results)):
        return replace(Verdict.of([named, *verdict.symptoms]), key=f"mismatch: {named.cause}", is_precise=True)
    if has_split_bytes(values.graph):
        return replace(verdict, key="rows of 4-bit elements that do not fill whole bytes", is_precise=True)
    return replace(verdict, key="wrong result" if first.kind in _WRONG_RESULT else first.kind.value)


def has_split_bytes(graph: Graph) -> bool:
    """Whether a row of some 4-bit value may end in the middle of a byte."""
    return any(value.bits == 4 and common_factor(value.shape[-1] if value.shape else 1) % 2 for value in graph.types)


def family(dtype: DType) -> str:
    """Types that compilers handle with the same code."""
    return "integer" if not dtype.is_float else "float" if dtype.bits > 8 else "narrow float"


def _wrong_results(trial: Trial, values: Values) -> Iterator[_Result]:
    for region in trial.outcome.regions:
        image = trial.expectation.images[region.name]
        if image.outputs is not None:
            value = values.graph.results[int(region.name.removeprefix("out"))]
            size = values.arrays[value].size
            if (wrong := wrong_mask(image, region)[:size]).any():
                yield _Result(region.name, value, held(image, region, region.after)[:size], wrong)


def _changed_nan(values: Values, results: list[_Result]) -> Symptom | None:
    for result in results:
        dtype, expected = values.dtypes[result.value], values.arrays[result.value].ravel()
        if not np.isnan(compare.values(dtype, np.append(result.actual[result.wrong], expected[result.wrong]))).all():
            return None
    element = int(np.argmax(result.wrong))
    text = f"a move changed the bits of the {dtype.name} {dtype.show(expected[element])} to "
    return Symptom(
        Kind.MISMATCH, text + dtype.show(result.actual[element]), "a move changes a NaN", result.name, element
    )


def _wrong_cast(trial: Trial, values: Values, results: list[_Result]) -> Symptom | None:
    """Blames the cast and the class of values that best tell the wrong elements from the right ones."""
    suspects = [
        suspect
        for value, step in values.graph.numbered_steps()
        if isinstance(step, Cast)
        for suspect in _suspects(trial, values, results[0], step.operands[0], value)
    ]
    if not suspects:
        return None
    is_alone = len(values.graph.steps) == 1 and not has_split_bytes(values.graph)
    if not is_alone and not all(_is_right_on_plain_values(trial, run) for run in range(_PLAIN_RUNS)):
        return None
    return max(suspects, key=lambda suspect: suspect[0])[1]


def _suspects(
    trial: Trial, values: Values, result: _Result, operand: int, value: int
) -> Iterator[tuple[tuple[float, ...], Symptom]]:
    origins = values.origins(value).get(result.value)
    if origins is None or not origins.ravel()[result.wrong].all():
        return
    source, target, origins = values.dtypes[operand], values.dtypes[value], origins.ravel()
    patterns = values.arrays[operand].ravel()[origins - 1]
    classes = np.where(origins, casts.value_classes(source, target, patterns), -1)
    # Where plain values are wrong too, the special ones say nothing of the cause.
    value_class = casts.ValueClass(classes[result.wrong].min())
    members = classes == value_class
    element = int(np.argmax(members & result.wrong))
    pattern, got = patterns[element : element + 1], result.actual[element]
    dtype, want = values.dtypes[result.value], values.arrays[result.value].ravel()[element]
    cause = f"{family(source)} to {family(target)} cast of {value_class}"
    text = f"the {source.name} to {target.name} cast of {source.show(pattern[0])}, {value_class}, "
    if dtype is target and want == casts.cast(source, target, pattern)[0]:
        text += f"gives {dtype.show(got)}, expected {dtype.show(want)}"
    else:
        place = element_name(result.name, trial.expectation.images[result.name], element)
        text += f"makes {place} {dtype.show(got)}, expected {dtype.show(want)}"
    if value_class == casts.ValueClass.NEAR_TIE:
        cause = f"{family(source)} cast of {value_class}"
        stops = [stop.name for stop, twice in casts.rounded_twice(source, target, pattern).items() if twice[0] == got]
        text += f"; it was rounded twice, as if through {stops[0]}" if stops and dtype is target else ""
    share = float(result.wrong[members].mean())
    yield (value_class > 0, share, value_class), Symptom(Kind.MISMATCH, text, cause, result.name, element)


def _is_right_on_plain_values(trial: Trial, run: int) -> bool:
    """Whether the program moves its elements rightly, so that only their values can be to blame."""
    buffers = list(trial.case.buffers)
    for slot, buffer in enumerate(buffers):
        if buffer.role == "input" and not _holds_indices(trial, slot):
            dice = data.elements(DTYPES["u32"], data.plain_seed(data.mix(run)), slot, min(buffer.length, 251) or 1)
            plain = casts.cast(DTYPES["u32"], DTYPES[buffer.dtype], _PLAIN_VALUES[dice % _PLAIN_VALUES.size])
            buffers[slot] = replace(buffer, values=tuple(plain.tolist()))
    case = replace(trial.case, buffers=tuple(buffers))
    expectation = trial.oracle.expect(case)
    outcome = trial.run(case, Setup(expectation.initial))
    return isinstance(outcome, Outcome) and not any(
        wrong_mask(expectation.images[region.name], region).any() for region in outcome.regions
    )


def _holds_indices(trial: Trial, slot: int) -> bool:
    assert isinstance(trial.case.op, Program)
    return any(isinstance(step, Gather) and step.operands[1] == slot for step in trial.case.op.graph.steps)
