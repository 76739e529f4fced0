"""Says which symptoms of a failure are one bug. Two are, only where the run shows that one follows from the other."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case.exchange import Kind, Region
from stridefuzz.oracles.judge.elements import first_true, held, wrong_mask
from stridefuzz.oracles.judge.judge import judge
from stridefuzz.oracles.judge.strays import stray_bytes
from stridefuzz.oracles.judge.symptom import Measure, Symptom
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.judge.wraps import WRAPPED

#: A misplaced access shows as any of these, by the luck of what lay there.
WRONG_DATA = (Kind.OVERREAD, Kind.UNINITIALISED, Kind.MISMATCH, Kind.UNWRITTEN)
_WRONG_OUTPUT = (Kind.MISMATCH, Kind.UNWRITTEN)
# Values are compared among this many, which bounds the memory that a large case takes.
_MOST_COMPARED = 1 << 16


class Blame:
    """This one knows nothing of a family. Subclasses put symptoms in a family's terms, and none drops a bug."""

    def name(self, trial: Trial, symptoms: Sequence[Symptom]) -> list[Bug]:
        """`symptoms` are in the order of `Kind`, in which a cause comes before what follows from it."""
        groups: list[list[Symptom]] = []
        for symptom in (symptoms := _with_nests(trial, symptoms)):
            for group in groups:
                if any(_is_alike(earlier, symptom) or _follows(trial, earlier, symptom, symptoms) for earlier in group):
                    group.append(symptom)
                    break
            else:
                groups.append([symptom])
        return [Bug.of(*group) for group in groups]


def verdict_on(trial: Trial, blame: Blame) -> Verdict | None:
    """None if the run is right."""
    trial, symptoms = judge(trial)
    if not symptoms:
        return None
    if bugs := blame.name(trial, symptoms):
        return Verdict.of(map(of_reference, bugs) if trial.expectation.is_of_reference else bugs)
    raise RuntimeError(f"{type(blame).__name__} names no bug for a failure")


def of_reference(bug: Bug) -> Bug:
    symptoms = [replace(symptom, text=f"in the reference, {symptom.text}") for symptom in bug.symptoms]
    return Bug(f"{bug.key}: in the reference", tuple(symptoms), bug.is_precise)


def _with_nests(trial: Trial, symptoms: Sequence[Symptom]) -> Sequence[Symptom]:
    """Outputs that land in the wrong place follow a pointer that is off, whichever store of its loops uses it."""
    nests = {(each.buffer, each.site): each.nest for each in symptoms if each.kind == Kind.OVERRUN and each.nest}
    nests = {(buffer, site): nest for (buffer, site), nest in nests.items() if nest != site}
    missing = {each.buffer for each in symptoms if each.kind == Kind.UNWRITTEN} & {buffer for buffer, _ in nests}
    regions = (region for region in trial.outcome.regions if region.name in missing)
    misplaced = {region.name for region in regions if _went_elsewhere(trial, region, Kind.OVERRUN)}
    return [
        replace(each, site=nests.get((each.buffer, each.site), each.site))
        if each.kind == Kind.OVERRUN and each.buffer in misplaced
        else each
        for each in symptoms
    ]


def _is_alike(one: Symptom, other: Symptom) -> bool:
    """The same thing, seen in another build or by another check."""
    if (one.kind, one.buffer) != (other.kind, other.buffer):
        return False
    # Only the build with access checks knows where it crashed.
    return one.site == other.site if one.site and other.site else one.cause == other.cause or one.kind == Kind.CRASH


def _follows(trial: Trial, cause: Symptom, effect: Symptom, symptoms: Sequence[Symptom]) -> bool:
    if effect.kind in (Kind.CRASH, Kind.HANG):
        return cause.kind == Kind.PROMISE and effect.site in ("", cause.site)
    if (image := trial.expectation.images.get(effect.buffer)) and image.part_of and image.part_of == cause.buffer:
        return effect.kind == cause.kind
    if cause.cause == WRAPPED and cause.kind != Kind.MISMATCH and effect.kind in (Kind.UNINITIALISED, *_WRONG_OUTPUT):
        # The access has missed its element, and left no trace where there is no memory.
        return cause.kind == Kind.OVERREAD or effect.buffer == cause.buffer
    if cause.kind == Kind.RACE:
        # What a race leaves is up to the order of the threads.
        return effect.kind in (Kind.UNINITIALISED, *_WRONG_OUTPUT)
    if cause.kind in (Kind.OVERRUN, Kind.CLOBBER) and effect.kind == Kind.OVERREAD:
        # What was read out of bounds was written out of bounds. Where no poison can show that, one site must do.
        is_unseen = effect.buffer == cause.buffer or _is_inside(effect) or not _left_a_trace(trial, cause)
        if cause.site and effect.site:
            return cause.site == effect.site and (cause.is_poisoned or is_unseen)
        return cause.is_poisoned
    if cause.kind == Kind.OVERREAD and effect.kind in (Kind.UNINITIALISED, Kind.MISMATCH):
        if _is_inside(cause):
            # Gaps hold data, so a value that was read from one is no poison.
            return effect.kind == Kind.MISMATCH or effect.is_poisoned
        is_used = any(each.is_poisoned for each in symptoms if each.kind in WRONG_DATA)
        return effect.is_poisoned or (effect.kind == Kind.MISMATCH and is_used)
    if cause.kind in (Kind.OVERRUN, Kind.CLOBBER, Kind.MISMATCH) and effect.kind in _WRONG_OUTPUT:
        regions = (region for region in trial.outcome.regions if region.name == cause.buffer == effect.buffer)
        kinds = {cause.kind, effect.kind} - {Kind.UNWRITTEN}
        return any(all(_went_elsewhere(trial, region, kind) for kind in kinds) for region in regions)
    return False


def _left_a_trace(trial: Trial, write: Symptom) -> bool:
    """A stray byte can equal the one that it lands on."""
    image = trial.expectation.images.get(write.buffer)
    return any(stray_bytes(image, region).any() for region in trial.outcome.regions if region.name == write.buffer)


def _is_inside(access: Symptom) -> bool:
    return any(measure is Measure.INSIDE for measure, _ in access.measures)


def _went_elsewhere(trial: Trial, region: Region, kind: Kind) -> bool:
    """Whether most of what was written in the wrong place, as a symptom of `kind`, is missing from the outputs."""
    image = trial.expectation.images.get(region.name)
    if image is None:
        return False
    dtype, width = image.dtype, image.dtype.pattern.itemsize
    wrong, actual = wrong_mask(image, region), held(image, region, region.after)
    is_output = image.output_mask(wrong.size)
    outputs, gaps = first_true(wrong & is_output, _MOST_COMPARED), first_true(wrong > is_output, _MOST_COMPARED)
    if kind == Kind.MISMATCH:
        written = actual[outputs][actual[outputs] != held(image, region, region.before)[outputs]]
    else:
        end = region.start + len(image.expected)
        zones = slice(region.start % width, region.start), slice(end, end + (len(region.after) - end) // width * width)
        pairs = ([dtype.unpack(memory[zone]) for memory in (region.before, region.after)] for zone in zones)
        written = np.concatenate([actual[gaps], *(after[after != before][:_MOST_COMPARED] for before, after in pairs)])
    return 2 * np.count_nonzero(np.isin(written, dtype.unpack(image.expected)[outputs])) > written.size
