import sys
from pathlib import Path

import click

from stridefuzz.commands.shared import options
from stridefuzz.report.terminal import echo


@click.command("report")
@click.argument("folder", type=click.Path(exists=True, path_type=Path), metavar="DIR")
@options.reports
def command(folder: Path, **files: Path | None) -> None:
    """Write one HTML page on all the runs in a campaign's folder.

    The page is DIR/report.html, unless --html says otherwise. Findings do not make this command fail.
    """
    from stridefuzz.campaign.results import read_results
    from stridefuzz.oracles.case.errors import BadInput
    from stridefuzz.report.output import write_reports

    results, _ = read_results([folder])
    files["html"] = files["html"] or folder / "report.html"
    write_reports(results, files)
    echo(files["html"])
    damaged = [error for error in results.errors if isinstance(error, BadInput)]
    for error in damaged:
        echo(f"error: {error}", err=True)
    sys.exit(BadInput.exit_status if damaged else 0)
