"""Symptoms of wrong outputs: unwritten, made of bytes that nothing wrote, misplaced or miscomputed."""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.case.call import Call
from stridefuzz.oracles.case.exchange import Access, Image, Kind
from stridefuzz.oracles.case.holes import packed
from stridefuzz.oracles.judge.compare import least_tolerances
from stridefuzz.oracles.judge.elements import count, element_name, first_true, held, wrong_mask
from stridefuzz.oracles.judge.strays import BEFORE, image_size, locate_stored
from stridefuzz.oracles.judge.symptom import Measure, Symptom, site_of
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.judge.wraps import WRAPPED, Wraps
from stridefuzz.oracles.meaning.numbers import ranks

_CONTROL_RUNS = 12
# Of more wrong elements than twice this, the first and the last so many are told apart. That bounds the memory.
_MOST_STUDIED = 1 << 17


def wrong_outputs(trial: Trial, position: int) -> Iterator[Symptom]:
    """What the region at `position` shows of wrong outputs.

    An element that keeps either prefill was not written. One that changes with the prefill or the poison
    was made from memory that holds no data. Any other is a mismatch.
    """
    region = trial.outcome.regions[position]
    image = trial.expectation.images.get(region.name)
    if image is None or image.outputs is None:
        return
    wrong = _Wrong(trial, position, image)
    if not wrong.total:
        return
    repoisoned = wrong.in_run(trial.again(poison=1))[1]
    other_prefill, refilled = wrong.in_run(trial.again(prefill=1))
    is_kept = wrong.actual == wrong.in_run(trial)[0]
    unwritten = is_kept & (refilled == other_prefill)
    from_poison = ~unwritten & (wrong.actual != repoisoned)
    from_prefill = ~unwritten & ~from_poison & (wrong.actual != refilled)
    if (varied := from_poison | from_prefill).any():
        # Poison seldom makes an element right. A failure that has gone away does, and takes more runs to rule out.
        has_gone = any((again == wrong.expected)[varied].all() for again in (repoisoned, refilled))
        unsteady = varied & wrong.unsteady(_CONTROL_RUNS if has_gone else 1)
        unwritten, from_poison, from_prefill = (
            unwritten | is_kept & unsteady,
            from_poison & ~unsteady,
            from_prefill & ~unsteady,
        )
    for mask, symptom in (
        (from_poison, wrong.from_poison),
        (from_prefill, wrong.from_prefill),
        (~(unwritten | from_poison | from_prefill), wrong.mismatch),
        (unwritten, wrong.unwritten),
    ):
        if mask.any():
            yield symptom(mask)


