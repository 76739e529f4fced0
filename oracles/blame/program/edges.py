"""Finds out whether a program fails only because indices lie outside their axis."""

from itertools import cycle

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Program
from stridefuzz.oracles.case.program.sizes import evaluate, least, most
from stridefuzz.oracles.case.program.steps import Constant, Gather, Split
from stridefuzz.oracles.case.program.steps.indexed import Indexed
from stridefuzz.oracles.judge.judge import judge
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.oracles.judge.trial import Trial

Failure = tuple[Trial, list[Symptom]]

_WORDS = {"from end": "negative indices", "skipped": "indices to skip", "unspecified": "constant indices out of range"}


def outside_indices(trial: Trial) -> str | Failure | None:
    """The key of a failure that goes away with such indices: it shows as any kind, by what lies where they point.

    Where the program fails without them too, that failure, which they do not blur.
    """
    graph = trial.case.op.graph
    suspects = [step for step in graph.steps if isinstance(step, Indexed | Split) and _leaves_its_axis(step, graph)]
    try:
        if not suspects:
            return None
        if failure := _failure(trial, suspects):
            return failure
        alone = (each for each in suspects[:-1] if _failure(trial, [other for other in suspects if other is not each]))
        step = next(alone, suspects[-1])
    except BadInput:
        # Brought inside, two indices of a scatter are one.
        return None
    if isinstance(step, Split):
        return "a split past the end of its axis"
    words = _WORDS.get(
        step.outside, "indices to wrap" if isinstance(step, Gather) and step.wraps else "indices to clamp"
    )
    return f"a {step.kind}{' of elements' * step.per_element} with {words}"


def _leaves_its_axis(step: Indexed | Split, graph: Graph) -> bool:
    if isinstance(step, Indexed):
        return step.outside != "none" or step.takes_any_index
    size = graph.types[step.operands[0]].shape[step.axis]
    return isinstance(step.cuts, tuple) and max(step.cuts, default=0) > most(size)


def _failure(trial: Trial, tamed: list[Indexed | Split]) -> Failure | None:
    case = trial.case
    for step in tamed:
        case = _brought_inside(case, step) if isinstance(step, Indexed) else _cut_inside(case, step)
    return failure_of(case, trial)


def failure_of(case: Case[Program], trial: Trial) -> Failure | None:
    """Runs another case as `trial` was run. A changed input alone is no failure here."""
    expectation = trial.meaning.expect(case)
    trial, symptoms = judge(Trial(case, expectation, trial.run(case, expectation.setup()), trial.meaning, trial.run))
    return (trial, symptoms) if any(symptom.kind != Kind.CLOBBER for symptom in symptoms) else None


def _cut_inside(case: Case[Program], split: Split) -> Case[Program]:
    graph = case.op.graph
    assert isinstance(split.cuts, tuple)
    size = most(graph.types[split.operands[0]].shape[split.axis])
    inside = replace(split, cuts=tuple(min(cut, size) for cut in split.cuts))
    steps = tuple(inside if step is split else step for step in graph.steps)
    return replace(case, op=replace(case.op, graph=replace(graph, steps=steps)))


def _brought_inside(case: Case[Program], step: Indexed) -> Case[Program]:
    graph, source = case.op.graph, step.operands[1]
    axes, is_input = graph.types[step.operands[0]].shape[step.axis : step.axes.stop], source < len(graph.inputs)
    dtype = DTYPES[graph.types[source].dtype]
    reach = 1 << dtype.bits - (not step.unsigned)
    sizes = [evaluate(size, case.op.bindings) if is_input else least(size) for size in axes]
    sizes = [min(size - max(step.window - 1, 0), reach) for size in sizes]

    def inside(patterns: tuple[int, ...]) -> tuple[int, ...]:
        numbers = np.array(patterns, dtype.pattern).view(dtype.numpy).tolist()
        pairs = zip(numbers, cycle(sizes))
        # Where it can, the step picks the same elements as before, so that a bug in one of those stays.
        if isinstance(step, Gather) and step.clamps:
            return tuple(min(max(number, 0), size - 1) for number, size in pairs)
        return tuple(number % size for number, size in pairs)

    if is_input:
        buffer = replace(case.buffers[source], values=inside(case.buffers[source].values))
        return replace(case, buffers=(*case.buffers[:source], buffer, *case.buffers[source + 1 :]))
    steps = tuple(
        replace(each, values=inside(each.values)) if value == source and isinstance(each, Constant) else each
        for value, each in graph.numbered_steps()
    )
    return replace(case, op=replace(case.op, graph=replace(graph, steps=steps)))
