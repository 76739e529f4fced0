import sys
from pathlib import Path
from time import monotonic

import click

from stridefuzz import options


@click.command("shrink")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--time", "seconds", type=options.Duration(), default="5m", show_default=True)
@options.python
@options.timeout
def command(path: Path, seconds: float, python: str, timeout: float | None) -> None:
    """Shrink a finding further, in its folder.

    The original case stays as it is. Exits 1 while the case fails, as replay does.
    """
    deadline = monotonic() + seconds
    from stridefuzz.campaign import examine
    from stridefuzz.finding import CHOICES, ORIGINAL, Finding, read_choices
    from stridefuzz.oracles.case import file as case_file
    from stridefuzz.oracles.case.errors import BadInput
    from stridefuzz.replay import Entry
    from stridefuzz.worker.client import Launch, Worker
    from stridefuzz.worker.messages import Drawn

    entry, folder = Entry.read(path), path if path.is_dir() else path.parent
    if not (folder / CHOICES).exists():
        raise BadInput(f"{path}: shrinking needs a finding's folder, which has the choices that drew the case")
    entry, choices = Entry.read(folder), read_choices(folder)
    signature = frozenset(entry.file.bug.signature if entry.file.bug else ())
    original = Drawn(case_file.read(folder / ORIGINAL).case, choices.original, signature)
    drawn, launch = Drawn(entry.file.case, choices.case, signature), Launch(entry.spec, python, timeout)
    with Worker(launch) as driver, Worker(launch) as runner:
        checked = runner.check(drawn.case)
        if checked.verdict is None:
            click.echo(f"{folder}: the case passes now, so there is nothing to shrink")
            return
        finding = Finding(entry.spec, original, drawn, checked.verdict, checked.diff, path=folder)
        examine.confirm(finding, runner)
        examine.document(finding, runner)
        examine.shrink(finding, driver, runner, deadline)
    finding.save(folder)
    click.echo(finding.report(), nl=False)
    sys.exit(1)
