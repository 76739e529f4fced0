from pathlib import Path

import click

from stridefuzz.report.terminal import echo


@click.command("show")
@click.argument("path", type=click.Path(path_type=Path))
def command(path: Path) -> None:
    """Describe a finding or a case file, without running it."""
    from stridefuzz.oracles.blame.extent import in_words
    from stridefuzz.oracles.case import file as case_file
    from stridefuzz.store.corpus import entry_file
    from stridefuzz.store.describing import section
    from stridefuzz.store.folder import REPORT

    file = case_file.read(entry_file(path))
    if (path / REPORT).is_file():
        echo(case_file.read_text(path / REPORT).rstrip())
        return
    facts = {
        "target": file.target,
        "planted fault": file.fault,
        "status": file.status,
        "bug": "\nalso: ".join(f"{bug.kind}: {bug.summary}" for bug in file.bugs),
        "only if": file.bug and in_words(file.bug.only_if or ()),
        "note": file.note,
        "link": file.link,
        "seed": case_file.to_seed(file),
    }
    echo("\n".join(f"{name}: {fact}" for name, fact in facts.items() if fact))
    echo("\n" + section("Case", file.case.describe()))
