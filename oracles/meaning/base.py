"""The interface of a family's meaning."""

from abc import ABC, abstractmethod

from stridefuzz.oracles.case.exchange import Expectation
from stridefuzz.oracles.case.model import Case


class Meaning(ABC):
    @abstractmethod
    def expect(self, case: Case, prefill: int = 0) -> Expectation:
        """What memory holds before and after `case`. `prefill` picks one of two ways to fill outputs.

        Whatever the family leaves undefined is marked in the images. Nothing is pardoned later.
        """