class _Wrong:
    """The wrong outputs of one region, in order. Masks have an entry for each, and a symptom tells of its first."""

    def __init__(self, trial: Trial, position: int, image: Image) -> None:
        self.trial, self.position, self.region, self.image = trial, position, trial.outcome.regions[position], image
        outputs = image.outputs
        # A range spares a large buffer eight bytes for each element.
        order = outputs.ravel("F") if isinstance(outputs, np.ndarray) else image.output_range()
        wrong = wrong_mask(image, self.region)[order if isinstance(order, np.ndarray) else outputs]
        self.outputs, self.total = len(order), int(np.count_nonzero(wrong))
        #: Their numbers among the outputs, and their offsets in the buffer.
        self.numbers = first_true(wrong, _MOST_STUDIED)
        if self.total > _MOST_STUDIED:
            self.numbers = np.union1d(self.numbers, wrong.size - 1 - first_true(wrong[::-1], _MOST_STUDIED))
        self.offsets = order[self.numbers] if isinstance(order, np.ndarray) else order.start + self.numbers * order.step
        self.actual, self.expected = self.in_run(trial)[1], image.dtype.unpack(image.expected)[self.offsets]

    def in_run(self, trial: Trial) -> tuple[np.ndarray, np.ndarray]:
        """What they held before it, and after."""
        region = trial.counterpart(self.position, self.region) or self.region
        return held(self.image, region, region.before)[self.offsets], held(self.image, region, region.after)[
            self.offsets
        ]

    def unsteady(self, runs: int) -> np.ndarray:
        """Which differ between runs under the same conditions, and so would in any rerun."""
        for _ in range(runs):
            if (differs := self.actual != self.in_run(self.trial.unchanged())[1]).any():
                break
        return differs

    def unwritten(self, mask: np.ndarray) -> Symptom:
        symptom = self._symptom(Kind.UNWRITTEN, mask, "was never written")
        first = self.image.seen_byte(int(self.offsets[mask][0]) * self.image.dtype.bits // 8, self.region)
        wrap = Wraps(self.trial.case, self.region.name).of(first)
        return replace(symptom, text=f"{symptom.text}, as if {wrap}") if wrap else symptom

    def from_prefill(self, mask: np.ndarray) -> Symptom:
        text = "depends on what an output or scratch memory held before the run"
        return self._with_its_read(self._symptom(Kind.UNINITIALISED, mask, text))

    def from_poison(self, mask: np.ndarray) -> Symptom:
        if found := self._red_zone_origin(int(np.argmax(mask))):
            name, offset = found
            text = f"was read from {locate_stored(self.trial, name, offset)}"
            text = self._symptom(Kind.OVERREAD, mask, text).text
            source = next(region for region in self.trial.outcome.regions if region.name == name)
            if wrap := Wraps(self.trial.case, name).onto(self.trial.expectation.images[name].seen_byte(offset, source)):
                return Symptom(Kind.OVERREAD, f"{wrap}: {text}", WRAPPED, name, is_poisoned=True)
            return Symptom(Kind.OVERREAD, text, BEFORE if offset < 0 else "", name, is_poisoned=True)
        symptom = self._symptom(Kind.UNINITIALISED, mask, "is made from bytes that nothing wrote")
        return replace(self._with_its_read(symptom), is_poisoned=True)

    def _with_its_read(self, symptom: Symptom) -> Symptom:
        find = self.trial.outcome.find_unwritten_read and self.trial.unchanged().outcome.find_unwritten_read
        where, site = find() if find else ("", "")
        return replace(symptom, text=f"{symptom.text}, at {where}", site=site_of(where, site)) if where else symptom

    def mismatch(self, mask: np.ndarray) -> Symptom:
        first, dtype = int(np.argmax(mask)), self.image.dtype
        element, name = int(self.offsets[first]), self.region.name
        got, want = dtype.show(self.actual[first]), dtype.show(self.expected[first])
        origin = self._input_origin(lambda trial: self.in_run(trial)[1][first])
        if origin is None:
            symptom = self._symptom(Kind.MISMATCH, mask, f"is {got}, expected {want}", "wrong value")
            if self.total == np.count_nonzero(mask):
                symptom = replace(symptom, text=symptom.text + least_tolerances(self.image, self.actual, self.expected))
            return replace(symptom, evidence=f"is {got},", measures=symptom.measures + self._errors(mask))
        cause = "misplaced"
        if not self.trial.is_large and (
            source := self._input_origin(lambda trial: dtype.unpack(trial.expectation.images[name].expected)[element])
        ):
            want = f"{'' if source[0] == origin[0] else source[0] + ' '}element {source[1]}"
            meant, reached = (element * dtype.bits // 8 for _, element in (source, origin))
            if source[0] == origin[0] and (wrap := Wraps(self.trial.case, origin[0]).between(meant, reached)):
                want, cause = f"{want}: {wrap}", WRAPPED
        text = f"holds {origin[0]} element {origin[1]}, expected {want}"
        return replace(self._symptom(Kind.MISMATCH, mask, text, cause), evidence=f"element {origin[1]}, expected")

    def _symptom(self, kind: Kind, mask: np.ndarray, text: str, cause: str = "") -> Symptom:
        name, element, numbers = self.region.name, int(self.offsets[mask][0]), self.numbers[mask]
        others = (self.total if mask.all() else numbers.size) - 1
        more = f" (and {count(others, 'more element')} of {self.outputs:,})" if others else ""
        measures = (Measure.FROM_START, int(numbers[-1]) + 1), (Measure.FROM_END, self.outputs - int(numbers[0]))
        text = f"{element_name(name, self.image, element)} {text}{more}"
        return Symptom(kind, text, cause, name, element, measures=measures)

    def _errors(self, mask: np.ndarray) -> tuple[tuple[Measure, int], ...]:
        dtype, actual, expected = self.image.dtype, self.actual[mask], self.expected[mask]
        bits = np.unpackbits((actual ^ expected).view(np.uint8)).reshape(actual.size, -1).sum(axis=1)
        one, other, wrap = ranks(dtype, actual), ranks(dtype, expected), np.uint64((1 << dtype.bits) - 1)
        steps = np.minimum((one - other) & wrap, (other - one) & wrap)
        return (Measure.WRONG_BITS, int(bits.max())), (Measure.ERROR, int(steps.max()))

    def _input_origin(self, value_in: Callable[[Trial], np.generic]) -> tuple[str, int] | None:
        """The input element that a value follows, whatever the data is."""
        dtype, expectation = self.image.dtype, self.trial.expectation
        # Other data leaves explicit values as they are. Among indices, structs or data with structure, many are equal.
        case, fixed = self.trial.case, set()
        for buffer, contract in zip(case.buffers, case.op.contracts if isinstance(case.op, Call) else (), strict=False):
            if buffer.values and (contract.is_drawn or contract.struct or case.data_seed):
                fixed.add(buffer.name)
        candidates = {
            name: first_true(dtype.unpack(expectation.initial[name]) == value_in(self.trial), 8 * _MOST_STUDIED)
            for name, image in expectation.images.items()
            if image.is_input and image.dtype.bits == dtype.bits and name in expectation.initial and name not in fixed
        }

        def narrowed(other: Trial) -> dict[str, np.ndarray]:
            if other.counterpart(self.position, self.region) is None:
                return {}
            value, initial = value_in(other), other.expectation.initial
            return {name: at[dtype.unpack(initial[name])[at] == value] for name, at in candidates.items()}

        # A sum or a maximum may equal some element in any run. So two runs must each single out the same one.
        is_ambiguous = sum(at.size for at in candidates.values()) > 1
        for seed in self.trial.other_seeds(min(dtype.bits, 16) if is_ambiguous else dtype.bits):
            if any(at.size for at in candidates.values()):
                candidates = narrowed(self.trial.again(seed=seed))
        found = (
            (name, expectation.images[name].seen_element(int(at[0]))) for name, at in candidates.items() if at.size
        )
        return next(found, None)

    def _red_zone_origin(self, which: int) -> tuple[str, int] | None:
        """The nearest place outside a buffer whose poison an element follows, as (buffer, byte offset)."""
        dtype, other = self.image.dtype, self.trial.again(poison=1)
        values, width, found = (self.actual[which], self.in_run(other)[1][which]), dtype.pattern.itemsize, []
        # The same poison may lie round several buffers. So a check has the last word, and then inputs are likelier.
        events, images = self.trial.outcome.events, self.trial.expectation.images
        read = {event.buffer: event.offset for event in events if isinstance(event, Access) and not event.is_write}
        if self.trial.outcome.find_unwritten_read and not read:
            return None
        for position, source in enumerate(self.trial.outcome.regions):
            if source.name in read and source.name in images and (holes := images[source.name].holes):
                stored = packed(holes, read[source.name], source.start)
                if stored is None or not 0 <= source.start + stored < len(source.before):
                    continue
            size, twin = image_size(self.trial, source.name), other.counterpart(position, source)
            for skew in range(width) if size and twin and (source.name in read or not read) else ():
                stop = len(source.before) - (len(source.before) - skew) % width
                first, second = (dtype.unpack(memoryview(each.before)[skew:stop]) for each in (source, twin or source))
                at = first_true(first == values[0], _MOST_STUDIED)
                for offset in (at[second[at] == values[1]] * dtype.bits // 8 + skew - source.start).tolist():
                    seen = images[source.name].seen_byte(offset, source)
                    distance = abs(seen - read[source.name]) if read else max(-offset, offset - size)
                    found.append((not images[source.name].is_input, distance, source.name, offset))
        return min(found)[2:] if found else None
