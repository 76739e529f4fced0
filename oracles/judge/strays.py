"""Symptoms of accesses where none may be: overruns, clobbers and overreads."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stridefuzz.oracles.case.exchange import Access, Image, Kind, Region
from stridefuzz.oracles.case.holes import spread
from stridefuzz.oracles.judge.elements import count, first_true, held, wrong_mask
from stridefuzz.oracles.judge.symptom import Measure, Symptom
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.judge.wraps import WRAPPED, Wraps, site_by

# Fewer bytes than this turn up in poison by chance.
_TRACEABLE_BYTES = 4
_MOST_TRACED = 1 << 16
#: The cause of a stray access below its buffer, which is seldom the same bug as one above.
BEFORE = "before the start"


def image_size(trial: Trial, name: str) -> int:
    image = trial.expectation.images.get(name)
    return len(image.expected) if image else 0


def span_of(trial: Trial, name: str) -> int:
    """The same with any holes, as the kernel sees it."""
    image = trial.expectation.images.get(name)
    return spread(image.holes, len(image.expected)) if image else 0


def locate_stored(trial: Trial, name: str, offset: int) -> str:
    """A stored byte of a region, in words."""
    image = trial.expectation.images.get(name)
    region = next(each for each in trial.outcome.regions if each.name == name)
    return locate(name, span_of(trial, name), image.seen_byte(offset, region) if image else offset)


def stray_bytes(image: Image | None, region: Region) -> np.ndarray:
    """Which bytes of the region changed although they are no output."""
    stray = _differing(region.after, region.before)
    if image:
        wrong = wrong_mask(image, region)
        if image.outputs is not None:
            wrong[image.outputs] = False
        inside = stray[region.start : region.start + len(image.expected)]
        if image.dtype.bits == 4:
            inside[:] = wrong[::2] | wrong[1::2]
        else:
            inside.view(image.dtype.pattern)[:] *= wrong
    return stray


def _differing(one: bytes, other: bytes) -> np.ndarray:
    return np.frombuffer(one, np.uint8) != np.frombuffer(other, np.uint8)


class _Span(NamedTuple):
    """Some stray bytes, by their offsets from the start of their buffer."""

    first: int
    last: int
    number: int


def _span(stray: np.ndarray, region: Region, start: int, stop: int) -> _Span | None:
    part = stray[region.start + start : region.start + stop]
    if not (number := int(np.count_nonzero(part))):
        return None
    return _Span(start + int(np.argmax(part)), start + part.size - 1 - int(np.argmax(part[::-1])), number)


def stray_writes(trial: Trial, position: int) -> Iterator[Symptom]:
    """What the region at `position` shows of writes outside the outputs."""
    region = trial.outcome.regions[position]
    name, image = region.name, trial.expectation.images.get(region.name)
    if not (traced := first_true(stray_bytes(image, region), _MOST_TRACED)).size:
        return
    is_poisoned = not trial.outcome.stopped and _change_with_poison(trial, position, traced)
    stray = stray_bytes(image, region)
    if not (trial.outcome.stopped or trial.is_large):
        # A stray byte can equal the one it lands on, but hardly under both poisons and both prefills.
        for rerun in (trial.again(poison=1), trial.again(prefill=1)):
            if twin := rerun.counterpart(position, region):
                stray |= stray_bytes(rerun.expectation.images.get(name), twin)
    size = image_size(trial, name)

    def written(span: _Span, where: str) -> str:
        content = region.after[region.start + span.first : region.start + span.last + 1]
        origin = _origin(trial, region, content)
        # In a long stray copy a byte or two equals the poison after all.
        is_whole = origin and len(content) - span.number <= len(content) // 256
        return f"{count(len(content) if is_whole else span.number, 'byte')} written {where}{origin}"

    def symptom(kind: Kind, text: str, span: _Span, element: int | None = None) -> Symptom:
        cause, measures = BEFORE if span.first < 0 else "", reach(span.first, span.last + 1, size)
        if image and (wrap := Wraps(trial.case, name).onto(image.seen_byte(span.first, region))):
            text, cause = f"{text}: {wrap}", WRAPPED
        return Symptom(kind, text, cause, name, element, is_poisoned=is_poisoned, measures=measures)

    if image is None:
        span = _span(stray, region, -region.start, stray.size)
        assert span
        yield symptom(Kind.OVERRUN, written(span, f"in {name}, from byte {span.first}, where nothing belongs"), span)
        return
    if span := _span(stray, region, -region.start, 0):
        gap = f", {count(-1 - span.last, 'byte')} away" if span.last < -1 else ""
        yield symptom(Kind.OVERRUN, written(span, f"before the start of {name}{gap}"), span)
    if span := _span(stray, region, size, stray.size):
        gap = f", {count(span.first - size, 'byte')} away" if span.first > size else ""
        length = count(span_of(trial, name), "byte")
        yield symptom(Kind.OVERRUN, written(span, f"past the end of {name} ({length} long){gap}"), span)
    if span := _span(stray, region, 0, size):
        wrong = wrong_mask(image, region)
        wrong &= ~image.output_mask(wrong.size)
        element = int(np.argmax(wrong)) if wrong.any() else span.first * 8 // image.dtype.bits
        seen = image.seen_element(element, region.start)
        if image.is_input:
            was, now = (image.dtype.show(held(image, region, each)[element]) for each in (region.before, region.after))
            text = f"{count(span.number, 'byte')} of the input {name} changed; element {seen} was {was}, now {now}"
            yield symptom(Kind.CLOBBER, text, span, element)
        else:
            where = f"to elements of {name} that are not outputs, first element {seen}"
            yield symptom(Kind.OVERRUN, written(span, where), span, element)


def _change_with_poison(trial: Trial, position: int, strays: np.ndarray) -> bool:
    """Whether any of some stray bytes gets another value under the other poison."""
    region = trial.outcome.regions[position]
    twin = trial.again(poison=1).counterpart(position, region)
    if twin is None:
        return False
    return bool(_differing(region.after, twin.after)[strays].any())


def _origin(trial: Trial, victim: Region, span: bytes) -> str:
    """Where stray bytes were copied from, if they lie in one piece in or around another buffer."""
    if len(span) < _TRACEABLE_BYTES:
        return ""
    for region in trial.outcome.regions:
        found = region.before.find(span)
        if region.name == victim.name or found < 0:
            continue
        offset, size, bytes_ = found - region.start, image_size(trial, region.name), count(len(span), "byte")
        if offset == size:
            return f"; they are the {bytes_} that follow {region.name}"
        if offset == -len(span):
            return f"; they are the {bytes_} that precede {region.name}"
        return f"; they come from {locate_stored(trial, region.name, offset)}"
    return ""


def reach(start: int, stop: int, size: int) -> tuple[tuple[Measure, int], ...]:
    """The measures of stray bytes from `start` to `stop`, in a buffer of `size` bytes."""
    if start < 0:
        return ((Measure.BYTES_BEFORE, -start),)
    return ((Measure.BYTES_BEYOND, stop - size),) if stop > size else ((Measure.INSIDE, 1),)


def locate(name: str, size: int, offset: int) -> str:
    """A byte offset from the start of a buffer of `size` bytes, in words."""
    if offset < 0:
        return f"{count(-offset, 'byte')} before the start of {name}"
    if offset >= size:
        distance = count(offset - size, "byte") if offset > size else "just"
        return f"{distance} past the end of {name} ({count(size, 'byte')} long)"
    return f"byte {offset} of {name}"


def stray_access(trial: Trial, access: Access) -> Symptom:
    """The symptom for an access that a guard page or an access check caught."""
    image, size = trial.expectation.images.get(access.buffer), span_of(trial, access.buffer)
    inside = access.offset >= 0 and access.offset + max(access.size, 1) <= size
    kind = Kind.OVERREAD
    if access.is_write:
        kind = Kind.CLOBBER if inside and image and image.is_input else Kind.OVERRUN
    verb = "write" if access.is_write else "read"
    text = f"a {verb} of {count(access.size, 'byte')}" if access.size else f"a {verb} hit a guard page"
    if not access.buffer:
        text += " far from every buffer"
    elif inside:
        text += f" at byte {access.offset} of {access.buffer}, which it may not {verb}"
    elif 0 <= access.offset < size:
        text += f" at byte {access.offset} runs past the end of {access.buffer} ({count(size, 'byte')} long)"
    else:
        text += f", {locate(access.buffer, size, access.offset)}"
    if wrap := Wraps(trial.case, access.buffer).onto(access.offset):
        text = f"{wrap}: {text}"
    text += f", at {access.where}" if access.where else ""
    is_measured = access.buffer and not wrap
    measures = reach(access.offset, access.offset + max(access.size, 1), size) if is_measured else ()
    cause = WRAPPED if wrap else BEFORE if access.offset < 0 else ""
    site, nest = site_by(cause, access), "" if wrap else access.nest
    return Symptom(kind, text, cause, access.buffer, site=site, measures=measures, nest=nest)
