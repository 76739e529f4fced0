"""Sorts a campaign's failures into bugs."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec.structs import replace

from stridefuzz.oracles.blame.extent import Extent, Features, beside
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.store.finding import Finding
from stridefuzz.store.record import GroupRecord
from stridefuzz.worker.messages import Failure

# These bound the memory of a campaign whose failures are ever new. What lies beyond them is only counted.
_MOST_KEYS, _MOST_FEATURE_SETS, _MOST_WAITING = 1000, 256, 64


@dataclass
class Group:
    """The failures with one key. They are one bug, unless their features tell them apart."""

    key: str
    counts: Counter[Features] = field(default_factory=Counter)
    #: A failure that has all of these features is that bug. The known bugs come first.
    explanations: list[tuple[Features, Finding]] = field(default_factory=list)
    #: Failures that nothing explains, the simplest first.
    waiting: list[Failure] = field(default_factory=list)
    #: Failures that are taken for a known bug only because they are made of the same things. Some get shrunk.
    unproven: list[Failure] = field(default_factory=list)
    #: Findings whose examination is under way, and is to be taken up again.
    current: Finding | None = None
    unfinished: list[Finding] = field(default_factory=list)
    examined: int = 0
    #: How many of those examined were shrunk only to prove an old bug.
    repeated: int = 0

    @property
    def new(self) -> list[Finding]:
        return list(dict.fromkeys(finding for _, finding in self.explanations if not finding.entry))

    @property
    def kind(self) -> Kind:
        """Of the failure that is next to be examined."""
        return (self.unfinished or self.waiting or self.unproven)[0].verdict.kind

    def match(self, features: Features, other_than: Finding | None = None) -> tuple[Features, Finding | None]:
        """The explanation, and the features that are enough for it."""
        matches = (pair for pair in self.explanations if pair[0] <= features and pair[1] is not other_than)
        return next(matches, (features, None))


class Groups:
    def __init__(self) -> None:
        self.by_key: dict[str, Group] = {}
        #: The findings and the known bugs.
        self.all: list[Finding] = []
        #: Of the known bugs.
        self.extents: list[Extent] = []
        #: Failures beyond the limits.
        self.ungrouped = 0
        #: The failures of known bugs in earlier runs.
        self.earlier: Counter[Finding] = Counter()

    def __getitem__(self, key: str) -> Group:
        if key not in self.by_key:
            self.by_key[key] = Group(key)
        return self.by_key[key]

    @property
    def new(self) -> list[Finding]:
        return [finding for finding in self.all if not finding.entry]

    def explanation(self, key: str, features: Features, other_than: Finding | None = None) -> Finding | None:
        """The bug that a failure is taken for."""
        return self.by_key[key].match(features, other_than)[1] if key in self.by_key else None

    def explain(self, key: str, features: Features, bug: Finding) -> None:
        """From now on, failures with this key and these features are that bug."""
        explanations = self[key].explanations
        if (features, bug) not in explanations:
            explanations.append((features, bug))
            explanations.sort(key=lambda pair: not pair[1].entry)
        if bug not in self.all:
            self.all.append(bug)

    def add(self, finding: Finding) -> None:
        self.explain(finding.verdict.key, finding.signature, finding)

    def add_companions(self, finding: Finding) -> None:
        """The other bugs of a shrunk case are in its report, and need none of their own while they come with it."""
        for key in finding.verdict.keys[1:]:
            self.explain(key, finding.signature | {beside(finding.verdict.key)}, finding)

    def forget(self, finding: Finding) -> None:
        self.all = [each for each in self.all if each is not finding]
        for group in self.by_key.values():
            group.explanations = [pair for pair in group.explanations if pair[1] is not finding]

    def count(self, key: str, features: Features, failures: int) -> None:
        if key not in self.by_key and len(self.by_key) >= _MOST_KEYS:
            self.ungrouped += failures
            return
        counts = self[key].counts
        if len(counts) >= _MOST_FEATURE_SETS and features not in counts:
            features, finding = self[key].match(features)
            if not finding and len(counts) >= 2 * _MOST_FEATURE_SETS:
                self.ungrouped += failures
                return
        counts[features] += failures

    def offer(self, failure: Failure) -> None:
        if (group := self.by_key.get(failure.verdict.key)) is None:
            return
        needed, bug = group.match(failure.features)
        if bug is None:
            group.waiting.append(failure)
            group.waiting.sort(key=lambda waiting: (len(waiting.features), waiting.drawn.case.nbytes))
            del group.waiting[_MOST_WAITING:]
        elif bug.entry and needed & failure.drawn.signature and needed != failure.features:
            # The more that a case holds besides, the likelier another bug is.
            group.unproven.append(failure)
            group.unproven.sort(key=lambda waiting: -len(waiting.features))
            del group.unproven[_MOST_WAITING:]

    def drop_explained(self, group: Group) -> None:
        waiting, group.waiting = group.waiting, []
        for failure in waiting:
            self.offer(failure)

    def bugs(self) -> list[Finding]:
        """The findings, and the known bugs that were met, each with the count of the failures that it explains."""
        counts = self._counts()
        bugs = [bug for bug in self.all if counts[bug] or not bug.entry]
        for bug in bugs:
            bug.count = max(counts[bug], 1)
        return sorted(bugs, key=lambda bug: bug.found_after)

    def unexplained(self) -> int:
        return self._counts()[None] + self.ungrouped

    def records(self) -> list[GroupRecord]:
        """Known bugs are left out: a run that is resumed asks anew what they explain."""
        records = []
        for group in self.by_key.values():
            begun = [each for each in (group.current, *group.unfinished) if each and not (each.path or each.entry)]
            waiting = [_as_failure(each) for each in begun if each.failure and not self._is_known(each.failure)]
            new = [(features, bug.verdict.key, bug.signature) for features, bug in group.explanations if not bug.entry]
            counts = [pair for pair in group.counts.items() if not ((bug := group.match(pair[0])[1]) and bug.entry)]
            if counts or waiting or group.waiting:
                records.append(GroupRecord(group.key, counts, waiting + group.waiting, new))
        return records

    def restore(self, record: GroupRecord) -> None:
        for features, key, signature in record.repeats:
            if (bug := self.explanation(key, signature)) and not bug.entry:
                self.explain(record.key, features, bug)
        for features, failures in record.counts:
            self[record.key].counts[features] += failures
        for failure in record.waiting:
            self.count(failure.verdict.key, failure.features, 0)
            self.offer(failure)

    def _is_known(self, failure: Failure) -> bool:
        bug = self.explanation(failure.verdict.key, failure.features)
        return bool(bug and bug.entry)

    def _counts(self) -> Counter[Finding | None]:
        counts: Counter[Finding | None] = Counter(self.earlier)
        for group in self.by_key.values():
            for features, failures in group.counts.items():
                bug = group.match(features)[1]
                # A case that shows two symptoms of one finding counts once.
                if bug is None or beside(bug.verdict.key) not in features:
                    counts[bug] += failures
        return counts


def _as_failure(begun: Finding) -> Failure:
    assert begun.failure
    return replace(begun.failure, drawn=begun.smallest or begun.original)
