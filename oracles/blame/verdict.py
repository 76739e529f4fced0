"""The bugs that a failed case shows."""

from collections.abc import Iterable

from msgspec import Struct

from stridefuzz.oracles.case.exchange import Kind, Reason
from stridefuzz.oracles.judge.symptom import Symptom


class Bug(Struct, frozen=True, omit_defaults=True):
    """The symptoms of one failure that have one cause. The first names it."""

    #: Bugs with different keys are different. Those with one key are told apart by what their cases are made of.
    key: str
    symptoms: tuple[Symptom, ...]
    #: The key names one bug by itself.
    is_precise: bool = False

    @classmethod
    def of(cls, *symptoms: Symptom) -> "Bug":
        """Named by the kind, the buffer and the site or cause of its first symptom."""
        first = symptoms[0]
        key = ": ".join(filter(None, (first.kind.value, first.buffer, first.site or first.cause)))
        return cls(key, symptoms, is_precise=first.reason is Reason.DIAGNOSTIC)

    @property
    def kind(self) -> Kind:
        return self.symptoms[0].kind

    @property
    def summary(self) -> str:
        return self.symptoms[0].summary


class Verdict(Struct, frozen=True):
    """Why a case failed. Its key, kind and summary are those of its first bug."""

    bugs: tuple[Bug, ...]

    @classmethod
    def of(cls, bugs: Iterable[Bug]) -> "Verdict":
        """Bugs with one key become one."""
        joined: dict[str, Bug] = {}
        for bug in bugs:
            first = joined.setdefault(bug.key, bug)
            joined[bug.key] = Bug(bug.key, tuple(dict.fromkeys(first.symptoms + bug.symptoms)), first.is_precise)
        return cls(tuple(joined.values()))

    @property
    def bug(self) -> Bug:
        return self.bugs[0]

    @property
    def key(self) -> str:
        return self.bug.key

    @property
    def kind(self) -> Kind:
        return self.bug.kind

    @property
    def summary(self) -> str:
        return self.bug.summary

    @property
    def keys(self) -> list[str]:
        return [bug.key for bug in self.bugs]

    @property
    def symptoms(self) -> list[Symptom]:
        return [symptom for bug in self.bugs for symptom in bug.symptoms]

    def led_by(self, key: str) -> "Verdict":
        return Verdict(tuple(sorted(self.bugs, key=lambda bug: bug.key != key)))
