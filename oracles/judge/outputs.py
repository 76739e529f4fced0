"""Symptoms of wrong outputs: unwritten, made of bytes that nothing wrote, misplaced or miscomputed."""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.case.exchange import Image, Kind, Region
from stridefuzz.oracles.judge.elements import count, element_name, held, output_mask, wrong_mask
from stridefuzz.oracles.judge.strays import BEFORE, image_size, locate
from stridefuzz.oracles.judge.symptom import Measure, Symptom
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.meaning.numbers import ranks

_CONTROL_RUNS = 12
# Errors are measured on this many of the wrong elements, which bounds the memory that a large case takes.
_MOST_MEASURED = 1 << 16


def wrong_outputs(trial: Trial, position: int) -> Iterator[Symptom]:
    """What the region at `position` shows of wrong outputs.

    An element that keeps either prefill was not written. One that changes with the prefill or the poison
    was made from memory that holds no data. Any other is a mismatch.
    """
    region = trial.outcome.regions[position]
    image = trial.expectation.images.get(region.name)
    if image is None:
        return
    wrong = wrong_mask(image, region)
    wrong &= output_mask(image, wrong.size)
    if not wrong.any():
        return
    outputs = _Outputs(trial, position, region, image)
    actual = held(image, region, region.after)
    from_poison = wrong & (actual != outputs.in_rerun(trial.again(poison=1))[1])
    before, after = outputs.in_rerun(trial.again(prefill=1))
    from_prefill = wrong & (actual != after)
    unwritten = wrong & (actual == held(image, region, region.before))
    is_never_written = unwritten & (after == before)
    del before, after
    if (varied := (from_poison | from_prefill) & ~is_never_written).any():
        # A failure that comes and goes differs in any rerun, whatever was changed for it.
        unsteady = outputs.unsteady(varied)
        is_never_written |= unwritten & unsteady
        from_poison &= ~unsteady
        from_prefill &= ~unsteady
    unwritten = is_never_written
    from_poison &= ~unwritten
    from_prefill &= ~(unwritten | from_poison)
    for mask, symptom in (
        (from_poison, outputs.from_poison),
        (from_prefill, outputs.from_prefill),
        (wrong & ~(unwritten | from_poison | from_prefill), outputs.mismatch),
        (unwritten, outputs.unwritten),
    ):
        if mask.any():
            yield symptom(mask)


