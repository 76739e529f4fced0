"""Symptoms of wrong outputs: unwritten, made of bytes that nothing wrote, misplaced or miscomputed."""

from collections.abc import Callable, Iterator

import numpy as np

from stridefuzz.oracles.case.exchange import Image, Kind, Region
from stridefuzz.oracles.judge.elements import count, element_name, held, output_mask, wrong_mask
from stridefuzz.oracles.judge.strays import image_size, locate
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.judge.verdict import Symptom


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
    refilled, repoisoned = (
        other.counterpart(position, region) or region for other in (trial.again(prefill=1), trial.again(poison=1))
    )
    actual = held(image, region, region.after)
    unwritten = wrong & (actual == held(image, region, region.before))
    unwritten &= held(image, refilled, refilled.after) == held(image, refilled, refilled.before)
    from_poison = wrong & ~unwritten & (actual != held(image, repoisoned, repoisoned.after))
    from_prefill = wrong & ~unwritten & ~from_poison & (actual != held(image, refilled, refilled.after))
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

    def unwritten(self, mask: np.ndarray) -> Symptom:
        return self._symptom(Kind.UNWRITTEN, mask, "was never written")

    def from_prefill(self, mask: np.ndarray) -> Symptom:
        text = "depends on what an output or scratch memory held before the run"
        return self._symptom(Kind.UNINITIALISED, mask, text)

    def from_poison(self, mask: np.ndarray) -> Symptom:
        if found := self._red_zone_origin(self._first(mask)):
            name, offset = found
            text = f"was read from {locate(name, image_size(self.trial, name), offset)}"
            symptom = self._symptom(Kind.OVERREAD, mask, text)
            return Symptom(Kind.OVERREAD, symptom.text, "before the start" if offset < 0 else "", name)
        return self._symptom(Kind.UNINITIALISED, mask, "is made from bytes that nothing wrote")

    def mismatch(self, mask: np.ndarray) -> Symptom:
        element = self._first(mask)
        origin = self._input_origin(element, lambda image, region: held(image, region, region.after))
        show = self.image.dtype.show
        got = show(held(self.image, self.region, self.region.after)[element])
        want = show(self.image.dtype.unpack(self.image.expected)[element])
        if origin is None:
            return self._symptom(Kind.MISMATCH, mask, f"is {got}, expected {want}", "wrong value")
        if source := self._input_origin(element, lambda image, _: image.dtype.unpack(image.expected)):
            want = f"{'' if source[0] == origin[0] else source[0] + ' '}element {source[1]}"
        return self._symptom(
            Kind.MISMATCH, mask, f"holds {origin[0]} element {origin[1]}, expected {want}", "misplaced"
        )

    def _first(self, mask: np.ndarray) -> int:
        # A mask has outputs alone.
        return int(np.argmax(mask) if isinstance(self.order, range) else self.order[np.argmax(mask[self.order])])

    def _symptom(self, kind: Kind, mask: np.ndarray, text: str, cause: str = "") -> Symptom:
        name, element, others = self.region.name, self._first(mask), int(np.count_nonzero(mask)) - 1
        more = f" (and {count(others, 'more element')} of {len(self.order):,})" if others else ""
        return Symptom(kind, f"{element_name(name, self.image, element)} {text}{more}", cause, name, element)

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
