from pathlib import Path

import click


@click.command("show")
@click.argument("path", type=click.Path(path_type=Path))
def command(path: Path) -> None:
    """Describe a finding or a case file, without running it."""
    from stridefuzz.oracles.case import file as case_file
    from stridefuzz.store.corpus import entry_file
    from stridefuzz.store.finding import REPORT, section

    file = case_file.read(entry_file(path))
    if (path / REPORT).is_file():
        click.echo(case_file.read_text(path / REPORT), nl=False)
        return
    facts = {
        "target": file.target,
        "planted fault": file.fault,
        "status": file.status,
        "bug": file.bug and f"{file.bug.kind}: {file.bug.summary}",
        "note": file.note,
        "link": file.link,
        "seed": case_file.to_seed(file),
    }
    click.echo("\n".join(f"{name}: {fact}" for name, fact in facts.items() if fact))
    click.echo("\n" + section("Case", file.case.describe()))
