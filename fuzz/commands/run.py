import secrets
import signal
import sys
from pathlib import Path
from time import monotonic

import click

from stridefuzz.commands.shared import options

_DEFAULT_SECONDS = 30.0


@click.command("run")
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@click.option("--time", "seconds", type=options.Duration(), help="For the whole command.  [default: 30s]")
@click.option("--cases", type=options.Number(1, 1 << 62), help="For each target.")
@click.option("--seed", type=options.Number(0, (1 << 63) - 1), help="[default: a fresh one]")
@options.jobs
@click.option("--out", type=click.Path(path_type=Path), default="stridefuzz-out", metavar="DIR", show_default=True)
@options.as_json
@options.verbose
@options.python
@options.timeout
@click.option("--corpus", type=click.Path(exists=True), metavar="DIR", help="Count its open entries as known bugs.")
@click.option(
    "--keep",
    type=click.Path(file_okay=False),
    metavar="DIR",
    help="Start from the inputs kept here, and keep those that reach new code.",
)
@options.fault
@options.reports
@click.option("--resume", is_flag=True, help="Go on with the latest run in --out, if there is one.")
@click.option("--shard", type=options.Shard(), help="Run the Ith of N parts of the cases, for `merge` to join.")
@click.option("--cluster", metavar="ADDRESS", help="Run the workers on the Dask cluster with this scheduler.")
def command(
    targets: tuple[str, ...],
    seconds: float | None,
    cases: int | None,
    seed: int | None,
    jobs: int | None,
    out: Path,
    as_json: bool,
    verbose: bool,
    python: str,
    timeout: float | None,
    corpus: str | None,
    keep: str | None,
    fault: str | None,
    resume: bool,
    shard: tuple[int, int] | None,
    cluster: str | None,
    **files: Path | None,
) -> None:
    """Fuzz each TARGET: a backend, file.py or file.py::name.

    With none, fuzz the embedded backends. Each finding gets a folder under --out.
    """
    started = monotonic()
    from msgspec.structs import replace

    from stridefuzz.campaign.cluster import open_site
    from stridefuzz.campaign.resume import resumed_settings, resumed_targets, run_to_resume, why_not_resumable
    from stridefuzz.campaign.session import Session, choose_targets
    from stridefuzz.report import progress
    from stridefuzz.report.output import Output
    from stridefuzz.store.record import Settings

    settings = Settings(
        seed=secrets.randbits(32) if seed is None else seed,
        seconds=seconds,
        cases=cases,
        shard=shard or (1, 1),
        fault=fault,
        timeout=timeout,
        corpus=corpus,
        keep=keep,
        python=None if python == sys.executable else python,
    )
    if resumed := run_to_resume(out, targets, seed, shard) if resume else None:
        asked, settings = settings, resumed_settings(resumed, settings)
        if why := why_not_resumable(resumed, settings):
            progress.say(f"note: the run in {resumed.folder} is not resumed, as {why}; this is a new one")
            settings = asked if targets else replace(settings, seconds=seconds or resumed.record.settings.seconds)
        targets, resumed = targets or resumed_targets(resumed), None if why else resumed
    if not (settings.seconds or settings.cases):
        settings.seconds = _DEFAULT_SECONDS
    output = Output(files, as_json=as_json, verbose=verbose)
    launches = choose_targets(targets, settings.fault, python, settings.timeout)
    with open_site(cluster) as site:
        session = Session(launches, settings, out, resumed, progress)
        results = session.run(site, jobs or site.size(), started)
    status = output.deliver(results, monotonic() - started)
    sys.exit(status or (options.INTERRUPTED if session.signal == signal.SIGINT else 0))
