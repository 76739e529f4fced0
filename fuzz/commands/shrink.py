import sys
from pathlib import Path
from time import monotonic

import click

from stridefuzz.commands.shared import options
from stridefuzz.report.terminal import echo


@click.command("shrink")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--time", "seconds", type=options.Duration(), default="5m", show_default=True)
@click.option("--out", type=click.Path(path_type=Path), default="stridefuzz-out", metavar="DIR", show_default=True)
@options.python
@options.timeout
@options.target
def command(
    path: Path, seconds: float, out: Path, python: str, timeout: float | None, target_file: Path | None
) -> None:
    """Shrink a finding further, in its folder; or a case file or corpus entry, into a new finding.

    The original case stays as it is. Exits 1 while the case fails, as replay does.
    """
    deadline = monotonic() + seconds
    from stridefuzz.store.finding import Finding
    from stridefuzz.store.folder import DETAILS, folder_of
    from stridefuzz.triage import examine
    from stridefuzz.triage.documents import document
    from stridefuzz.triage.replay import Entry
    from stridefuzz.triage.standalone import prefer_interpreter
    from stridefuzz.worker.client import Worker
    from stridefuzz.worker.messages import Admit, Check

    entry, folder = Entry.read(path, None, target_file), folder_of(path)
    launch = entry.launch(python, timeout)
    with Worker(launch) as driver, Worker(launch) as runner:
        if (folder / DETAILS).exists():
            finding = Finding.load(folder)
        else:
            drawn, folder = runner.ask(Admit(entry.file.case)), path
            if (verdict := runner.check(Check(drawn.case)).verdict) is None:
                echo(f"{path}: the case passes, so there is nothing to shrink")
                return
            key = entry.file.bug.key if entry.file.bug and entry.file.bug.key in verdict.keys else verdict.key
            finding = Finding(entry.spec, drawn, drawn, verdict.led_by(key))
        finding.spec = entry.spec
        # Names, allowances and tolerances are today's.
        if (admitted := runner.ask(Admit(finding.drawn.case))).case != finding.drawn.case:
            finding.drawn = admitted
        if (others := examine.confirm(finding, runner)) and not finding.recurrences:
            # An edit, or another release, may have given its bug another key.
            finding.verdict = others[0].verdict or finding.verdict
            examine.confirm(finding, runner)
        if not finding.recurrences:
            echo(f"{folder}: the case passes now, so there is nothing to shrink")
            return
        document(finding, runner)
        before, unshrunk = finding.drawn.case, finding.unshrunk
        examine.shrink(finding, driver, runner, deadline)
    prefer_interpreter(finding, python)
    if finding.unshrunk and finding.drawn.case == before and not unshrunk:
        # A second try that stops early says nothing against a shrink that ran to its end.
        echo(f"{folder} stays as it was shrunk before: {finding.unshrunk}", err=True)
        finding.unshrunk = ""
    finding.save(finding.path or out)
    echo(finding.report().rstrip())
    if finding.path != folder:
        echo(f"\nthe report and reproducer are in {finding.path}")
    sys.exit(1)
