"""Takes up a run where its record ends."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from stridefuzz.campaign.cases import Cases
from stridefuzz.campaign.record import Settings
from stridefuzz.campaign.results import met_again
from stridefuzz.campaign.runs import Run, read_findings, read_runs
from stridefuzz.campaign.tally import Tally
from stridefuzz.names import TargetSpec
from stridefuzz.oracles.case.errors import BadInput, StridefuzzError
from stridefuzz.worker.client import OwnFault


def run_to_resume(out: Path, seed: int | None, shard: tuple[int, int] | None) -> Run | None:
    """The latest in `out` that has the seed and the shard, if they are given. None if there is no run yet."""
    errors: list[StridefuzzError] = []
    runs = [run for run in read_runs(out, errors) if not run.record.is_merged]
    if errors:
        raise errors[0]
    fitting = [run for run in runs if seed in (None, run.record.settings.seed)]
    fitting = [run for run in fitting if shard in (None, run.record.settings.shard)]
    if runs and not fitting:
        raise BadInput(f"no run in {out} has this --seed and --shard; leave out --resume to start one")
    if fitting and (release := fitting[-1].record.release) != version("stridefuzz"):
        raise BadInput(f"{fitting[-1].folder} was run by stridefuzz {release}, which draws other cases; start anew")
    return fitting[-1] if fitting else None


def resumed_targets(run: Run) -> tuple[str, ...]:
    return tuple(TargetSpec.parse(target.target, near=run.folder).typed for target in run.record.targets)


def resumed_settings(run: Run, asked: Settings) -> Settings:
    """What is not given again stays as it was. With no new bound, the run gets the rest of its time."""
    old = run.record.settings
    for option, was, now in (("--fault", old.fault, asked.fault or old.fault), ("--python", old.python, asked.python)):
        if was != now:
            raise BadInput(f"the run in {run.folder} had {f'{option} {was}' if was else f'no {option}'}; keep to that")
    if old.shard != (1, 1) and asked.cases not in (None, old.cases):
        raise BadInput("--cases decides where shards begin, so it cannot change on --resume")
    spent = sum(target.seconds for target in run.record.targets)
    return Settings(
        seed=old.seed,
        seconds=spent + asked.seconds if asked.seconds else old.seconds if asked.cases in (None, old.cases) else None,
        cases=asked.cases or old.cases,
        shard=old.shard,
        fault=old.fault,
        timeout=asked.timeout or old.timeout,
        corpus=asked.corpus or old.corpus,
        python=old.python,
    )


def restore(run: Run, tallies: Sequence[Tally], errors: list[StridefuzzError]) -> None:
    """Fills tallies that hold only known bugs. The findings come from their folders, which may be the newer."""
    records = {target.target: target for target in run.record.targets}
    if set(records) != {tally.spec.stored for tally in tallies}:
        raise BadInput(f"the run in {run.folder} was on {', '.join(records)}; leave out --resume to start another")
    findings = [finding for finding in read_findings(run.out, errors) if finding.run == run.record.id]
    for tally in tallies:
        record = records[tally.spec.stored]
        met = {known.entry.file.case: known for known in record.known}
        for bug in (bug for group in tally.groups.by_key.values() for bug in group.findings):
            if bug.drawn.case in met:
                met_again(bug, met[bug.drawn.case])
        own = [finding for finding in findings if finding.target == record.target]
        for finding in own:
            assert finding.path
            finding.spec, finding.smallest = tally.spec, record.shrinking.get(finding.path.name)
        tally.add_bugs(own)
        tally.add_record(record)
        # The other errors come again if their cause is still there.
        tally.errors = [error for error in tally.errors if isinstance(error, OwnFault)]
        if record.left is not None:
            tally.todo = Cases(range(*part) for part in record.left)
