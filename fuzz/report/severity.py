"""The order in which reports show findings."""

from collections.abc import Iterable

from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.store.finding import Finding

#: What a bug of each kind does, from the worst down.
HARMS = {
    **dict.fromkeys([Kind.OVERRUN, Kind.CLOBBER, Kind.OVERREAD, Kind.RACE, Kind.UNINITIALISED], "memory error"),
    **dict.fromkeys([Kind.MISMATCH, Kind.UNWRITTEN], "wrong data"),
    **dict.fromkeys([Kind.PROMISE, Kind.ACCEPTED], "broken rule"),
    **dict.fromkeys([Kind.CRASH, Kind.HANG], "no result"),
    Kind.REFUSED: "refusal",
}


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """New bugs come before known ones, and planted faults last."""
    kinds = list(HARMS)
    return sorted(
        findings,
        key=lambda each: (bool(each.spec.fault), bool(each.entry), kinds.index(each.verdict.kind), each.is_flaky),
    )
