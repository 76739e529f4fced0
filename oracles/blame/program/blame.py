"""Names the cause of a program's failure, so that one bug has one key however large the program is."""

from msgspec.structs import replace

from stridefuzz.oracles.blame.program.inquiry import Inquiry
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.program.graph import Graph
from stridefuzz.oracles.case.program.steps import Insert, Scatter
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.judge.verdict import Verdict
from stridefuzz.oracles.meaning.program.values import Values

# A misplaced read shows as any of these, by the luck of what lay there.
_WRONG_RESULT = (Kind.MISMATCH, Kind.UNWRITTEN, Kind.UNINITIALISED, Kind.OVERREAD)
_SPLIT_BYTES = "rows of 4-bit elements that start or end within a byte"


def blame(trial: Trial, verdict: Verdict, values: Values) -> Verdict:
    """Keys never hold a buffer's name here: a shrink numbers the inputs and results anew."""
    if trial.outcome.stopped:
        # A failed assertion names its bug, where a bare signal does not.
        return replace(verdict, is_precise="Assertion" in verdict.summary)
    verdict = _past_harmless_clobbers(verdict, values.graph)
    if trial.outcome.events and verdict.kind == Kind.MISMATCH:
        return replace(verdict, key="wrong shape")
    broad = _by_symptoms(trial, verdict)
    if verdict.kind != Kind.CLOBBER and _splits_bytes(values.graph):
        broad = replace(broad, key=_SPLIT_BYTES, is_precise=True, other_keys=(broad.key, *broad.other_keys))
    if verdict.kind == Kind.MISMATCH and (named := Inquiry(trial, values).wrong_value()):
        others = (*named.other_keys, broad.key, *broad.other_keys)
        return replace(named, symptoms=(*named.symptoms, *verdict.symptoms), other_keys=others)
    return broad


def _by_symptoms(trial: Trial, verdict: Verdict) -> Verdict:
    kind = verdict.kind
    if kind in _WRONG_RESULT and not trial.outcome.events and not trial.wide:
        return replace(verdict, key="wrong result")
    if kind == Kind.OVERREAD and "was read from" in verdict.summary:
        # Whether it met a guard page on the way depends only on where the buffer lay.
        return replace(verdict, key="wrong result", other_keys=(kind.value,))
    spoils_result = kind == Kind.CLOBBER and verdict.symptoms[-1].kind in _WRONG_RESULT
    return replace(verdict, key=kind.value, other_keys=("wrong result",) if spoils_result else ())


def _past_harmless_clobbers(verdict: Verdict, graph: Graph) -> Verdict:
    """Changing an input that has just one use spoils no result, so a wrong result is another bug, and goes first."""
    clobbers = [symptom for symptom in verdict.symptoms if symptom.kind == Kind.CLOBBER]
    if verdict.kind != Kind.CLOBBER or any(_is_shared(graph, symptom.buffer) for symptom in clobbers):
        return verdict
    return replace(verdict, symptoms=(*verdict.symptoms[len(clobbers) :], *clobbers))


def _is_shared(graph: Graph, name: str) -> bool:
    """Whether an input forks on its way to an update. Any step before that may have become a view of it."""
    value = next(value for value in range(len(graph.inputs)) if graph.name(value) == name)
    while True:
        users = [(number, step) for number, step in graph.numbered_steps() for x in step.operands if x == value]
        if len(users) + graph.results.count(value) > 1:
            return True
        if not users or (isinstance(users[0][1], Insert | Scatter) and users[0][1].operands[0] == value):
            return False
        value = users[0][0]


def _splits_bytes(graph: Graph) -> bool:
    """Compilers take 4-bit rows to be whole bytes, and then go wrong in every kind of step."""
    types = graph.types
    return any(value.has_split_bytes for value in types) or any(
        types[step.operands[0]].bits == 4 and step.starts_within_a_byte(types[step.operands[0]]) for step in graph.steps
    )
