"""One thing that is wrong with a run."""

import re
from enum import StrEnum

from msgspec import Struct

from stridefuzz.oracles.case.exchange import Kind, Reason

_NUMBER = re.compile(r"\b0x[0-9a-f]+\b|-?\d+(?:[.,]\d+)*(?:e[+-]?\d+)?")


def without_numbers(text: str) -> str:
    """A message's first line, less what differs between two occurrences of one bug."""
    return _NUMBER.sub("N", text.strip().partition("\n")[0])[:200]


def site_of(where: str, site: str) -> str:
    """With no site given, a source line stands by its text, so that edits elsewhere do not make it another bug."""
    return site or re.sub(r":\d+: ", ": ", where, count=1)


class Measure(StrEnum):
    """How far a symptom goes. Corpus entries store these names."""

    BYTES_BEFORE = "bytes before the start"
    BYTES_BEYOND = "bytes past the end"
    #: 1 for an access to a part of the buffer that is closed to it, such as a gap.
    INSIDE = "accesses inside the buffer"
    #: How many of the first outputs, and how many of the last, it takes to hold all the wrong ones.
    FROM_START = "elements from the start"
    FROM_END = "elements from the end"
    #: The most bits that are wrong in one element, and the largest error in steps between neighbouring values.
    WRONG_BITS = "wrong bits"
    ERROR = "steps of error"


class Symptom(Struct, frozen=True, omit_defaults=True):
    kind: Kind
    text: str
    #: What tells this bug from others of its kind in its buffer, short of a site. A shrink does not change it.
    cause: str = ""
    buffer: str = ""
    #: The offset of the first element concerned, where there is one.
    element: int | None = None
    #: The place in the code that did it.
    site: str = ""
    reason: Reason = Reason.OTHER
    #: The wrong bytes were made from poison, so something read memory that holds no data.
    is_poisoned: bool = False
    #: The part of the text that gives a wrong value, which stays the same for as long as the bug does.
    evidence: str = ""
    measures: tuple[tuple[Measure, int], ...] = ()
    #: The outermost loop around the site of a stray access.
    nest: str = ""

    def __str__(self) -> str:
        return f"{self.kind}: {self.text}"

    @property
    def summary(self) -> str:
        return self.text.partition("\n")[0]
