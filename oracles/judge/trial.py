"""One run of a case, with the means to run it again under other conditions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from stridefuzz.oracles.case import data
from stridefuzz.oracles.case.dtypes import DTYPES
from stridefuzz.oracles.case.exchange import Expectation, Outcome, Region, Setup
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.meaning.base import Meaning

Run = Callable[[Case, Setup], Outcome]

# How many bits of data must agree before a wrong element is said to come from somewhere.
_EVIDENCE_BITS = 32
_LARGE = 4 << 20
_OTHER_BYTES = bytes(byte ^ 0x5A for byte in range(256))


@dataclass
class Trial:
    case: Case
    expectation: Expectation
    outcome: Outcome
    meaning: Meaning
    run: Run
    wide: bool = False
    _reruns: dict[tuple[int, int, int], "Trial"] = field(default_factory=dict)

    @property
    def is_large(self) -> bool:
        """To save memory, reruns are not kept, and those with other data or prefill have no images."""
        return self.case.nbytes > _LARGE

    def widened(self) -> "Trial":
        """The same run between wide red zones."""
        return self._rerun(self.case, self.expectation, 0, wide=True)

    def again(self, *, prefill: int = 0, poison: int = 0, seed: int | None = None) -> "Trial":
        """The same case at the same addresses, with the other prefill, the other poison or other data."""
        case = self.case if seed is None else self.case.with_plain_data(seed)
        conditions = (prefill, poison, case.seed)
        if conditions in self._reruns:
            return self._reruns[conditions]
        if not prefill and seed is None:
            expectation = self.expectation
        elif self.is_large:
            expectation = Expectation(self._other_start(case, prefill), {})
        else:
            expectation = self.meaning.expect(case, prefill)
        rerun = self._rerun(case, expectation, poison, wide=self.wide)
        if not self.is_large:
            self._reruns[conditions] = rerun
        return rerun

    def unchanged(self) -> "Trial":
        """Another run under just the same conditions."""
        return self._rerun(self.case, self.expectation, 0, wide=self.wide)

    def other_seeds(self, bits: int) -> list[int]:
        """Enough that elements of `bits` bits do not agree under all of them by chance."""
        return [data.plain_seed(data.mix(self.case.seed, sample)) for sample in range(max(1, _EVIDENCE_BITS // bits))]

    def with_other_data(self, bits: int) -> Iterator["Trial"]:
        return (self.again(seed=seed) for seed in self.other_seeds(bits))

    def counterpart(self, position: int, region: Region) -> Region | None:
        """This run's version of another run's region, unless this run went another way."""
        mine = self.outcome.regions[position : position + 1]
        if mine and (mine[0].name, mine[0].start, len(mine[0].after)) == (region.name, region.start, len(region.after)):
            return mine[0]
        return None

    def _other_start(self, case: Case, prefill: int) -> dict[str, bytes]:
        initial = dict(self.expectation.initial)
        for slot, buffer in enumerate(case.buffers):
            if buffer.role not in ("input", "inout") and prefill:
                initial[buffer.name] = initial[buffer.name].translate(_OTHER_BYTES)
            elif buffer.role in ("input", "inout") and case is not self.case:
                initial[buffer.name] = DTYPES[buffer.dtype].pack(case.input_elements(slot))
        return initial

    def _rerun(self, case: Case, expectation: Expectation, poison: int, *, wide: bool) -> "Trial":
        outcome = self.run(case, Setup(expectation.initial, poison, wide, self.expectation.is_of_reference))
        return Trial(case, expectation, outcome, self.meaning, self.run, wide)
