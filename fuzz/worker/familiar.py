"""Recognises a failure from its first run, which spares the reruns that tell its kind.

Every case is still run and compared in full. Only the naming of a failure is taken from one that looked the same.
"""

from collections.abc import Hashable
from dataclasses import dataclass

from stridefuzz.oracles.case.exchange import Access, Expectation, Incident, Kind, Outcome, Region
from stridefuzz.oracles.judge.elements import held, output_mask, wrong_mask
from stridefuzz.oracles.judge.verdict import Verdict, without_numbers

# A look is trusted once this many failures with it have had one key, and then one in so many is judged all the same.
_AGREEING, _AUDITED = 16, 16
_MOST_LOOKS = 1024
# One run shows these kinds. The others are told apart only by running again.
_EVIDENT = (Kind.OVERRUN, Kind.CLOBBER, Kind.PROMISE, Kind.UNWRITTEN)


class Look:
    """A failed run, less what differs between two cases with one bug."""

    def __init__(self, expectation: Expectation, outcome: Outcome) -> None:
        self.expectation = expectation
        regions = [_region_look(expectation, region) for region in outcome.regions]
        self.outline = (frozenset(map(_event_look, outcome.events)), *(outline for outline, _ in regions))
        #: The outline, with all that the buffers hold.
        self.exact = (self.outline, *(content for _, content in regions))


def _event_look(event: Access | Incident) -> Hashable:
    if isinstance(event, Access):
        return event.buffer, event.is_write, event.offset < 0, event.size == 0, event.where
    return event.kind, event.buffer, event.where, without_numbers(event.text)


def _region_look(expectation: Expectation, region: Region) -> tuple[Hashable, bytes]:
    before, after, start = region.before, region.after, region.start
    image = expectation.images.get(region.name)
    if image is None:
        return (region.name, after != before), b""
    end = start + len(image.expected)
    content, flaws = after[start:end], (False, False, False)
    if content != image.expected:
        wrong = wrong_mask(image, region)
        outputs, changed = output_mask(image, wrong.size), held(image, region, after) != held(image, region, before)
        strayed, wrong = (wrong & ~outputs).any(), wrong & outputs
        flaws = (bool(strayed), bool((wrong & changed).any()), bool((wrong & ~changed).any()))
    return (region.name, after[:start] != before[:start], after[end:] != before[end:], flaws), content


@dataclass
class _Experience:
    #: None once two failures with this outline have had different keys.
    key: str | None
    seen: int = 0


class Familiar:
    def __init__(self) -> None:
        self._outlines: dict[Hashable, _Experience] = {}
        #: The latest case that failed, and the keys that it has had at its placements so far.
        self._expectation: Expectation | None = None
        self._siblings: dict[Hashable, str] = {}

    def recognise(self, look: Look) -> str | None:
        """The key that the judge would give, where experience leaves no doubt."""
        if look.expectation is self._expectation and look.exact in self._siblings:
            return self._siblings[look.exact]
        experience = self._outlines.get(look.outline)
        if experience is None or experience.seen < _AGREEING:
            return None
        experience.seen += 1
        return experience.key if experience.seen % _AUDITED else None

    def learn(self, look: Look, verdict: Verdict) -> None:
        if look.expectation is not self._expectation:
            self._expectation, self._siblings = look.expectation, {}
        self._siblings[look.exact] = verdict.key
        if len(self._outlines) > _MOST_LOOKS:
            self._outlines.clear()
        experience = self._outlines.setdefault(look.outline, _Experience(verdict.key))
        experience.seen += 1
        # A key that an oracle has sharpened rests on more than the outline shows.
        is_plain = verdict.key == Verdict.of(list(verdict.symptoms)).key
        if experience.key != verdict.key or not is_plain or verdict.kind not in _EVIDENT:
            experience.key = None
