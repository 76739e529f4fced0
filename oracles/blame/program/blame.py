"""Names the cause of a program's failure, so that one bug has one key however large the program is."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from stridefuzz.oracles.blame.base import WRONG_DATA, Blame
from stridefuzz.oracles.blame.program.edges import failure_of, outside_indices
from stridefuzz.oracles.blame.program.inquiry import Inquiry
from stridefuzz.oracles.blame.verdict import Bug
from stridefuzz.oracles.case.exchange import Kind, Reason
from stridefuzz.oracles.case.knobs import Knobs
from stridefuzz.oracles.case.program.graph import Graph
from stridefuzz.oracles.case.program.steps import Insert, Scatter
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.meaning.program.meaning import ProgramMeaning
from stridefuzz.oracles.meaning.program.values import Values

_SPLIT_BYTES = "rows of 4-bit elements that start or end within a byte"


class ProgramBlame(Blame):
    """Keys never hold a buffer's name here: a shrink numbers the inputs and results anew."""

    def __init__(self, meaning: ProgramMeaning, experimental: Collection[str] = ()) -> None:
        """`experimental` are knobs that go wrong in so many ways that each is one cause."""
        self._latitude, self._experimental = meaning.latitude, experimental

    def name(self, trial: Trial, symptoms: Sequence[Symptom]) -> list[Bug]:
        case, rest = trial.case, [each for each in symptoms if each.kind != Kind.CLOBBER]
        used = [name for name in self._experimental if name in case.knobs]
        if not (used and rest) or any(each.kind == Kind.HANG for each in rest):
            return self._name_by_edges(trial, symptoms)
        knobs = Knobs({name: value for name, value in case.knobs.items() if name not in used})
        clobbers = self._name(trial, [each for each in symptoms if each not in rest])
        if failure := failure_of(replace(case, knobs=knobs), trial):
            return self._name_by_edges(*failure)
        harm = {Kind.CRASH: "a crash", Kind.REFUSED: "a refusal"}.get(rest[0].kind, "wrong data")
        return [Bug(f"{harm} that needs an experimental knob", tuple(rest), is_precise=True), *clobbers]

    def _name_by_edges(self, trial: Trial, symptoms: Sequence[Symptom]) -> list[Bug]:
        strays = [each for each in symptoms if each.kind in (Kind.OVERRUN, Kind.CRASH, Kind.REFUSED, *WRONG_DATA)]
        found = outside_indices(trial) if strays else None
        if not isinstance(found, str):
            return self._name(*(found or (trial, symptoms)))
        others = [each for each in symptoms if each not in strays]
        return [Bug(found, tuple(strays), is_precise=True), *self._name(trial, others)]

    def _name(self, trial: Trial, symptoms: Sequence[Symptom]) -> list[Bug]:
        graph = trial.case.op.graph
        # Changing an input that has just one use spoils no result, so a wrong result is then another bug.
        is_spoilt = any(each.kind == Kind.CLOBBER and _is_shared(graph, each.buffer) for each in symptoms)
        groups: dict[str, list[Symptom]] = {}
        bugs = []
        for symptom in symptoms:
            if symptom.kind in (Kind.OVERRUN, Kind.CLOBBER, *WRONG_DATA):
                groups.setdefault(_key(symptom, symptoms, is_spoilt=is_spoilt), []).append(symptom)
            else:
                # A failed assertion names its bug, where a bare signal does not.
                bugs.append(
                    replace(Bug.of(symptom), is_precise=symptom.reason in (Reason.ASSERTION, Reason.DIAGNOSTIC))
                )
        return [self._sharpened(trial, Bug(key, tuple(group))) for key, group in groups.items()] + bugs

    def _sharpened(self, trial: Trial, bug: Bug) -> Bug:
        program = trial.case.op
        if bug.kind == Kind.CLOBBER or bug.symptoms[0].reason is Reason.WRONG_SHAPE:
            return bug
        if _splits_bytes(program.graph):
            bug = replace(bug, key=_SPLIT_BYTES, is_precise=True)
        if bug.kind == Kind.MISMATCH:
            values = Values(program, trial.expectation.initial, self._latitude)
            if named := Inquiry(trial, values).wrong_value():
                return replace(named, symptoms=(*named.symptoms, *bug.symptoms))
        return bug


def _key(symptom: Symptom, symptoms: Sequence[Symptom], *, is_spoilt: bool) -> str:
    if symptom.reason is Reason.WRONG_SHAPE:
        return "wrong shape"
    if symptom.kind in (Kind.OVERRUN, Kind.CLOBBER):
        return symptom.kind.value
    # Elements that went to the wrong place are missing from the right one.
    if is_spoilt or symptoms[0].kind == Kind.OVERRUN:
        return Kind.CLOBBER.value if is_spoilt else Kind.OVERRUN.value
    # Whether a misplaced read meets a guard page depends only on where the buffer lay.
    is_dropped = all(
        each.kind == Kind.OVERREAD and not each.is_poisoned for each in symptoms if each.kind in WRONG_DATA
    )
    return Kind.OVERREAD.value if is_dropped else "wrong result"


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
