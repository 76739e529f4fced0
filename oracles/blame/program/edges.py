"""Finds out whether a program fails only because indices lie outside their axis."""

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.errors import BadInput
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.case.program.graph import Graph, Program
from stridefuzz.oracles.case.program.sizes import most
from stridefuzz.oracles.case.program.steps import Constant, Split
from stridefuzz.oracles.case.program.steps.indexed import Indexed
from stridefuzz.oracles.judge.judge import judge
from stridefuzz.oracles.judge.trial import Trial

_WORDS = {"from end": "negative indices", "skipped": "indices to skip", "unspecified": "constant indices out of range"}


def key_of_outside_indices(trial: Trial) -> str:
    """Empty unless the failure goes away with such indices. It shows as any kind, by what lies where they point."""
    graph = trial.case.op.graph
    suspects = [step for step in graph.steps if isinstance(step, Indexed | Split) and _leaves_its_axis(step, graph)]
    if not suspects or _fails(trial, suspects):
        return ""
    step = next((each for each in suspects[:-1] if _fails(trial, [s for s in suspects if s is not each])), suspects[-1])
    if isinstance(step, Split):
        return "a split past the end of its axis"
    return f"a {step.kind}{' of elements' * step.per_element} with {_WORDS[step.outside]}"


def _leaves_its_axis(step: Indexed | Split, graph: Graph) -> bool:
    if isinstance(step, Indexed):
        return step.outside != "none"
    size = graph.types[step.operands[0]].shape[step.axis]
    return isinstance(step.cuts, tuple) and max(step.cuts, default=0) > most(size)


def _fails(trial: Trial, tamed: list[Indexed | Split]) -> bool:
    case = trial.case
    for step in tamed:
        case = _brought_inside(case, step) if isinstance(step, Indexed) else _cut_inside(case, step)
    try:
        expectation = trial.meaning.expect(case)
    except BadInput:
        return True
    outcome = trial.run(case, expectation.setup())
    _, symptoms = judge(Trial(case, expectation, outcome, trial.meaning, trial.run))
    return any(symptom.kind != Kind.CLOBBER for symptom in symptoms)


def _cut_inside(case: Case[Program], split: Split) -> Case[Program]:
    graph = case.op.graph
    assert isinstance(split.cuts, tuple)
    size = most(graph.types[split.operands[0]].shape[split.axis])
    inside = replace(split, cuts=tuple(min(cut, size) for cut in split.cuts))
    steps = tuple(inside if step is split else step for step in graph.steps)
    return replace(case, op=replace(case.op, graph=replace(graph, steps=steps)))


def _brought_inside(case: Case[Program], step: Indexed) -> Case[Program]:
    graph, source = case.op.graph, step.operands[1]
    sizes = graph.types[step.operands[0]].at(case.op.bindings)[step.axis : step.axes.stop]
    dtype = DTYPES[graph.types[source].dtype]

    def inside(patterns: tuple[int, ...]) -> tuple[int, ...]:
        numbers = np.array(patterns, dtype.pattern).view(dtype.numpy).tolist()
        return tuple(number % sizes[at % len(sizes)] for at, number in enumerate(numbers))

    if source < len(graph.inputs):
        buffer = replace(case.buffers[source], values=inside(case.buffers[source].values))
        return replace(case, buffers=(*case.buffers[:source], buffer, *case.buffers[source + 1 :]))
    steps = tuple(
        replace(each, values=inside(each.values)) if value == source and isinstance(each, Constant) else each
        for value, each in graph.numbered_steps()
    )
    return replace(case, op=replace(case.op, graph=replace(graph, steps=steps)))
