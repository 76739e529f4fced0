import os
import secrets
import sys
from pathlib import Path
from time import monotonic

import click

from stridefuzz import options

_DEFAULT_SECONDS = 30.0
_MOST_DEFAULT_JOBS = 8


@click.command("run")
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@click.option("--time", "seconds", type=options.Duration(), help="For the whole command.  [default: 30s]")
@click.option("--cases", type=click.IntRange(1, 1 << 62), metavar="N", help="For each target.")
@click.option("--seed", type=click.IntRange(0, (1 << 63) - 1), metavar="N", help="[default: a fresh one]")
@click.option("-j", "--jobs", type=click.IntRange(1, 1024), metavar="N", help="[default: the cores, up to 8]")
@click.option("--out", type=click.Path(path_type=Path), default="stridefuzz-out", show_default=True)
@options.as_json
@options.python
@options.timeout
@options.fault
def command(
    targets: tuple[str, ...],
    seconds: float | None,
    cases: int | None,
    seed: int | None,
    jobs: int | None,
    out: Path,
    as_json: bool,
    python: str,
    timeout: float | None,
    fault: str | None,
) -> None:
    """Fuzz each TARGET: a backend, file.py or file.py::name.

    With none, fuzz the embedded backends. Each finding gets a folder under --out.
    """
    started = monotonic()
    from stridefuzz import summary
    from stridefuzz.campaign.lanes import Bounds
    from stridefuzz.campaign.session import choose_targets, run_campaigns
    from stridefuzz.cli import INTERRUPTED
    from stridefuzz.display import say
    from stridefuzz.oracles.case.file import encode

    seed = secrets.randbits(32) if seed is None else seed
    seconds = seconds or (float("inf") if cases else _DEFAULT_SECONDS)
    jobs = jobs or min(len(os.sched_getaffinity(0)), _MOST_DEFAULT_JOBS)
    launches = choose_targets(targets, fault, python, timeout)
    tallies = run_campaigns(launches, Bounds(seed, jobs, started + seconds, cases or sys.maxsize), out)

    if any(tally.cases for tally in tallies):
        click.echo("\n" + summary.summarise(tallies, seed), err=as_json)
    for tally in tallies:
        for error in tally.errors:
            say(f"error: {tally.spec.name}: {error}")
    if as_json:
        click.echo(encode(summary.as_json(tallies, seed, monotonic() - started)), nl=False)
    errors = [error for tally in tallies for error in tally.errors]
    status = summary.exit_status(errors, failed=any(tally.findings for tally in tallies))
    sys.exit(status or (INTERRUPTED if launches[0].interrupted.is_set() else 0))
