"""Whether a failure lies within what is known of an old bug."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case.file import Condition
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.symptom import Measure

Measures = Mapping[str, int | str | frozenset[str]]
#: What a failure is made of: the signature of its case, the other bugs in it, and the extents that it lies within.
Features = frozenset[str]

_BESIDE, _WITHIN = "beside ", "within "
REACH = (Measure.BYTES_BEFORE, Measure.INSIDE, Measure.BYTES_BEYOND)
#: The measure that holds the kinds of a bug's symptoms.
KINDS = "symptoms"


class Extent(Struct, frozen=True):
    """The conditions under which an open entry's bug shows."""

    key: str
    conditions: tuple[Condition, ...]

    @property
    def feature(self) -> str:
        return _WITHIN + "; ".join(map(str, self.conditions))

    @property
    def has_trigger(self) -> bool:
        """Whether it says which cases fail, and not only how."""
        return any(each.of not in (KINDS, *Measure) for each in self.conditions)

    def holds(self, case: Case, bug: Bug) -> bool:
        return bug.key == self.key and are_met(
            self.conditions, {**case.measures(), **measures_of(bug), KINDS: kinds_of(bug)}
        )


def in_words(conditions: Sequence[Condition]) -> str:
    told = [each for each in conditions if each.of != KINDS and not (each.of in REACH and each.at_most == 0)]
    return "; ".join(
        [*map(str, told), "nothing else goes wrong with it"] if len(told) < len(conditions) else map(str, told)
    )


def are_met(conditions: Iterable[Condition], measures: Measures) -> bool:
    """A condition on what a case lacks, such as an optional buffer, says nothing of it."""
    return all(each.holds(measures[each.of]) for each in conditions if each.of in measures)


def measures_of(bug: Bug) -> dict[str, int]:
    """How far its symptoms go."""
    measures: dict[str, int] = {}
    for name, value in (each for symptom in bug.symptoms for each in symptom.measures):
        measures[name.value] = max(measures.get(name, 0), value)
    # Straying to one side says that it did not stray to the others.
    return {side.value: 0 for side in REACH} | measures if any(side in measures for side in REACH) else measures


def kinds_of(bug: Bug) -> frozenset[str]:
    return frozenset(symptom.kind.value for symptom in bug.symptoms)


def features_of(case: Case, verdict: Verdict, signature: frozenset[str], extents: Sequence[Extent]) -> Features:
    """Of the verdict's first bug."""
    return (
        signature
        | {beside(key) for key in verdict.keys[1:]}
        | {extent.feature for extent in extents if extent.holds(case, verdict.bug)}
    )


def beside(key: str) -> str:
    return _BESIDE + key
