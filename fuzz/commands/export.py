from pathlib import Path

import click

from stridefuzz.commands.shared import options
from stridefuzz.report.terminal import echo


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
    from stridefuzz.triage.export import export
    from stridefuzz.triage.standalone import Shown

    file = case_file.read(entry_file(path))
    with writing_to(out):
        if out.exists() and any(out.iterdir()):
            raise BadInput(f"{out} is not empty; give --out a new folder")
    made = export(path, target_file, python, timeout)
    standalone = made.standalone
    if "repro.sh" not in standalone.documents.files:
        raise Untested("\n".join([f"{path}: no reproducer can be written for it", *standalone.documents.remarks]))
    text = issue.render(made.finding, standalone, file.note, file.link)
    with writing_to(out):
        write_together(out, standalone.documents.contents() | {issue.ISSUE: text.encode(errors="replace")})

    echo(f"wrote {out / issue.ISSUE} and the reproducer")
    carried = map(Path, standalone.documents.carried)
    copies = [each for each in carried if each.parts[0].startswith("sources") and each.name != ".keep"]
    if copies:
        echo(f"{out / 'sources'} holds {len(copies)} of your files; look at them before you pass it on")
    if made.obstacle:
        echo(f"the reproducer was not run: {made.obstacle}")
    elif standalone.shown is Shown.BUG:
        echo(f"sh {out / 'repro.sh'} shows the bug")
    elif standalone.shown is Shown.NOTHING:
        echo(f"it cannot be run here: {(standalone.output.splitlines() or ['it took too long'])[-1]}")
    else:
        raise Untested(f"the case fails, but {out / 'repro.sh'} does not show that")
