"""Makes a finding and its reproducer of a stored case."""

from pathlib import Path

from msgspec import Struct

from stridefuzz.oracles.blame.verdict import Bug, Verdict
from stridefuzz.oracles.case.errors import BadInput, Untested
from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.oracles.case.file import Recorded
from stridefuzz.oracles.judge.symptom import Symptom
from stridefuzz.store.finding import Finding
from stridefuzz.store.folder import DETAILS, folder_of
from stridefuzz.triage.documents import written
from stridefuzz.triage.replay import Entry
from stridefuzz.triage.standalone import Standalone, smallest, with_script
from stridefuzz.worker.client import Worker
from stridefuzz.worker.messages import Admit, Check, Document


class Export(Struct):
    finding: Finding
    standalone: Standalone
    #: Why the reproducer has not been run, if it has not.
    obstacle: str = ""


def export(path: Path, target_file: Path | None, python: str, timeout: float | None) -> Export:
    """From today's sources if the case still fails. Otherwise a finding has those that it failed on."""
    has_own = (folder_of(path) / DETAILS).exists()
    try:
        entry = Entry.read(path, None, target_file)
        with Worker(entry.launch(python, timeout)) as worker:
            made = _run_again(entry, worker)
        if not (made.obstacle and has_own):
            return made
        obstacle = made.obstacle
    except (BadInput, Untested) as error:
        if not has_own:
            raise
        obstacle = str(error)
    finding = Finding.load(folder_of(path))
    return Export(finding, Standalone(with_script(finding.documents)), f"{obstacle}\nso this is the finding's own")


def _run_again(entry: Entry, worker: Worker) -> Export:
    """A case that shows no bug here gets those that it was stored with."""
    drawn = worker.ask(Admit(entry.file.case))
    stored = entry.file.bugs or (Recorded(Kind.MISMATCH, entry.file.note or "no bug is recorded", ""),)
    verdict = Verdict(tuple(Bug(bug.key, (Symptom(bug.kind, bug.summary),)) for bug in stored))
    finding = Finding(entry.spec, drawn, drawn, verdict)
    try:
        checked = worker.check(Check(drawn.case))
    except Untested as error:
        obstacle = str(error)
    else:
        finding.runs, finding.device, obstacle = 1, checked.device, "the case passes now"
        if now := checked.verdict:
            finding.verdict = now.led_by(verdict.key) if verdict.key in now.keys else now
            finding.recurrences, finding.diff = 1, checked.diff
            return Export(finding, smallest(finding, worker))
    if finding.runs:
        finding.documents = worker.ask(Document(drawn.case))
    elif (short := written(Document(drawn.case, short_for=verdict.kind), verdict.kind, worker)).files:
        return Export(finding, Standalone(short, is_short=True), obstacle)
    else:
        finding.documents = written(Document(drawn.case), verdict.kind, worker)
    return Export(finding, Standalone(with_script(finding.documents)), obstacle)
