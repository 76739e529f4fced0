from pathlib import Path
from typing import TYPE_CHECKING

import click

from stridefuzz.commands.shared import options
from stridefuzz.report.terminal import echo

if TYPE_CHECKING:
    from stridefuzz.store.finding import Finding
    from stridefuzz.triage.replay import Entry
    from stridefuzz.triage.standalone import Standalone
    from stridefuzz.worker.client import Worker


@click.command("export")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), required=True, metavar="DIR", help="A new or empty folder.")
@options.python
@options.timeout
@options.target
def command(path: Path, out: Path, python: str, timeout: float | None, target_file: Path | None) -> None:
    """Write the reproducer of a finding or a corpus entry, and an ISSUE.md to paste upstream.

    The reproducer needs neither stridefuzz nor your project. It is run once, to see that it shows the bug.
    """
    from stridefuzz.oracles.case import file as case_file
    from stridefuzz.oracles.case.errors import BadInput, Untested
    from stridefuzz.report import issue
    from stridefuzz.store.corpus import entry_file
    from stridefuzz.store.files import write_together, writing_to
    from stridefuzz.store.finding import DETAILS, Finding, folder_of
    from stridefuzz.triage.replay import Entry
    from stridefuzz.triage.standalone import Shown, Standalone, with_script
    from stridefuzz.worker.client import Worker

    file, has_own = case_file.read(entry_file(path)), (folder_of(path) / DETAILS).exists()
    with writing_to(out):
        if out.exists() and any(out.iterdir()):
            raise BadInput(f"{out} is not empty; give --out a new folder")
    try:
        entry = Entry.read(path, None, target_file)
        with Worker(entry.launch(python, timeout)) as worker:
            finding, standalone = _run_again(entry, worker)
        obstacle = "" if finding.recurrences else "the case passes now"
    except (BadInput, Untested) as error:
        if not has_own:
            raise
        obstacle = str(error)
    if obstacle and has_own:
        finding = Finding.load(folder_of(path))
        standalone = Standalone(with_script(finding.documents, finding.device))
    if not standalone.documents.files:
        raise Untested("\n".join([f"{path}: no reproducer can be written for it", *standalone.documents.remarks]))
    text = issue.render(finding, standalone, file.note, file.link)
    with writing_to(out):
        write_together(out, standalone.documents.contents() | {issue.ISSUE: text.encode(errors="replace")})

    echo(f"wrote {out / issue.ISSUE} and the reproducer")
    if copies := sum(
        name.startswith("sources") and not name.endswith("/.keep") for name in standalone.documents.carried
    ):
        echo(f"{out / 'sources'} holds {copies} of your files; look at them before you pass it on")
    if obstacle:
        echo(
            f"{obstacle}; "
            + (
                "so this is the finding's own reproducer, not run"
                if has_own
                else "the reproducer passes too, and can serve as a test"
            )
        )
    elif standalone.shown is Shown.BUG:
        echo(f"sh {out / 'repro.sh'} shows the bug")
    elif standalone.shown is Shown.NOTHING:
        echo(f"it cannot be run here: {(standalone.output.splitlines() or ['it needs an NPU'])[-1]}")
    else:
        raise Untested(f"the case fails, but {out / 'repro.sh'} does not show that")


def _run_again(entry: "Entry", worker: "Worker") -> tuple["Finding", "Standalone"]:
    """A case that passes gets the bugs that it was stored with."""
    from stridefuzz.oracles.blame.verdict import Bug, Verdict
    from stridefuzz.oracles.case.exchange import Kind
    from stridefuzz.oracles.case.file import Recorded
    from stridefuzz.oracles.judge.symptom import Symptom
    from stridefuzz.store.finding import Finding
    from stridefuzz.triage import examine
    from stridefuzz.triage.standalone import Standalone, smallest, with_script
    from stridefuzz.worker.messages import Admit, Check

    drawn, stored = worker.ask(Admit(entry.file.case)), entry.file.bugs
    checked = worker.check(Check(drawn.case))
    if verdict := checked.verdict:
        verdict = verdict.led_by(stored[0].key if stored and stored[0].key in verdict.keys else verdict.key)
        finding = Finding(entry.spec, drawn, drawn, verdict, checked.diff, runs=1, recurrences=1, device=checked.device)
        return finding, smallest(finding, worker)
    stored = stored or (Recorded(Kind.MISMATCH, entry.file.note or "the case has no recorded bug", ""),)
    verdict = Verdict(tuple(Bug(bug.key, (Symptom(bug.kind, bug.summary),)) for bug in stored))
    finding = Finding(entry.spec, drawn, drawn, verdict, device=checked.device)
    examine.document(finding, worker)
    return finding, Standalone(with_script(finding.documents, finding.device))