class _Outputs:
    """Words for the wrong elements of one region. Each symptom tells of the first in its mask."""

    def __init__(self, trial: Trial, position: int, region: Region, image: Image) -> None:
        self.trial, self.position, self.region, self.image = trial, position, region, image
        outputs = image.outputs
        #: The offsets of the outputs, first to last. A range spares a large buffer eight bytes for each element.
        self.order = outputs.ravel("F") if isinstance(outputs, np.ndarray) else image.output_range()

    def in_rerun(self, rerun: Trial) -> tuple[np.ndarray, np.ndarray]:
        """The elements before and after it."""
        twin = rerun.counterpart(self.position, self.region) or self.region
        return held(self.image, twin, twin.before), held(self.image, twin, twin.after)

    def unsteady(self, mask: np.ndarray) -> np.ndarray:
        """Which of these elements differ between runs under the same conditions."""
        actual, expected = (
            held(self.image, self.region, self.region.after),
            self.image.dtype.unpack(self.image.expected),
        )
        # Poison seldom makes an element right. A failure that has gone away does, so that takes more runs to rule out.
        reruns = (self.in_rerun(self.trial.again(**{changed: 1}))[1] for changed in ("poison", "prefill"))
        has_gone = any(not (mask & (after != expected)).any() for after in reruns)
        differs = np.zeros_like(mask)
        for _ in range(_CONTROL_RUNS if has_gone else 1):
            differs |= mask & (actual != self.in_rerun(self.trial.unchanged())[1])
            if differs.any():
                break
        return differs

    def unwritten(self, mask: np.ndarray) -> Symptom:
        return self._symptom(Kind.UNWRITTEN, mask, "was never written")

    def from_prefill(self, mask: np.ndarray) -> Symptom:
        text = "depends on what an output or scratch memory held before the run"
        return self._symptom(Kind.UNINITIALISED, mask, text)

    def from_poison(self, mask: np.ndarray) -> Symptom:
        if found := self._red_zone_origin(self._first(mask)):
            name, offset = found
            text = f"was read from {locate(name, image_size(self.trial, name), offset)}"
            text = self._symptom(Kind.OVERREAD, mask, text).text
            return Symptom(Kind.OVERREAD, text, BEFORE if offset < 0 else "", name, is_poisoned=True)
        return replace(
            self._symptom(Kind.UNINITIALISED, mask, "is made from bytes that nothing wrote"), is_poisoned=True
        )

    def mismatch(self, mask: np.ndarray) -> Symptom:
        element = self._first(mask)
        origin = self._input_origin(element, lambda image, region: held(image, region, region.after))
        show = self.image.dtype.show
        got = show(held(self.image, self.region, self.region.after)[element])
        want = show(self.image.dtype.unpack(self.image.expected)[element])
        if origin is None:
            symptom = self._symptom(Kind.MISMATCH, mask, f"is {got}, expected {want}", "wrong value")
            return replace(symptom, evidence=f"is {got},", measures=symptom.measures + self._errors(mask))
        if source := self._input_origin(element, lambda image, _: image.dtype.unpack(image.expected)):
            want = f"{'' if source[0] == origin[0] else source[0] + ' '}element {source[1]}"
        symptom = self._symptom(
            Kind.MISMATCH, mask, f"holds {origin[0]} element {origin[1]}, expected {want}", "misplaced"
        )
        return replace(symptom, evidence=f"element {origin[1]}, expected")

    def _first(self, mask: np.ndarray) -> int:
        return int(self.order[int(np.argmax(self._in_order(mask)))])

    def _in_order(self, mask: np.ndarray) -> np.ndarray:
        order = self.order
        return mask[order.start : order.stop : order.step] if isinstance(order, range) else mask[order]

    def _symptom(self, kind: Kind, mask: np.ndarray, text: str, cause: str = "") -> Symptom:
        name, element, others = self.region.name, self._first(mask), int(np.count_nonzero(mask)) - 1
        more = f" (and {count(others, 'more element')} of {len(self.order):,})" if others else ""
        ordered = self._in_order(mask)
        measures = (
            (Measure.FROM_START, ordered.size - int(np.argmax(ordered[::-1]))),
            (Measure.FROM_END, ordered.size - int(np.argmax(ordered))),
        )
        text = f"{element_name(name, self.image, element)} {text}{more}"
        return Symptom(kind, text, cause, name, element, measures=measures)

    def _errors(self, mask: np.ndarray) -> tuple[tuple[Measure, int], ...]:
        dtype, start = self.image.dtype, int(np.argmax(mask))
        at = start + np.flatnonzero(mask[start : start + _MOST_MEASURED])
        actual, expected = held(self.image, self.region, self.region.after)[at], dtype.unpack(self.image.expected)[at]
        bits = np.unpackbits((actual ^ expected).view(np.uint8)).reshape(at.size, -1).sum(axis=1)
        one, other, wrap = ranks(dtype, actual), ranks(dtype, expected), np.uint64((1 << dtype.bits) - 1)
        steps = np.minimum((one - other) & wrap, (other - one) & wrap)
        return (Measure.WRONG_BITS, int(bits.max())), (Measure.ERROR, int(steps.max()))

    def _input_origin(self, element: int, side: Callable[[Image, Region], np.ndarray]) -> tuple[str, int] | None:
        """The input element that `side` of an output element follows, whatever the data is."""
        dtype = self.image.dtype
        candidates: dict[str, np.ndarray] = {
            name: np.ones((), bool)
            for name, image in self.trial.expectation.images.items()
            if image.is_input and image.dtype.bits == dtype.bits and name in self.trial.expectation.initial
        }

        def narrow(trial: Trial) -> None:
            region = trial.counterpart(self.position, self.region)
            for name in list(candidates):
                if region:
                    value = side(trial.expectation.images[region.name], region)[element]
                    candidates[name] = candidates[name] & (dtype.unpack(trial.expectation.initial[name]) == value)
                if not region or not candidates[name].any():
                    del candidates[name]

        narrow(self.trial)
        others = self.trial.with_other_data(dtype.bits)
        while candidates and (other := next(others, None)):
            narrow(other)
        return next(((name, int(np.argmax(found))) for name, found in candidates.items()), None)

    def _red_zone_origin(self, element: int) -> tuple[str, int] | None:
        """The nearest place outside a buffer whose poison the element follows, as (buffer, byte offset)."""
        dtype, other = self.image.dtype, self.trial.again(poison=1)
        twin = other.counterpart(self.position, self.region) or self.region
        values = [held(self.image, region, region.after)[element] for region in (self.region, twin)]
        found = []
        for position, source in enumerate(self.trial.outcome.regions):
            size, source_twin = image_size(self.trial, source.name), other.counterpart(position, source)
            if not size or source_twin is None:
                continue
            for skew in range(dtype.pattern.itemsize):
                stop = len(source.before) - (len(source.before) - skew) % dtype.pattern.itemsize
                first, second = (dtype.unpack(region.before[skew:stop]) for region in (source, source_twin))
                at = np.flatnonzero((first == values[0]) & (second == values[1])) * dtype.bits // 8
                for offset in (at + skew - source.start).tolist():
                    found.append((max(-offset, offset - size), source.name, offset))
        return min(found)[1:] if found else None
