"""Makes known bugs of open entries: for a campaign, and for the corpus itself."""

import shlex
from collections.abc import Sequence
from dataclasses import replace as replaced
from math import inf
from pathlib import Path
from time import monotonic

from msgspec.structs import replace

from stridefuzz.oracles.blame.extent import Extent, features_of
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.file import CaseFile, Recorded, to_seed
from stridefuzz.store.describing import needs_conditions, recorded
from stridefuzz.store.finding import Finding, OpenEntry
from stridefuzz.triage.conditions import learn
from stridefuzz.triage.known import KnownBug
from stridefuzz.triage.ledger import Ledger
from stridefuzz.triage.replay import Entry, Replayed, Replayer
from stridefuzz.triage.survey import survey, witnesses
from stridefuzz.worker.client import Worker
from stridefuzz.worker.messages import Failure
from stridefuzz.worker.slot import Slot

# Of a campaign's time, for the entries whose conditions are not stored.
_SHARE_OF_SURVEYS = 0.3
_SPREAD = 'a case near it that passed now fails in the same way; if that is no new bug, delete "passed" in the file'


def load_known_bugs(ledger: Ledger, entries: Sequence[OpenEntry], slot: Slot, deadline: float) -> None:
    """Replays the entries. Each counts for the bugs that it was stored for and still shows."""
    stored = {Entry(each.file, ledger.spec, Path(each.path)): each for each in entries}
    replayer, results = Replayer(slot, list(stored), deadline), []
    for entry in stored:
        try:
            result = replayer.replay_own_case(entry)
            if replayer.has_spread(result):
                ledger.notices.append(f"{entry.path} does not count, since {_SPREAD}")
            else:
                results.append(result)
        except (BadInput, Untested) as error:
            ledger.notices.append(f"{entry.path} does not count, since it cannot run: {error}")
    unsurveyed = sum(_lacks_conditions(known) for result in results for known in result.known)
    share = _SHARE_OF_SURVEYS * (deadline - monotonic()) / max(unsurveyed, 1)
    elsewhere = []
    for result in results:
        path = shlex.quote(str(result.entry.path))
        if not result.known and result.other_device:
            elsewhere.append(result)
        elif not result.checked.verdict:
            ledger.notices.append(
                f"{path} passes now, and so does not count; run: stridefuzz corpus mark {path} --fixed"
            )
        if any(map(_lacks_conditions, result.known)):
            ledger.notices.append(
                f"{path} does not say when its bug shows; to store that, run: stridefuzz corpus add {path}"
            )
        known = [_with_conditions(each, result, slot.worker, monotonic() + share) for each in result.known]
        with ledger.lock:
            _add(ledger, stored[result.entry], result, known)
    if elsewhere:
        more = f" and {len(elsewhere) - 1} more do" if elsewhere[1:] else " does"
        ledger.notices.append(f"{elsewhere[0].entry.path}{more} not count, since {elsewhere[0].other_device}")
    with ledger.lock:
        for result in results:
            _offer_new_bugs(ledger, result)
    # An entry may have damaged it.
    slot.worker.close()


def completed(entry: Entry, others: Sequence[CaseFile], python: str) -> CaseFile:
    """An open entry with its bugs, and with the conditions under which each shows today."""
    with Worker(entry.launch(python)) as worker:
        file = entry.file
        if file.bug is None:
            result = Replayer(Slot(worker), [entry]).replay(entry)
            if result.verdict is None:
                raise BadInput(f"{entry.path}: the case passes, so it cannot be open; give --fixed")
            first, *also = recorded(entry.spec, result.verdict, result.drawn.signature)
            file = replace(file, bug=first, also=tuple(also))
        entry = replaced(entry, file=replace(file, status="open"))
        result = Replayer(Slot(worker), [entry]).replay_own_case(entry)
        if not result.known:
            raise Untested("its case does not fail as recorded here")
        extents = [Extent(bug.key, bug.only_if) for other in others for bug in other.bugs if bug.only_if]
        bugs: dict[int, Recorded] = {}
        nearby, passed = list(file.nearby), list(file.passed)
        for known in filter(_lacks_conditions, result.known):
            found = survey(worker, result.drawn, known.bug, extents, inf)
            bugs[known.position] = replace(known.recorded, only_if=learn(found.samples, splits_on_triggers=False))
            nearby += [to_seed(replace(file, case=case)) for case in witnesses(found.failing)]
            passed += [to_seed(replace(file, case=case)) for case in witnesses(found.passing)]
        # The others are told apart by their keys and signatures.
        bugs = {
            known.position: replace(known.recorded, only_if=known.recorded.only_if or ()) for known in result.known
        } | bugs
        first, *also = (bugs.get(position, bug) for position, bug in enumerate(file.bugs))
        return replace(
            entry.file,
            device=result.checked.device or file.device,
            bug=first,
            also=tuple(also),
            nearby=tuple(dict.fromkeys(nearby)),
            passed=tuple(dict.fromkeys(passed)),
        )


def _lacks_conditions(known: KnownBug) -> bool:
    return known.recorded.only_if is None and needs_conditions(known.bug, known.signature)


def _with_conditions(known: KnownBug, result: Replayed, worker: Worker, deadline: float) -> KnownBug:
    if not _lacks_conditions(known):
        return known
    # Nothing says that today's failures are all as old as the entry, so any sign of two bugs counts.
    conditions = learn(survey(worker, result.drawn, known.bug, (), deadline).samples, splits_on_triggers=True)
    return replaced(known, recorded=replace(known.recorded, only_if=conditions))


def _add(ledger: Ledger, entry: OpenEntry, result: Replayed, known: Sequence[KnownBug]) -> None:
    if not (known and result.checked.verdict):
        return
    groups = ledger.groups
    met = (bug for bug in groups.all if bug.entry and bug.entry.file.case == entry.file.case)
    bug = next(met, None) or Finding.known(ledger.spec, entry)
    bug.entry, bug.drawn, bug.verdict = entry, result.drawn, result.checked.verdict.led_by(known[0].bug.key)
    for each in known:
        groups.explain(each.bug.key, each.features, bug)
        groups.extents += filter(None, [each.extent])


def _offer_new_bugs(ledger: Ledger, result: Replayed) -> None:
    """The campaign might never draw an entry's own case."""
    for bug in result.new:
        assert result.checked.verdict
        verdict = result.checked.verdict.led_by(bug.key)
        features = features_of(result.drawn.case, verdict, result.drawn.signature, ledger.groups.extents)
        ledger.groups.count(bug.key, features, 1)
        ledger.groups.offer(Failure(0, result.drawn, verdict, features))
