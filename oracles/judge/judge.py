"""The judge: the one place that decides whether a run failed, and of what kind the failure is."""

from msgspec.structs import replace

from stridefuzz.oracles.case.exchange import Access, Expectation, Grounds, Incident, Kind, Outcome, Refusal
from stridefuzz.oracles.case.model import Case
from stridefuzz.oracles.judge.elements import wrong_mask
from stridefuzz.oracles.judge.outputs import wrong_outputs
from stridefuzz.oracles.judge.returns import wrong_returns
from stridefuzz.oracles.judge.strays import stray_access, stray_writes
from stridefuzz.oracles.judge.trial import Run, Trial
from stridefuzz.oracles.judge.verdict import Symptom, Verdict, line_as_cause, without_numbers
from stridefuzz.oracles.meaning.base import Oracle


def judge(case: Case, expectation: Expectation, outcome: Outcome, oracle: Oracle, run: Run) -> Verdict | None:
    """Why the case failed, or None. A failed case is run again through `run` to tell its kind."""
    if outcome.refusal:
        grounds = outcome.refusal.grounds
        if grounds is Grounds.UNUSED or (grounds is Grounds.DECLINED and (case.may_refuse or expectation.illegal)):
            return None
        return _refused(outcome.refusal)
    if expectation.illegal:
        text = f"the case was accepted although {expectation.illegal}"
        return Verdict.of([Symptom(Kind.ACCEPTED, text, without_numbers(expectation.illegal))])
    wrong_return = wrong_returns(expectation.returned, outcome) if expectation.returned else []
    if not outcome.events and _memory_is_right(expectation, outcome) and not wrong_return:
        return None
    trial = Trial(case, expectation, outcome, oracle, run)
    events = outcome.events
    if trial.outcome.hit_guard and not trial.outcome.stopped:
        trial = trial.widened()
        events = trial.outcome.events + events
    return oracle.explain(trial, Verdict.of(_symptoms(trial, events) + wrong_return))


def incident_symptom(incident: Incident) -> Symptom:
    line, newline, rest = incident.text.partition("\n")
    text = f"{line}, at {incident.where}{newline}{rest}" if incident.where else incident.text
    return Symptom(incident.kind, text, line_as_cause(incident.where) or without_numbers(line), incident.buffer)


def _refused(refusal: Refusal) -> Verdict:
    text = f"a valid case was refused: {refusal.message.strip()}"
    verdict, by_line = (
        Verdict.of([Symptom(Kind.REFUSED, text, without_numbers(cause))])
        for cause in (refusal.cause or refusal.message, refusal.message)
    )
    return replace(verdict, is_precise=not refusal.is_vague, other_keys=(by_line.key,) if refusal.cause else ())


def _memory_is_right(expectation: Expectation, outcome: Outcome) -> bool:
    images = expectation.images
    for region in outcome.regions:
        before, after, start = region.before, region.after, region.start
        image = images.get(region.name)
        if image is None or (image.is_input and image.outputs is None and image.unjudged is None):
            if after != before:
                return False
            continue
        end = start + len(image.expected)
        if after[:start] != before[:start] or after[end:] != before[end:]:
            return False
        if not after.startswith(image.expected, start) and wrong_mask(image, region).any():
            return False
    returned = [region.name for region in outcome.regions]
    for name, image in images.items():
        if image.outputs is not None and name not in returned:
            raise RuntimeError(f"the backend returned no memory for the output {name}")
    return True


def _symptoms(trial: Trial, events: list[Access | Incident]) -> list[Symptom]:
    seen: list[Symptom] = []
    regions = trial.outcome.regions
    for position, region in enumerate(regions):
        # Two builds that left the same have the same to tell.
        if region in regions[:position]:
            continue
        seen += stray_writes(trial, position)
        # A run that was cut short has left its outputs unfinished through no further fault.
        if not (trial.outcome.stopped or trial.outcome.hit_guard):
            seen += wrong_outputs(trial, position)
    caught = [stray_access(trial, event) if isinstance(event, Access) else incident_symptom(event) for event in events]
    # Memory shows how much strayed, and an access check shows which line did it: the line is the cause.
    lines: dict[tuple[Kind, str], str] = {}
    for event, symptom in zip(events, caught, strict=True):
        if event.where:
            lines.setdefault((symptom.kind, symptom.buffer), event.where)
    measured = [
        replace(symptom, text=f"{symptom.text}, at {line}", cause=line_as_cause(line))
        if (line := lines.get((symptom.kind, symptom.buffer)))
        else symptom
        for symptom in seen
    ]
    # A guard page tells less than memory or an access check, and so speaks only where they do not.
    told = {(symptom.kind, symptom.buffer) for symptom in seen} | lines.keys()
    checked = [
        symptom
        for event, symptom in zip(events, caught, strict=True)
        if isinstance(event, Incident) or event.size or (symptom.kind, symptom.buffer) not in told
    ]
    return list(dict.fromkeys(measured + checked))
