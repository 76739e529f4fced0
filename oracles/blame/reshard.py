"""Restates a failed reshard by the first step that went wrong, its core and its row."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from stridefuzz.oracles.blame.base import Blame
from stridefuzz.oracles.blame.verdict import Bug
from stridefuzz.oracles.case.exchange import Image, Kind
from stridefuzz.oracles.case.reshard import Stage
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.meaning.reshard.meaning import ReshardMeaning
from stridefuzz.oracles.meaning.reshard.pages import Pages

# One read from the wrong address shows as any of these, by what happens to lie there.
_MISREADS = (Kind.OVERREAD, Kind.UNINITIALISED, Kind.MISMATCH)


class ReshardBlame(Blame):
    def __init__(self, meaning: ReshardMeaning) -> None:
        self._meaning = meaning

    def name(self, trial: Trial, symptoms: Sequence[Symptom]) -> list[Bug]:
        refusals = [Bug.of(symptom) for symptom in symptoms if symptom.kind == Kind.REFUSED]
        others = [symptom for symptom in symptoms if symptom.kind != Kind.REFUSED]
        return (_by_step(trial, others, self._meaning.placed(trial.case)) if others else []) + refusals


def _by_step(trial: Trial, symptoms: Sequence[Symptom], placed: list[tuple[Stage, Pages]]) -> list[Bug]:
    """Later steps only pass the damage on, so their symptoms are left out."""
    names = [*(stage.name for stage, _ in placed), "dst"]
    steps = _steps_by_region(trial, names)
    index = min(steps.get(symptom.buffer, 0) for symptom in symptoms)
    # A shrink drops steps, and turns a pad into a move where either will do.
    phase = "write" if index == 0 else "read back" if index == len(placed) else "reshard"
    action = placed[index][0].step.verb if phase == "reshard" else phase
    involved = placed[max(index - 1, 0) : index + 1]
    sizes = " and ".join(f"{stage.name} has {pages}" for stage, pages in involved)

    def restate(symptom: Symptom) -> Symptom:
        image, place = trial.expectation.images.get(symptom.buffer), ""
        line, newline, rest = symptom.text.partition("\n")
        if image and symptom.element is not None and symptom.buffer in names:
            place = _place(symptom.element, image, involved[-1][1], symptom.buffer)
            if symptom.kind == Kind.OVERRUN:
                line = f"{line}, where {symptom.buffer} has no page"
        return replace(symptom, text=f"step {index + 1} ({action}){place}: {line}; {sizes}{newline}{rest}")

    bugs = []
    for bug in Blame().name(trial, [symptom for symptom in symptoms if steps.get(symptom.buffer, 0) == index]):
        site = bug.symptoms[0].site
        what = "wrong data" if bug.kind in _MISREADS and not site else bug.kind.value
        bugs.append(Bug(": ".join(filter(None, (what, phase, site))), tuple(map(restate, bug.symptoms))))
    return bugs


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
