"""The interface of a family's oracle."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.verdict import Verdict

if TYPE_CHECKING:
    from stridefuzz.oracles.judge.trial import Trial


class Oracle(ABC):
    @abstractmethod
    def expect(self, case: Case, prefill: int = 0) -> Expectation:
        """What memory holds before and after `case`. `prefill` picks one of two ways to fill outputs."""

    def explain(self, trial: "Trial", verdict: Verdict) -> Verdict | None:
        """Restates a failure in the family's own terms, and sharpens its key where the cause is known.

        None says that the difference is one that the family leaves undefined.
        """
        return verdict
