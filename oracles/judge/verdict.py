"""What the judge says of a case."""

import re

from msgspec import Struct

from stridefuzz.oracles.case.exchange import Kind

_NUMBER = re.compile(r"\b0x[0-9a-f]+\b|-?\d+(?:[.,]\d+)*(?:e[+-]?\d+)?")
_KIND_ORDER = list(Kind)


def without_numbers(text: str) -> str:
    """A message's first line, less what differs between two occurrences of one bug."""
    return _NUMBER.sub("N", text.strip().partition("\n")[0])[:200]


def line_as_cause(where: str) -> str:
    """A source line by its text, where that is known, so that edits elsewhere do not make it another bug."""
    return re.sub(r":\d+: ", ": ", where, count=1)


class Symptom(Struct, frozen=True, omit_defaults=True):
    kind: Kind
    text: str
    #: What tells this bug from others of its kind in its buffer. It holds nothing that a shrink changes.
    cause: str = ""
    buffer: str = ""
    #: The offset of the first element concerned, where there is one.
    element: int | None = None

    def __str__(self) -> str:
        return f"{self.kind}: {self.text}"


class Verdict(Struct, frozen=True, omit_defaults=True):
    """Why a case failed."""

    #: In the order of `Kind`.
    symptoms: tuple[Symptom, ...]
    #: Failures with one key are taken for one bug.
    key: str
    #: The key names one bug by itself, so signatures are not needed to tell its failures apart.
    is_precise: bool = False
    #: Coarser or rival names for this same failure. An open entry that is stored under one of them explains it.
    other_keys: tuple[str, ...] = ()

    @classmethod
    def of(cls, symptoms: list[Symptom]) -> "Verdict":
        ordered = sorted(symptoms, key=lambda symptom: _KIND_ORDER.index(symptom.kind))
        first = ordered[0]
        return cls(tuple(ordered), ": ".join(filter(None, (first.kind.value, first.buffer, first.cause))))

    @property
    def kind(self) -> Kind:
        return self.symptoms[0].kind

    @property
    def summary(self) -> str:
        return self.symptoms[0].text.partition("\n")[0]
