import sys
from pathlib import Path

import click

from stridefuzz.commands.shared import options


@click.command("merge")
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path), metavar="DIR...")
@click.option("--out", type=click.Path(path_type=Path), required=True, metavar="DIR")
@options.as_json
@options.verbose
@options.reports
def command(folders: tuple[Path, ...], out: Path, as_json: bool, verbose: bool, **files: Path | None) -> None:
    """Join the folders of several runs or shards, with each bug once.

    The exit status is what one run of them all would have had. A missing shard counts as not tested.
    """
    from stridefuzz.campaign.merge import merge
    from stridefuzz.report.output import Output

    output, results = Output(files, as_json=as_json, verbose=verbose), merge(folders, out)
    sys.exit(output.deliver(results, sum(tally.seconds for tally in results.tallies)))
