"""Sorts a campaign's failures into bugs, and says which failure to examine next."""

from collections import Counter
from dataclasses import dataclass, field

from stridefuzz.finding import Finding
from stridefuzz.worker.messages import Failure

# One key is examined at most this often, and holds on to this many failures that no finding explains.
_MOST_EXAMINED, _MOST_WAITING = 16, 32


@dataclass
class Group:
    """The failures with one key. They are one bug, unless their signatures tell them apart."""

    counts: Counter[frozenset[str]] = field(default_factory=Counter)
    waiting: list[Failure] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    examined: int = 0
    #: The failure that is being examined.
    current: Failure | None = None

    def explanation(self, signature: frozenset[str]) -> Finding | None:
        return next((finding for finding in self.findings if finding.drawn.signature <= signature), None)


class Groups:
    def __init__(self) -> None:
        self.by_key: dict[str, Group] = {}

    def __getitem__(self, key: str) -> Group:
        return self.by_key.setdefault(key, Group())

    def offer(self, failure: Failure) -> None:
        group = self[failure.verdict.key]
        if not group.explanation(failure.drawn.signature):
            group.waiting.append(failure)
            group.waiting.sort(key=lambda waiting: (len(waiting.drawn.signature), waiting.drawn.case.nbytes))
            del group.waiting[_MOST_WAITING:]

    def take(self, *, only_unreported: bool) -> Failure | None:
        """The simplest failure that no finding explains, from the key that has had the least attention."""
        for group in sorted(self.by_key.values(), key=lambda group: group.examined):
            group.waiting = [failure for failure in group.waiting if not group.explanation(failure.drawn.signature)]
            is_settled = group.findings and (only_unreported or group.examined >= _MOST_EXAMINED)
            if group.waiting and not group.current and not is_settled:
                group.current = group.waiting.pop(0)
                group.examined += 1
                return group.current
        return None

    def findings(self) -> list[Finding]:
        """Each finding once, with the count of the failures that it explains."""
        found = {id(finding): finding for group in self.by_key.values() for finding in group.findings}
        counts: Counter[int] = Counter()
        for group in self.by_key.values():
            for signature, count in group.counts.items():
                counts[id(group.explanation(signature))] += count
        for identity, finding in found.items():
            finding.count = max(counts[identity], 1)
        return list(found.values())

    def unexplained(self) -> int:
        """Failures that share their key with a finding, and may yet be another bug."""
        return sum(
            count
            for group in self.by_key.values()
            for signature, count in group.counts.items()
            if group.findings and not group.explanation(signature)
        )
