"""Restates a failed reshard by the first step that went wrong, its core and its row."""

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.case.exchange import Image, Kind
from stridefuzz.oracles.case.reshard import Stage
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.judge.verdict import Symptom, Verdict
from stridefuzz.oracles.meaning.reshard.pages import Pages

# One read from the wrong address shows as any of these, by what happens to lie there.
_MISREADS = (Kind.OVERREAD, Kind.UNINITIALISED, Kind.MISMATCH)


def by_step(trial: Trial, verdict: Verdict, placed: list[tuple[Stage, Pages]]) -> Verdict:
    """Later steps only pass the damage on, so their symptoms are left out."""
    names = [*(stage.name for stage, _ in placed), "dst"]
    steps = _steps_by_region(trial, names)
    index = min(steps.get(symptom.buffer, 0) for symptom in verdict.symptoms)
    # A shrink drops steps, and turns a pad into a move where either will do.
    phase = "write" if index == 0 else "read back" if index == len(placed) else "reshard"
    action = placed[index][0].step.verb if phase == "reshard" else phase
    involved = placed[max(index - 1, 0) : index + 1]
    sizes = " and ".join(f"{stage.name} has {pages}" for stage, pages in involved)
    lines = {event.where for event in trial.outcome.events}

    def restate(symptom: Symptom) -> Symptom:
        image, place = trial.expectation.images.get(symptom.buffer), ""
        line, newline, rest = symptom.text.partition("\n")
        cause = symptom.cause if symptom.cause in lines else ""
        if image and symptom.element is not None and symptom.buffer in names:
            place = _place(symptom.element, image, involved[-1][1], symptom.buffer)
            if symptom.kind == Kind.OVERRUN:
                line = line.partition(" to elements of ")[0] + f" where {symptom.buffer} has no page"
        return replace(symptom, text=f"step {index + 1} ({action}){place}: {line}; {sizes}{newline}{rest}", cause=cause)

    symptoms = tuple(restate(symptom) for symptom in verdict.symptoms if steps.get(symptom.buffer, 0) == index)
    first = symptoms[0]
    what = "wrong data" if first.kind in _MISREADS and not first.cause else first.kind.value
    return Verdict(symptoms, ": ".join(filter(None, (what, phase, first.cause))))


def _steps_by_region(trial: Trial, names: list[str]) -> dict[str, int]:
    """A backend returns the memory around a tensor just before that tensor's own."""
    steps, index = {name: index for index, name in enumerate(names)}, 0
    for region in trial.outcome.regions:
        index = steps.setdefault(region.name, index) + (region.name in names)
    return steps


def _place(element: int, image: Image, pages: Pages, name: str) -> str:
    """The bank and the row of an element. One that the host read back is placed where it came from."""
    found = np.flatnonzero(image.output_offsets() == element)
    if name == "dst":
        element = int(pages.offsets().flat[element])
    slot = element // pages.stride % pages.slots_per_bank
    return f", {pages.bank_name(element)}, " + (f"row {found[0] // pages.shape[-1]}" if found.size else f"slot {slot}")
