"""Symptoms of accesses where none may be: overruns, clobbers and overreads."""

from collections.abc import Iterator

import numpy as np

from stridefuzz.oracles.case.exchange import Access, Image, Kind, Region
from stridefuzz.oracles.judge.elements import count, held, output_mask, wrong_mask
from stridefuzz.oracles.judge.symptom import Measure, Symptom, site_of
from stridefuzz.oracles.judge.trial import Trial

# Fewer bytes than this turn up in poison by chance.
_TRACEABLE_BYTES = 4
#: The cause of a stray access below its buffer, which is seldom the same bug as one above.
BEFORE = "before the start"


def image_size(trial: Trial, name: str) -> int:
    image = trial.expectation.images.get(name)
    return len(image.expected) if image else 0


def stray_bytes(image: Image | None, region: Region) -> np.ndarray:
    """Which bytes of the region changed although they are no output."""
    stray = _differing(region.after, region.before)
    if image:
        wrong = wrong_mask(image, region)
        wrong &= ~output_mask(image, wrong.size)
        inside = stray[region.start : region.start + len(image.expected)]
        if image.dtype.bits == 4:
            inside[:] = wrong[::2] | wrong[1::2]
        else:
            inside.view(image.dtype.pattern)[:] *= wrong
    return stray


def _differing(one: bytes, other: bytes) -> np.ndarray:
    return np.frombuffer(one, np.uint8) != np.frombuffer(other, np.uint8)


def stray_writes(trial: Trial, position: int) -> Iterator[Symptom]:
    """What the region at `position` shows of writes outside the outputs."""
    region = trial.outcome.regions[position]
    name, image = region.name, trial.expectation.images.get(region.name)
    if region.after is region.before or not (stray := stray_bytes(image, region)).any():
        return
    # A stray byte can equal the one it lands on, but hardly under both poisons and both prefills.
    is_poisoned = False
    for poison, prefill in () if trial.outcome.stopped else ((1, 0), (0, 1)):
        other = trial.again(poison=poison, prefill=prefill)
        if twin := other.counterpart(position, region):
            again = stray_bytes(other.expectation.images.get(name), twin)
            is_poisoned |= bool(poison) and bool((stray & again & _differing(region.after, twin.after)).any())
            stray |= again
    at = np.flatnonzero(stray) - region.start

    def written(offsets: np.ndarray, where: str) -> str:
        span = region.after[region.start + offsets[0] : region.start + offsets[-1] + 1]
        origin = _origin(trial, region, span)
        # In a long stray copy a byte or two equals the poison after all.
        is_whole = origin and len(span) - offsets.size <= len(span) // 256
        return f"{count(len(span) if is_whole else offsets.size, 'byte')} written {where}{origin}"

    def symptom(kind: Kind, text: str, offsets: np.ndarray, element: int | None = None) -> Symptom:
        measures = reach(int(offsets[0]), int(offsets[-1]) + 1, image_size(trial, name))
        cause = BEFORE if offsets[0] < 0 else ""
        return Symptom(kind, text, cause, name, element, is_poisoned=is_poisoned, measures=measures)

    if image is None:
        yield symptom(Kind.OVERRUN, written(at, f"in {name}, from byte {at[0]}, where nothing belongs"), at)
        return
    size = len(image.expected)
    before, inside, beyond = at[at < 0], at[(at >= 0) & (at < size)], at[at >= size]
    if before.size:
        gap = f", {count(-1 - before[-1], 'byte')} away" if before[-1] < -1 else ""
        yield symptom(Kind.OVERRUN, written(before, f"before the start of {name}{gap}"), before)
    if beyond.size:
        gap = f", {count(beyond[0] - size, 'byte')} away" if beyond[0] > size else ""
        where = f"past the end of {name} ({count(size, 'byte')} long){gap}"
        yield symptom(Kind.OVERRUN, written(beyond, where), beyond)
    if inside.size:
        wrong = wrong_mask(image, region)
        wrong &= ~output_mask(image, wrong.size)
        element = int(np.argmax(wrong)) if wrong.any() else int(inside[0]) * 8 // image.dtype.bits
        if image.is_input:
            was, now = (
                image.dtype.show(held(image, region, memory)[element]) for memory in (region.before, region.after)
            )
            text = f"{count(inside.size, 'byte')} of the input {name} changed; element {element} was {was}, now {now}"
            yield symptom(Kind.CLOBBER, text, inside, element)
        else:
            where = f"to elements of {name} that are not outputs, first element {element}"
            yield symptom(Kind.OVERRUN, written(inside, where), inside, element)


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
        return f"; they come from {locate(region.name, size, offset)}"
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
    image, size = trial.expectation.images.get(access.buffer), image_size(trial, access.buffer)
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
    text += f", at {access.where}" if access.where else ""
    measures = reach(access.offset, access.offset + max(access.size, 1), size) if access.buffer else ()
    cause, site = BEFORE if access.offset < 0 else "", site_of(access.where, access.site)
    return Symptom(kind, text, cause, access.buffer, site=site, measures=measures)
