"""One run of a case, with the means to run it again under other conditions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.exchange import Expectation, Outcome, Region, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.meaning.base import Oracle

Run = Callable[[Case, Setup], Outcome]

# How many bits of data must agree before a wrong element is said to come from somewhere.
_EVIDENCE_BITS = 32


@dataclass
class Trial:
    case: Case
    expectation: Expectation
    outcome: Outcome
    oracle: Oracle
    run: Run
    wide: bool = False
    _reruns: dict[tuple[int, int, int], "Trial"] = field(default_factory=dict)

    def widened(self) -> "Trial":
        """The same run between wide red zones."""
        return self._rerun(self.case, self.expectation, 0, wide=True)

    def again(self, *, prefill: int = 0, poison: int = 0, seed: int | None = None) -> "Trial":
        """The same case at the same addresses, with the other prefill, the other poison or other data."""
        case = self.case if seed is None else replace(self.case, seed=seed)
        conditions = (prefill, poison, case.seed)
        if conditions not in self._reruns:
            same = not prefill and seed is None
            expectation = self.expectation if same else self.oracle.expect(case, prefill)
            self._reruns[conditions] = self._rerun(case, expectation, poison, wide=self.wide)
        return self._reruns[conditions]

    def with_other_data(self, bits: int) -> Iterator["Trial"]:
        """Enough further runs that elements of `bits` bits do not agree in all of them by chance."""
        for sample in range(max(1, _EVIDENCE_BITS // bits)):
            yield self.again(seed=data.plain_seed(data.mix(self.case.seed, sample)))

    def counterpart(self, position: int, region: Region) -> Region | None:
        """This run's version of another run's region, unless this run went another way."""
        mine = self.outcome.regions[position : position + 1]
        if mine and (mine[0].name, mine[0].start, len(mine[0].after)) == (region.name, region.start, len(region.after)):
            return mine[0]
        return None

    def _rerun(self, case: Case, expectation: Expectation, poison: int, *, wide: bool) -> "Trial":
        outcome = self.run(case, Setup(expectation.initial, poison, wide))
        return Trial(case, expectation, outcome, self.oracle, self.run, wide)
