from pathlib import Path

import click

from stridefuzz.commands.shared import options
from stridefuzz.report.terminal import echo


@click.command("bisect", short_help="Name a backend's first bad and first fixed release.")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--releases", "versions", metavar="BOUNDS", help="Such as '>=3.8,<3.13'.  [default: all supported]")
@click.option(
    "--package",
    "names",
    multiple=True,
    metavar="NAME",
    help="What to bisect; repeat it for packages that share their version.  [default: the backend's]",
)
@options.as_json
@options.timeout
@options.target
def command(
    path: Path,
    versions: str | None,
    names: tuple[str, ...],
    as_json: bool,
    timeout: float | None,
    target_file: Path | None,
) -> None:
    """Name the first bad release of a backend, and the first fixed one.

    PATH is a finding or a case file. uv downloads each release that is tried from the package index.
    """
    from stridefuzz.bisection.releases import Packages, Releases
    from stridefuzz.bisection.search import bisect
    from stridefuzz.bisection.trials import Trials, conclusion, mentioned_releases, packages_of
    from stridefuzz.oracles.case.errors import Untested
    from stridefuzz.oracles.case.file import encode
    from stridefuzz.report.terminal import say
    from stridefuzz.triage.replay import Entry

    entry = Entry.read(path, None, target_file)
    packages = Packages.parse(names) if names else packages_of(entry)
    name = packages.names[0]
    if versions:
        packages.versions = Packages.parse([f"{name} {versions}"]).versions
    releases = Releases(packages)
    available, trials = releases.available(), Trials(entry, releases, name, timeout)
    say(f"{name} has {len(available)} releases here, from {available[0]} to {available[-1]}")
    edges = bisect(available, trials.probe, mentioned_releases(entry))
    if edges is None:
        raise Untested(f"no release of {name} from {available[0]} to {available[-1]} shows the bug")
    older, newer = edges
    echo(conclusion(name, older, newer), err=as_json)
    if as_json:
        found = {"last_good": older.good, "first_bad": older.bad, "last_bad": newer.bad, "first_fixed": newer.good}
        click.echo(encode({"package": name, **found, "tried": trials.tried}), nl=False)
