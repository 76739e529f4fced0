"""Sorts a campaign's failures into bugs."""

from collections import Counter
from dataclasses import dataclass, field

from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.store.finding import Finding
from stridefuzz.store.record import GroupRecord
from stridefuzz.worker.messages import Failure

Signature = frozenset[str]

# These bound the memory of a campaign whose failures are ever new. What lies beyond them is only counted.
_MOST_KEYS, _MOST_SIGNATURES, _MOST_WAITING = 1000, 256, 16


@dataclass
class Group:
    """The failures with one key. They are one bug, unless their signatures tell them apart."""

    key: str
    counts: Counter[Signature] = field(default_factory=Counter)
    #: The known bugs, and then the new ones.
    findings: list[Finding] = field(default_factory=list)
    #: Signatures that turned out to belong to the bug with another key or signature.
    repeats: dict[Signature, tuple[str, Signature]] = field(default_factory=dict)
    #: Failures that no finding explains, the simplest first.
    waiting: list[Failure] = field(default_factory=list)
    #: Findings whose examination is under way, and is to be taken up again.
    current: Finding | None = None
    unfinished: list[Finding] = field(default_factory=list)
    examined: int = 0
    #: How many of those examined were shrunk only to prove an old bug.
    repeated: int = 0

    @property
    def new(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.entry]

    @property
    def kind(self) -> Kind:
        """Of the failure that is next to be examined."""
        return (self.unfinished[0] if self.unfinished else self.waiting[0]).verdict.kind

    def finding_within(self, signature: Signature) -> Finding | None:
        return next((finding for finding in self.findings if finding.signature <= signature), None)


class Groups:
    def __init__(self) -> None:
        self.by_key: dict[str, Group] = {}
        #: Failures beyond the limits.
        self.ungrouped = 0

    def __getitem__(self, key: str) -> Group:
        if key not in self.by_key:
            self.by_key[key] = Group(key)
        return self.by_key[key]

    def explanation(self, key: str, signature: Signature) -> Finding | None:
        """The bug that a failure is taken for."""
        return self._match(key, signature)[1]

    def count(self, key: str, signature: Signature, failures: int) -> None:
        if key not in self.by_key and len(self.by_key) >= _MOST_KEYS:
            self.ungrouped += failures
            return
        counts = self[key].counts
        if len(counts) >= _MOST_SIGNATURES and signature not in counts:
            signature, finding = self._match(key, signature)
            if not finding and len(counts) >= 2 * _MOST_SIGNATURES:
                self.ungrouped += failures
                return
        counts[signature] += failures

    def offer(self, failure: Failure) -> None:
        group = self.by_key.get(failure.verdict.key)
        if group and not self.explanation(group.key, failure.drawn.signature):
            for key in failure.verdict.other_keys:
                if (known := self.explanation(key, failure.drawn.signature)) and known.entry:
                    group.repeats[failure.drawn.signature] = known.verdict.key, known.signature
                    return
            group.waiting.append(failure)
            group.waiting.sort(key=lambda waiting: (len(waiting.drawn.signature), waiting.drawn.case.nbytes))
            del group.waiting[_MOST_WAITING:]

    def drop_explained(self, group: Group) -> None:
        group.waiting = [each for each in group.waiting if not self.explanation(group.key, each.drawn.signature)]

    def bugs(self) -> list[Finding]:
        """The findings, and the known bugs that were met, each with the count of the failures that it explains."""
        counts = self._counts()
        bugs = [bug for group in self.by_key.values() for bug in group.findings if counts[bug] or not bug.entry]
        for bug in bugs:
            bug.count = max(counts[bug], 1)
        return sorted(bugs, key=lambda bug: bug.found_after)

    def unexplained(self) -> int:
        return self._counts()[None] + self.ungrouped

    def records(self) -> list[GroupRecord]:
        records = []
        for group in self.by_key.values():
            begun = [each for each in (group.current, *group.unfinished) if each and not (each.path or each.entry)]
            waiting = [Failure(0, each.smallest or each.drawn, each.verdict) for each in begun] + group.waiting
            repeats = [(signature, *bug) for signature, bug in group.repeats.items()]
            if group.counts or waiting:
                records.append(GroupRecord(group.key, list(group.counts.items()), waiting, repeats))
        return records

    def restore(self, record: GroupRecord) -> None:
        group = self[record.key]
        group.repeats |= {signature: (key, other) for signature, key, other in record.repeats}
        for signature, failures in record.counts:
            group.counts[signature] += failures
        for failure in record.waiting:
            self.count(failure.verdict.key, failure.drawn.signature, 0)
            self.offer(failure)

    def _match(self, key: str, signature: Signature) -> tuple[Signature, Finding | None]:
        """The explanation, and the part of the signature that is enough for it."""
        if group := self.by_key.get(key):
            if finding := group.finding_within(signature):
                return finding.signature, finding
            for part, (other_key, other) in group.repeats.items():
                home = self.by_key.get(other_key)
                if part <= signature and home and (finding := home.finding_within(other)):
                    return part, finding
        return signature, None

    def _counts(self) -> Counter[Finding | None]:
        counts: Counter[Finding | None] = Counter()
        for group in self.by_key.values():
            for signature, failures in group.counts.items():
                counts[self.explanation(group.key, signature)] += failures
        return counts
