"""Which of the bugs that an open entry shows today are the ones that it was stored for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from stridefuzz.oracles.blame.extent import Extent, Features
from stridefuzz.oracles.blame.verdict import Bug
from stridefuzz.oracles.case.exchange import Reason
from stridefuzz.oracles.case.file import CaseFile, Recorded
from stridefuzz.store.describing import wording
from stridefuzz.worker.messages import Drawn


@dataclass(frozen=True)
class KnownBug:
    """As it shows today. Its key may differ from the recorded one, after an edit or in another release."""

    #: Among the bugs of its entry.
    position: int
    recorded: Recorded
    bug: Bug
    signature: frozenset[str]

    @property
    def extent(self) -> Extent | None:
        return Extent(self.bug.key, self.recorded.only_if) if self.recorded.only_if else None

    @property
    def features(self) -> Features:
        """What another failure with its key must have."""
        signature = frozenset[str]() if self.bug.is_precise else self.signature
        return signature | {self.extent.feature} if self.extent else signature


def recognise(file: CaseFile, drawn: Drawn, bugs: Sequence[Bug], again: Sequence[Bug] = ()) -> list[KnownBug]:
    """Each recorded bug stands for one of `bugs` at most. `again` are those of another process, if there was one."""
    names = {
        old.name: new.name
        for old, new in zip(file.case.buffers, drawn.case.buffers, strict=True)
        if old.name != new.name
    }
    # A wrong value that differs from one process to the next says nothing.
    unsteady = {
        bug.key for bug in bugs for other in again if other.key == bug.key and _evidence(other) != _evidence(bug)
    }
    known, left = [], list(bugs)
    for position, recorded in enumerate(_renamed(each, names) for each in file.bugs):
        fitting = [
            bug
            for bug in left
            if _likeness(recorded, bug)
            and (bug.key in unsteady or drawn.signature or _evidence(bug) in recorded.summary)
            and Extent(bug.key, recorded.only_if or ()).holds(drawn.case, bug)
        ]
        if fitting:
            left.remove(bug := max(fitting, key=lambda bug: _likeness(recorded, bug)))
            known.append(KnownBug(position, recorded, bug, drawn.signature))
    return known


def _likeness(recorded: Recorded, bug: Bug) -> int:
    """0 if they are not the same bug."""
    if recorded.key == bug.key:
        return 4
    symptoms = [symptom for symptom in bug.symptoms if symptom.kind == recorded.kind]
    if any(recorded.summary == symptom.summary for symptom in symptoms):
        return 3
    if any(
        wording(recorded.summary) == wording(symptom.summary) for symptom in symptoms[:1] if bug.kind == recorded.kind
    ):
        return 2
    # An edit to the line changes the words of an assertion, too.
    first = bug.symptoms[0]
    return (
        bug.kind == recorded.kind
        and bool(first.site)
        and first.reason is Reason.ASSERTION
        and ", at " in recorded.summary
    )


def _evidence(bug: Bug) -> str:
    return bug.symptoms[0].evidence


def _renamed(recorded: Recorded, names: Mapping[str, str]) -> Recorded:
    """Buffers are named after the reference's parameters, which the user may have changed."""

    def rename(text: str) -> str:
        return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text)

    only_if = recorded.only_if and tuple(replace(each, of=rename(each.of)) for each in recorded.only_if)
    return replace(recorded, summary=rename(recorded.summary), key=rename(recorded.key), only_if=only_if)
