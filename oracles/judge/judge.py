"""The judge: the one place that decides whether a run failed, and lists all that is wrong with it."""

from collections.abc import Iterator

from msgspec.structs import replace

from stridefuzz.oracles.case.exchange import Access, Expectation, Grounds, Incident, Kind, Outcome, Reason, Region
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.elements import wrong_mask
from stridefuzz.oracles.judge.outputs import wrong_outputs
from stridefuzz.oracles.judge.returns import wrong_returns
from stridefuzz.oracles.judge.strays import stray_access, stray_writes
from stridefuzz.oracles.judge.symptom import Symptom, site_of, without_numbers
from stridefuzz.oracles.judge.trial import Trial
from stridefuzz.oracles.judge.wraps import site_by

_KINDS = list(Kind)


def is_plainly_right(expectation: Expectation, outcome: Outcome) -> bool:
    """The quick test that most runs pass. One that does not may be right all the same: `judge` says."""
    if outcome.events or outcome.refusal or expectation.illegal:
        return False
    if expectation.returned and wrong_returns(expectation.returned, outcome):
        return False
    returned: dict[str, Region] = {}
    for region in outcome.regions:
        # Two builds that left the same are both right, or neither.
        if returned.get(region.name) != region and not _region_is_right(expectation, region):
            return False
        returned[region.name] = region
    for name, image in expectation.images.items():
        if image.outputs is not None and name not in returned:
            raise RuntimeError(f"the backend returned no memory for the output {name}")
    return True


def judge(trial: Trial) -> tuple[Trial, list[Symptom]]:
    """All symptoms of a run, in the order of `Kind`, and the trial that shows them best.

    A failed case is run again to tell what went wrong.
    """
    case, expectation, outcome = trial.case, trial.expectation, trial.outcome
    if is_plainly_right(expectation, outcome):
        return trial, []
    if expectation.illegal and not outcome.refusal:
        text = f"the case was accepted although {expectation.illegal}"
        return trial, [Symptom(Kind.ACCEPTED, text, without_numbers(expectation.illegal))]
    if expectation.confirm and not (outcome.stopped or outcome.refusal):
        expectation.confirm()
    events = outcome.events
    if outcome.hit_guard and not outcome.stopped:
        trial = trial.widened()
        events = trial.outcome.events + events
    symptoms = [*_of_memory_and_events(trial, events), *_of_refusal(case, expectation, outcome)]
    if expectation.returned:
        symptoms += wrong_returns(expectation.returned, trial.outcome)
    if not symptoms and not outcome.refusal:
        raise RuntimeError("a run is wrong, but the judge cannot say how")
    return trial, sorted(symptoms, key=lambda symptom: _KINDS.index(symptom.kind))


def incident_symptom(incident: Incident) -> Symptom:
    line, newline, rest = incident.text.partition("\n")
    text = f"{line}, at {incident.where}{newline}{rest}" if incident.where else incident.text
    site = site_of(incident.where, incident.site)
    return Symptom(incident.kind, text, without_numbers(line), incident.buffer, site=site, reason=incident.reason)


def _of_refusal(case: Case, expectation: Expectation, outcome: Outcome) -> Iterator[Symptom]:
    refusal = outcome.refusal
    if refusal is None or refusal.grounds is Grounds.UNUSED:
        return
    if refusal.grounds is Grounds.ERROR or not (case.may_refuse or expectation.illegal):
        text = f"a valid case was refused: {refusal.message.strip()}"
        reason = Reason.OTHER if refusal.is_vague else Reason.DIAGNOSTIC
        yield Symptom(Kind.REFUSED, text, without_numbers(refusal.cause or refusal.message), reason=reason)


def _region_is_right(expectation: Expectation, region: Region) -> bool:
    before, after, start = region.before, region.after, region.start
    image = expectation.images.get(region.name)
    if image is None or (image.is_input and image.outputs is None and image.unjudged is None):
        return after == before
    end = start + len(image.expected)
    if after[:start] != before[:start] or after[end:] != before[end:]:
        return False
    if after.startswith(image.expected, start) or (
        image.unjudged is not None and b"\0" not in image.unjudged.tobytes()
    ):
        return True
    return not wrong_mask(image, region).any()


def _of_memory_and_events(trial: Trial, events: list[Access | Incident]) -> list[Symptom]:
    seen: list[Symptom] = []
    regions = trial.outcome.regions
    for position, region in enumerate(regions):
        # Two builds that left the same have the same to tell.
        if region not in regions[:position] and not _region_is_right(trial.expectation, region):
            seen += stray_writes(trial, position)
            if not trial.outcome.is_unfinished or region.name in trial.outcome.finished:
                seen += wrong_outputs(trial, position)
    caught = [stray_access(trial, event) if isinstance(event, Access) else incident_symptom(event) for event in events]
    # Memory shows how much strayed, and an access check shows which line did it.
    located: dict[tuple[Kind, str], Access | Incident] = {}
    for event, symptom in zip(events, caught, strict=True):
        if event.where:
            located.setdefault((symptom.kind, symptom.buffer), event)
    measured = [
        replace(symptom, text=f"{symptom.text}, at {line.where}", site=site_by(symptom.cause, line))
        if (line := located.get((symptom.kind, symptom.buffer)))
        else symptom
        for symptom in seen
    ]
    # A guard page tells less than memory or an access check, and so speaks only where they do not.
    told = {(symptom.kind, symptom.buffer) for symptom in seen} | located.keys()
    checked = [
        symptom
        for event, symptom in zip(events, caught, strict=True)
        if isinstance(event, Incident) or event.size or (symptom.kind, symptom.buffer) not in told
    ]
    return list(dict.fromkeys(measured + checked))
